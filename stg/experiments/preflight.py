"""Finds all that a set of experiments lacks, before any of them starts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from stg.data.errors import InputError, SetupError
from stg.methods.composite import leaves
from stg.models.backend import check_model
from stg.models.settings import ModelSettings
from stg.runs.run import open_dataset
from stg.runs.runner import Cell, available


def preflight(cells: Sequence[Cell], local: bool = True) -> None:
    """`local` is false when a cluster runs the models, so this machine's memory is no limit."""
    faults: dict[str, str] = {}

    @contextmanager
    def checking(subject: str) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            faults.setdefault(subject, str(error))

    sighted = {cell.dataset for cell in cells if not cell.method.blind}
    for spec, task, videos in dict.fromkeys((str(x.dataset), x.task, x.videos) for x in cells):
        with checking(f"Data {spec}"):
            dataset = open_dataset(spec, task, videos, None)
            if spec in sighted:
                available(dataset)
    parts = [x for cell in cells for x in leaves(cell.method) if isinstance(x, ModelSettings)]
    for model in dict.fromkeys(part.model_settings() for part in parts):
        with checking(f"Model {model.model}"):
            check_model(model, local)
    if faults:
        lines = [f"- {subject}: {fault}" for subject, fault in faults.items()]
        if any(subject.startswith("Data") for subject in faults):
            lines.append("`make data` fetches what is public and says where to get the rest.")
        raise SetupError("\n".join(["Nothing was run, because these are missing:", *lines]))
