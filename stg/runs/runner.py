"""Runs a grid of cells together, computing only what the store lacks."""

import platform
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stg.data.digest import digest
from stg.data.errors import InputError
from stg.data.load import folds, spread
from stg.data.types import Dataset, Sample
from stg.methods.base import Method
from stg.methods.fingerprint import fingerprint
from stg.methods.registry import method_name
from stg.metrics.score import check_protocol
from stg.models.request import Completion, Request, VideoPart
from stg.runs.run import Run, open_dataset
from stg.runs.store import Result, Store
from stg.runs.work import Fitted, Work, compute, failure

_LIBRARIES = ("stg-video", "torch", "transformers", "av", "numpy", "llguidance", "json-repair")


@dataclass(frozen=True)
class Cell:
    """One method on one task of a dataset."""

    dataset: str | Dataset
    task: str
    method: Method
    limit: int | None = None
    protocol: str | None = None
    videos: Path | str | None = None
    shuffle_options: int | None = None  # a seed
    video_limit: int | None = None  # of each domain
    labels: Mapping[str, Any] = field(default_factory=dict)  # its place in a table or figure


@dataclass
class _Plan:
    cell: Cell
    dataset: Dataset
    samples: list[Sample]
    shelf: str
    works: dict[str, Work] = field(default_factory=dict)  # by id
    faults: dict[str, Result] = field(default_factory=dict)

    def manifest(self) -> dict[str, Any]:
        cell = self.cell
        return {
            "method": method_name(cell.method),
            "labels": dict(cell.labels),
            "settings": cell.method.model_dump(mode="json"),
            "identity": cell.method.identity(),
            "fingerprint": self.shelf,
            "seed": cell.method.seed,
            "videos": cell.videos and str(Path(cell.videos).absolute()),
            "shuffle_options": cell.shuffle_options,
            "versions": _versions(),
        }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def run_cells(cells: Sequence[Cell], ray: str | None = None, shard: str | None = None) -> list[Run]:
    """`shard` is "I/N": compute only the I-th of N shares of the videos."""
    store, share = Store(), _parse_shard(shard)
    plans = list(_plan(cells))
    works = [
        x
        for x in _missing(plans, store)
        if not share or x.fitted.method.blind or _in_share(x, *share)
    ]
    if ray and works:
        from stg.runs.cluster import compute_on_ray

        computed = compute_on_ray(works, ray)
    else:
        computed = compute(works)
    unstored = {}
    for work, result in tqdm(
        computed, "answers", len(works), unit="query", disable=not works, smoothing=0, mininterval=1
    ):
        if result.error or work.fitted.method.blind:
            unstored[work.key] = result
        else:
            store.add(work.shelf, work.key, result)

    runs, read = [], cache(store.read)
    for plan in plans:
        results = {}
        for id_ in (sample.query.id for sample in plan.samples):
            work = plan.works.get(id_)
            found = work and (read(plan.shelf).get(work.key) or unstored.get(work.key))
            if result := found or plan.faults.get(id_):
                results[id_] = _with_examples(result, work)
        protocol = plan.cell.protocol or plan.dataset.protocol
        runs.append(Run(plan.dataset, plan.samples, results, protocol, plan.manifest()))
    return runs


def count_requests(cells: Sequence[Cell]) -> Counter[str]:
    """What a run would send to its models, apart from stored answers. No model is called."""
    counts = Counter[str](queries=0, requests=0, images=0, text_characters=0, most_output_tokens=0)

    class Tally:
        def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
            for index, request in enumerate(requests):
                parts = [part for message in request.messages for part in message.parts]
                counts["requests"] += 1
                counts["images"] += sum(len(x.times_s) for x in parts if isinstance(x, VideoPart))
                counts["text_characters"] += sum(len(x) for x in parts if isinstance(x, str))
                counts["most_output_tokens"] += request.max_new_tokens + request.reasoning_tokens
                yield index, Completion("", 0, choice_logits=(0.0,) * len(request.choices))

    counts["queries"] = len(list(compute(_missing(list(_plan(cells)), Store()), lambda _: Tally())))
    return counts


def _plan(cells: Sequence[Cell]) -> Iterator[_Plan]:
    load = cache(open_dataset)
    for cell in cells:
        method, dataset = cell.method, cell.dataset
        if isinstance(dataset, str):
            dataset = load(dataset, cell.task, cell.videos, cell.shuffle_options)
        if dataset.task not in method.tasks:
            raise InputError(
                f"{method_name(method)} answers {', '.join(method.tasks)}, not {cell.task}."
            )
        check_protocol(cell.protocol or dataset.protocol, dataset.task)
        if cell.limit is not None and cell.limit < 1:
            raise InputError(f"limit must be at least 1, not {cell.limit}.")
        samples = spread(
            dataset.test if method.blind else available(dataset), cell.limit, cell.video_limit
        )
        plan = _Plan(cell, dataset, samples, fingerprint(method))
        for train, asked in folds(dataset, samples):
            fitted = Fitted(method, train)
            predictor = fitted.predictor
            all_labels = cache(
                lambda train=train: digest([x for x in train if x.query.clip.path.is_file()])
            )
            for query in (sample.query for sample in asked):
                try:
                    if method.blind:
                        key = digest(plan.shelf, id(fitted), query.id)
                    else:
                        used = (
                            predictor.examples(query)
                            if predictor.examples
                            else [all_labels(), query.domain]
                        )
                        key = digest(plan.shelf, query, used)
                    plan.works[query.id] = Work(plan.shelf, key, fitted, query)
                except Exception as error:
                    plan.faults[query.id] = failure(error)
        yield plan


def available(dataset: Dataset) -> Sequence[Sample]:
    """A benchmark's videos come from many licensors, so a part of them is a run of known coverage.

    In a user's own dataset a missing video is a fault, and its queries fail.
    """
    present = [sample for sample in dataset.test if sample.query.clip.path.is_file()]
    if not present:
        raise InputError(
            f"None of the videos of {dataset.spec} is there; the first should be "
            f"{dataset.test[0].query.clip.path}. Name their folder with --videos."
        )
    return present if dataset.full_size else dataset.test


def _missing(plans: Sequence[_Plan], store: Store) -> list[Work]:
    read = cache(store.read)
    works = {work.key: work for plan in plans for work in plan.works.values()}
    return [work for key, work in works.items() if key not in read(work.shelf)]


def _with_examples(result: Result, work: Work | None) -> Result:
    """Ids are not stored with an answer, since the same samples may go by other names."""
    examples = work and work.fitted.predictor.examples
    if not work or not examples or result.error:
        return result
    details = {**result.answer.details, "examples": [x.query.id for x in examples(work.query)]}
    return replace(result, answer=replace(result.answer, details=details))


def _parse_shard(shard: str | None) -> tuple[int, int] | None:
    if shard is None:
        return None
    found = re.fullmatch(r"(\d+)/([1-9]\d*)", shard.strip())
    if not found or int(found[1]) > int(found[2]):
        raise InputError(f"shard is {shard!r}. Write I/N, with I from 0 to N-1 or from 1 to N.")
    return int(found[1]), int(found[2])


def _in_share(work: Work, index: int, count: int) -> bool:
    return (int(digest(work.query.clip.path.name), 16) - index) % count == 0
