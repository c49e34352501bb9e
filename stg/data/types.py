"""Queries, labels and predictions.

One geometry holds everywhere: times are seconds on the clip's clock, and boxes are xyxy in
pixels of `Clip.size_wh`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stg.data.clip import Clip

Task = Literal["tvg", "svg", "stvg", "pgr", "ogr", "pocogr", "hocogr", "tgr"]
Status = Literal["ok", "unreadable", "missing", "error"]
Box = tuple[float, float, float, float]
Floats = NDArray[np.floating]

TASKS: tuple[Task, ...] = get_args(Task)
TUBE_TASKS: tuple[Task, ...] = ("tvg", "svg", "stvg")
KNOWSHOW_TASKS: tuple[Task, ...] = ("pgr", "ogr", "pocogr", "hocogr", "tgr")
ENTITIES: dict[Task, tuple[str, ...]] = {
    "pgr": ("person",),
    "ogr": ("object",),
    "pocogr": ("person", "object"),
    "hocogr": ("left_hand", "right_hand", "object"),
}


class Interval(NamedTuple):
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True, eq=False)
class Tube:
    """Timed boxes, in the order in which their source lists them."""

    times_s: Floats  # (n,)
    boxes_xyxy: Floats  # (n, 4)

    @classmethod
    def of(cls, times_s: ArrayLike, boxes_xyxy: ArrayLike) -> "Tube":
        return cls(np.asarray(times_s, float), np.asarray(boxes_xyxy, float).reshape(-1, 4))

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def span(self) -> Interval:
        return Interval(float(self.times_s.min()), float(self.times_s.max()))

    def at(self, times_s: ArrayLike) -> Floats:
        """Boxes (m, 4) interpolated at these times; the first and last box hold beyond the ends."""
        order = np.argsort(self.times_s, kind="stable")
        wanted_s, known_s = np.asarray(times_s, float), self.times_s[order]
        return np.stack([np.interp(wanted_s, known_s, x) for x in self.boxes_xyxy[order].T], -1)


@dataclass(frozen=True)
class Query:
    """All that a predictor may know of a sample. It holds no label."""

    id: str
    task: Task
    text: str
    clip: Clip
    domain: str = ""
    window: Interval | None = None  # svg only: when the event happens
    options: tuple[str, ...] = ()  # tgr only: the actions to choose from


@dataclass(frozen=True)
class TubeTruth:
    """The label for tvg, svg and stvg. Temporal datasets have no tube."""

    interval: Interval
    tube: Tube | None = None


@dataclass(frozen=True, eq=False)
class EntityTruth:
    """The label for Know-Show's spatial scenarios, whose boxes carry no times."""

    windows: tuple[Interval, ...]
    boxes_xyxy: Mapping[str, Floats]  # annotated entity -> (n, 4)


@dataclass(frozen=True)
class ActionTruth:
    """The label for Know-Show's temporal scenario."""

    action: str
    time_s: float | None
    right_options: tuple[str, ...] = ()


Truth = TubeTruth | EntityTruth | ActionTruth


@dataclass(frozen=True)
class Sample:
    query: Query
    truth: Truth
    video_id: str  # the source video: the unit of resampling, folds and splits
    unusable: str = ""  # why no answer can match this label
    suspect: tuple[str, ...] = ()  # doubts for the audit; nothing is repaired


@dataclass(frozen=True)
class Prediction:
    """An answer to any task. `Prediction()` says that nothing was found."""

    interval: Interval | None = None
    tube: Tube | None = None
    time_s: float | None = None
    entities_xyxy: Mapping[str, Box] = field(default_factory=dict)
    action: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """One task of one dataset."""

    spec: str  # KIND:PATH with an absolute path, which loads it again
    task: Task
    train: tuple[Sample, ...]
    test: tuple[Sample, ...]
    protocol: str  # the default one
    synthetic: bool = False
    full_size: int | None = None  # test queries in the whole benchmark, where that is known
