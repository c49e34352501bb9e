"""From a `KIND:PATH` name to a dataset, and the parts of it that a run uses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from stg.data.errors import InputError
from stg.data.readers import classic
from stg.data.readers.anyground import read_anyground
from stg.data.readers.clips import read_clips
from stg.data.readers.knowshow import read_knowshow
from stg.data.types import KNOWSHOW_TASKS, TUBE_TASKS, Dataset, Sample, Task

Reader = Callable[[Path, Task, Path | None], Dataset]
KINDS: dict[str, tuple[Reader, tuple[Task, ...]]] = {
    "anyground": (read_anyground, TUBE_TASKS),
    "knowshow": (read_knowshow, KNOWSHOW_TASKS),
    "clips": (read_clips, TUBE_TASKS),
    "vidstg": (classic.read_vidstg, TUBE_TASKS),
    "hcstvg": (classic.read_hcstvg, TUBE_TASKS),
    "charades-sta": (classic.read_charades_sta, ("tvg",)),
    "vue-stg": (classic.read_vue_stg, TUBE_TASKS),
}
FOLD_COUNT = 5


def _kind(spec: str) -> str:
    kind, _, path = spec.partition(":")
    if kind == "demo" and (kind := path.split(",")[0]) not in ("anyground", "knowshow"):
        raise InputError(f"{spec!r}: the demos are demo:anyground and demo:knowshow.")
    if kind not in KINDS or not path:
        raise InputError(f"{spec!r} is not KIND:PATH. The kinds are {', '.join(KINDS)} and demo.")
    return kind


def dataset_tasks(spec: str) -> tuple[Task, ...]:
    return KINDS[_kind(spec)][1]


def load_dataset(spec: str, task: str, videos: Path | str | None = None) -> Dataset:
    """Read one task of a dataset. `videos` replaces the folder in which it looks for videos."""
    read, tasks = KINDS[_kind(spec)]
    if task not in tasks:
        raise InputError(f"{spec} has no task {task!r}. Choose from {', '.join(tasks)}.")
    kind, _, path = spec.partition(":")
    if kind == "demo":
        from stg.data.demo.build import demo_folder

        return replace(read(demo_folder(path), task, None), spec=spec, synthetic=True)
    folder = Path(videos).expanduser().absolute() if videos else None
    return read(Path(path).expanduser().absolute(), task, folder)


def spread(
    samples: Sequence[Sample], limit: int | None, video_limit: int | None = None
) -> list[Sample]:
    """`limit` samples, taken from each domain and video in turn, in their original order.

    `video_limit` keeps to the first videos of each domain, whose queries then share their work.
    """
    groups = defaultdict[str, defaultdict[str, list[int]]](lambda: defaultdict(list))
    for index, sample in enumerate(samples):
        groups[sample.query.domain][sample.video_id].append(index)
    turns = _in_turn(_in_turn(list(videos.values())[:video_limit]) for videos in groups.values())
    return [samples[index] for index in sorted(turns[:limit])]


def _in_turn(lists: Iterable[list[int]]) -> list[int]:
    return [index for index in chain(*zip_longest(*lists)) if index is not None]


def folds(dataset: Dataset, asked: Sequence[Sample]) -> Iterator[tuple[list[Sample], list[Sample]]]:
    """(training samples, asked samples) pairs.

    A dataset with no training split is cross-validated: its videos are sorted and dealt in turn
    into five folds, so that no query is answered from labels of its own video.
    """
    if dataset.train:
        yield list(dataset.train), list(asked)
        return
    videos = sorted({sample.video_id for sample in dataset.test})
    fold_of = {video: index % FOLD_COUNT for index, video in enumerate(videos)}
    for fold in range(FOLD_COUNT):
        if held_out := [sample for sample in asked if fold_of[sample.video_id] == fold]:
            yield [sample for sample in dataset.test if fold_of[sample.video_id] != fold], held_out
