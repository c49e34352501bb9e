"""Lists what is wrong or doubtful in a dataset. Nothing is repaired."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from stg.data.boxes import area
from stg.data.digest import file_digest
from stg.data.errors import InputError
from stg.data.load import dataset_tasks, load_dataset
from stg.data.probe import probe
from stg.data.readers.knowshow import FILES, SHA256_1_1, release_folder
from stg.data.types import ActionTruth, Dataset, EntityTruth, Sample, TubeTruth

_SLACK_S, _SLACK_PX = 0.5, 2


def audit(spec: str, videos: Path | str | None = None) -> pd.DataFrame:
    """One row per finding: task, split, id, finding and detail."""
    rows = []
    for task in dataset_tasks(spec):
        try:
            dataset = load_dataset(spec, task, videos)
        except InputError as error:
            if task == dataset_tasks(spec)[0]:
                raise
            rows.append((task, "", "", "task cannot be read", str(error)))
        else:
            rows += [(task, *row) for row in _findings(dataset)]
    return pd.DataFrame(rows, columns=["task", "split", "id", "finding", "detail"])


def _findings(dataset: Dataset) -> Iterator[tuple[str, str, str, str]]:
    kind, _, root = dataset.spec.partition(":")
    if kind == "knowshow":
        path = release_folder(Path(root), dataset.task) / FILES[dataset.task]
        if file_digest(path) != SHA256_1_1[dataset.task]:
            yield "", "", "not the pinned release 1.1", str(path)

    def footage(sample: Sample) -> str:
        path = sample.query.clip.path
        return file_digest(path) if path.is_file() else sample.video_id

    trained = {footage(sample) for sample in dataset.train}
    for split, samples in (("train", dataset.train), ("test", dataset.test)):
        first_ids: dict[object, str] = defaultdict(str)
        for sample in samples:
            query = sample.query
            findings = [*_label_findings(sample), *_video_findings(sample)]
            if split == "test" and trained and footage(sample) in trained:
                findings.append(("video shared by train and test", sample.video_id))
            first_id = first_ids.setdefault((query.clip, query.window, query.text), query.id)
            if first_id != query.id:
                findings.append(("suspect label", f"same video and query as {first_id}"))
            yield from ((split, query.id, *finding) for finding in findings)


def _label_findings(sample: Sample) -> Iterator[tuple[str, str]]:
    if sample.unusable:
        yield "unusable label", sample.unusable
    yield from (("suspect label", doubt) for doubt in sample.suspect)
    if not isinstance(truth := sample.truth, TubeTruth):
        return
    start_s, end_s = truth.interval
    if end_s <= start_s:
        yield "suspect label", f"the event runs from {start_s:g} s to {end_s:g} s"
    if truth.tube and not area(truth.tube.boxes_xyxy).all():
        yield "suspect label", "a box has no area"
    if truth.tube and np.ptp([*truth.tube.span, start_s, end_s]) > end_s - start_s + _SLACK_S:
        yield "suspect label", "boxes lie outside the event"


def _video_findings(sample: Sample) -> Iterator[tuple[str, str]]:
    clip = sample.query.clip
    if not clip.path.is_file():
        yield "missing video", str(clip.path)
        return
    try:
        duration_s = probe(clip.path).duration_s - clip.file_start_s
    except InputError as error:
        yield "unreadable video", str(error)
        return
    match sample.truth:
        case TubeTruth(interval, tube):
            times_s = [interval.end_s, *([tube.span.end_s] if tube else [])]
            boxes = [tube.boxes_xyxy] if tube else []
        case EntityTruth(windows, by_entity):
            times_s, boxes = [window.end_s for window in windows], list(by_entity.values())
        case ActionTruth(_, time_s):
            times_s, boxes = [time_s or 0], []
    if (last_s := max(times_s, default=0)) > duration_s + _SLACK_S:
        yield "label past the video's end", f"{last_s:g} s of {duration_s:.1f} s"
    if any((rows > np.tile(clip.size_wh, 2) + _SLACK_PX).any() for rows in boxes):
        yield "suspect label", f"boxes leave the {clip.size_wh[0]}×{clip.size_wh[1]} frame"


def describe_findings(findings: pd.DataFrame) -> str:
    lines = []
    for (task, finding), rows in findings.groupby(["task", "finding"], sort=False):
        lines.append(f"{task}: {finding} ({rows.id.nunique()})")
        for detail, ids in rows.groupby("detail", sort=False).id:
            lines.append(f"  {detail}: {', '.join(ids)}".removesuffix(": "))
    return "\n".join(lines) or "Nothing found."
