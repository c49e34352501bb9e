"""What all experiments share: validated parameters, a grid of cells, and saved figures."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pandas as pd
from IPython.display import Image
from matplotlib.figure import Figure
from pydantic import BeforeValidator, Field, PositiveInt

from stg.data.errors import InputError
from stg.data.files import validated, write_csv
from stg.data.settings import Settings
from stg.data.types import TUBE_TASKS, Task
from stg.experiments import params
from stg.methods.base import Method
from stg.methods.composite import leaves, with_settings
from stg.methods.registry import make_method
from stg.models.settings import QUICK_MODEL, ModelSettings
from stg.runs.run import Run
from stg.runs.runner import Cell, run_cells
from stg.viz.charts import Panel, chart, source_table
from stg.viz.style import save_figure

T = TypeVar("T")
Several = Annotated[
    list[T],
    BeforeValidator(lambda x: x if isinstance(x, list | tuple | range) else [x]),
    Field(min_length=1),
]


class Experiment(Settings):
    name: ClassVar[str]
    title: ClassVar[str]

    # Datasets. {data} stands for the folder that STG_DATA names, by default data/.
    anyground: str = "demo:anyground"
    knowshow: str = "demo:knowshow"
    videos: str | None = None
    protocol: str | None = None  # for tvg, svg and stvg; by default the dataset's
    tasks: Several[Task] = Field(list(TUBE_TASKS))
    iou: float | None = Field(
        default=0.3, gt=0, le=1
    )  # the hit rate shown for tubes; null for the mean

    models: Several[str] = Field(default=[QUICK_MODEL])
    settings: dict[str, Any] = Field(default={})  # of every method that asks a video-language model
    gram: dict[str, Any] = Field(default={})  # of GRAM, wherever it is on
    # By label: a method's name, a class, a method, or settings with `method` and `tasks`.
    operators: dict[str, Any] = Field(default={})
    limit: PositiveInt | None = None  # queries of each task, for a video-language model
    video_limit: PositiveInt | None = None  # videos of each domain that they are taken from
    cheap_limit: PositiveInt | None = None  # queries of each task, for other methods

    ray: str | None = None
    shard: str | None = None
    out: Path
    runs_out: Path

    @classmethod
    def load(cls, profile: str = "quick", **overrides: Any) -> Self:
        from stg.experiments import EXPERIMENTS  # it lists the subclasses of this one

        sections = params.read_profile(profile, EXPERIMENTS)
        values = params.merged(
            cls.model_fields,
            params.folders(profile, overrides),
            params.read_params(params.project_root() / "params" / f"{cls.name}.yaml"),
            sections.get("all", {}),
            sections.get(cls.name, {}),
            overrides,
        )
        experiment = validated(cls, values, f"Parameters of {cls.name}")
        experiment.prompt(QUICK_MODEL, gram={})  # settings are checked even where none is used
        list(experiment.cells())
        return experiment

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> Self:
        os.chdir(params.project_root())  # paths mean the same as on the command line
        given = params.notebook_parameters(namespace)
        return cls.load(**given.pop("overrides", {}) | given)

    def cells(self) -> Iterator[Cell]:
        raise NotImplementedError

    def run(self) -> list[Run]:
        """The whole grid at once, so that its cells share their work."""
        runs = run_cells(list(self.cells()), self.ray, self.shard)
        for run in runs:
            words = (
                f"{x}" if k in ("method", "task") else f"{k}={x}"
                for k, x in run.manifest["labels"].items()
            )
            run.save_answers(self.runs_out / self.name / ", ".join(words).replace("/", "_"))
        for run in runs:
            run.raise_if_all_failed()
        return runs

    def dataset(self, task: Task) -> str:
        spec = self.anyground if task in TUBE_TASKS else self.knowshow
        return spec.replace("{data}", os.environ.get("STG_DATA", "data"))

    def grid(
        self, label: str, method: Method, tasks: Sequence[Task] = (), **labels: Any
    ) -> Iterator[Cell]:
        """A cell for each task that this method answers."""
        costly = any(isinstance(x, ModelSettings) for x in leaves(method))
        given = self.operators.get(label)
        own = given.get("tasks", method.tasks) if isinstance(given, dict) else method.tasks
        for task in (x for x in tasks or self.tasks if x in own):
            yield Cell(
                self.dataset(task),
                task,
                method,
                self.limit if costly else self.cheap_limit,
                self.protocol if task in TUBE_TASKS else None,
                self.videos,
                video_limit=self.video_limit if costly else None,
                labels={"method": label, "task": task, **labels},
            )

    def prompt(self, model: str, gram: Mapping[str, Any] | None = None, **varied: Any) -> Method:
        for name in (x for x in varied if self.settings.get(x) is not None):
            raise InputError(f"{self.name} varies {name} itself. See params/{self.name}.yaml.")
        plug_in = None if gram is None else self.gram | dict(gram)
        return make_method("prompt", **self.settings | varied | {"model": model, "gram": plug_in})

    def other_methods(self, **varied: Any) -> Iterator[tuple[str, Method]]:
        """The operators, each with those of these settings that it has."""
        for label, given in self.operators.items():
            values = dict(given) if isinstance(given, dict) else {"method": given}
            values.pop("tasks", None)
            method = make_method(values.pop("method", label), **values)
            shared = {k: v for k, v in self.settings.items() if v is not None} | {
                "model": self.models[0]
            }
            yield (
                label,
                with_settings(with_settings(method, shared, ModelSettings, keep=True), varied),
            )

    def methods(self, **varied: Any) -> Iterator[tuple[str, Method]]:
        for model in self.models:
            yield model_label(model), self.prompt(model, **varied)
        yield from self.other_methods(**varied)

    def show(self, panels: Sequence[Panel], part: str = "", title: str = "") -> Image:
        return self.save(chart(title or self.title, panels), source_table(panels), part)

    def save(self, figure: Figure, table: pd.DataFrame, part: str = "") -> Image:
        """Write a figure beside the table that it was drawn from."""
        self.save_table(table, part)
        save_figure(figure, self._stem(part))
        return Image(f"{self._stem(part)}.png")

    def save_table(self, table: pd.DataFrame, part: str) -> pd.DataFrame:
        write_csv(self._stem(part).with_suffix(".csv"), table.round(3))
        return table.round(1)

    def _stem(self, part: str) -> Path:
        return self.out / (f"{self.name}_{part}" if part else self.name)


def model_label(model: str) -> str:
    return Path(model).name.removesuffix("-Instruct")
