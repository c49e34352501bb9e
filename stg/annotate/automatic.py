"""The models' part in labelling: propose a first box, and track from a box."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from tqdm import tqdm

from stg.annotate.events import read_events
from stg.annotate.project import Mode, Project
from stg.data.clip import Clip
from stg.data.errors import InputError, SetupError
from stg.data.files import validated
from stg.data.load import load_dataset
from stg.data.settings import Settings
from stg.data.types import Floats, Interval, Query
from stg.data.video import list_videos, read_frames
from stg.methods.base import Answer
from stg.methods.registry import make_method
from stg.models.tracking import DETECTOR, TRACKER, detect, track, tracking_times


class Assistant(Settings):
    proposer: Literal["detector", "exemplar"] = "detector"
    detector: str = DETECTOR
    threshold: float = Field(default=0.25, ge=0, le=1)
    tracker: str = TRACKER
    fps: PositiveFloat = 2

    def propose(self, project: Project, id_: str) -> Iterator[float]:
        """Automatic: a model's box on the event's first frame, then tracking. Yields progress."""
        row = project.rows()[id_]
        clip = project.clip(row["video"])
        first_s = tracking_times(clip, Interval(row["start_s"], row["end_s"]), self.fps)[0]
        if self.proposer == "exemplar":
            box, source = _by_exemplar(project, row, first_s), "exemplar"
        else:
            box, source = self._by_detector(clip, first_s, row["query"]), self.detector
        if box is None:
            raise InputError("No box was proposed. Draw the first one.")
        yield from self.follow(project, id_, first_s, box, "automatic", source)

    def follow(
        self, project: Project, id_: str, start_s: float, box: Floats, mode: Mode, *models: str
    ) -> Iterator[float]:
        """Tracks up to the next key frame or the event's end. Yields progress from 0 to 1.

        What has been tracked is saved, as one edit, also when the caller stops early.
        """
        row = project.rows()[id_]
        clip = project.clip(row["video"])
        keys_s = [x["time_s"] for x in row.get("boxes") or [] if not x.get("tracked")]
        end_s = min([row["end_s"], *(x for x in keys_s if x > start_s + 1e-3)])
        later_s = tracking_times(clip, Interval(start_s, max(start_s, end_s)), self.fps)
        times_s, boxes = np.r_[start_s, later_s[later_s > start_s + 1e-3]], {}
        try:
            for time_s, found in zip(times_s, track(self.tracker, clip, times_s, box), strict=True):
                boxes[time_s] = found
                yield len(boxes) / len(times_s)
        finally:
            if boxes:
                project.put_boxes(id_, boxes, mode, [*models, self.tracker])

    def _by_detector(self, clip: Clip, time_s: float, text: str) -> Floats | None:
        (picture,) = read_frames(clip, [time_s])
        try:
            return detect(self.detector, picture, text, self.threshold)
        except SetupError as error:
            raise SetupError(f"{error} Or draw a few boxes, then set proposer=exemplar.") from error


def _by_exemplar(project: Project, row: dict[str, Any], time_s: float) -> Floats | None:
    """Learns from tubes that a person drew or approved, never from its own guesses."""
    trusted = {
        id_
        for id_, x in project.rows().items()
        if x.get("boxes")
        and id_ != row["id"]
        and (x.get("made") != "automatic" or x.get("approved_by"))
    }
    if not trusted:
        raise SetupError("exemplar needs a labelled clip to learn from. Draw or approve one first.")
    data = load_dataset(f"clips:{project.path}", "svg")
    predict = (
        make_method("exemplar")
        .fit([x for x in data.train + data.test if x.query.id in trusted])
        .predict
    )
    window = Interval(time_s, min(row["end_s"], time_s + 2))
    query = Query(
        "", "svg", row["query"], project.clip(row["video"]), row.get("domain") or "", window
    )
    found = cast(Answer, predict(query, 0)).prediction
    return found.tube.at([time_s])[0] if found and found.tube else None


class _Options(Assistant):
    query: str | None = None  # with a folder: one event for each whole video
    reviewers: PositiveInt | None = None


def annotate(
    source: Path | str,
    out: Path | str,
    *,
    videos: Path | str | None = None,
    auto: bool = True,
    **settings: Any,
) -> str:
    """Starts or extends the project `out` from a folder of videos or a table of events.

    With `auto`, each event that has no boxes gets a model's. Returns what was done.
    """
    options, source = validated(_Options, settings, "Settings of annotate"), Path(source)
    project = Project(Path(out) if Path(out).suffix else Path(out) / "dataset.jsonl")
    if source.is_dir():
        paths = list_videos(source)
        whole = {"query": options.query, "start_s": 0.0}
        events: list[dict[str, Any]] = [
            {"video": x, **whole, "end_s": Clip(x).duration_s} for x in paths if options.query
        ]
    else:
        events = read_events(source, Path(videos or source.parent))
        paths = [event["video"] for event in events]
    project.configure(paths, options.reviewers)
    project.add([event | {"video": project.name_of(event["video"])} for event in events])

    bare = [id_ for id_, row in project.rows().items() if auto and not row.get("boxes")]
    faults = []
    for id_ in tqdm(bare, "events", disable=not bare):
        try:
            list(options.propose(project, id_))
        except SetupError as error:
            raise SetupError(
                f"The events are saved in {project.path}, without boxes. {error}"
            ) from error
        except InputError as error:
            faults.append(f"{id_}: {error}")
    rows = project.rows().values()
    states = Counter(
        x.get("label_status", "labelled") if x.get("boxes") else "without boxes" for x in rows
    )
    counts = [
        f"{len(project.videos())} videos",
        f"{len(rows)} events",
        *(f"{n} {x}" for x, n in states.items()),
    ]
    return "\n".join(
        [
            *faults,
            f"{project.path}: {', '.join(counts)}.",
            "Go on in notebooks/annotate.ipynb (`make lab`).",
        ]
    )
