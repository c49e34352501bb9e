"""`clips:FILE.jsonl`: a user's own dataset, one query a line."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import Seconds
from stg.data.records import EventRecord, read_records
from stg.data.types import Dataset, Interval, Query, Sample, Task, Tube, TubeTruth


class ClipRecord(EventRecord):
    video: str = Field(min_length=1)
    query: str = Field(min_length=1)
    split: Annotated[
        Literal["train", "test"], BeforeValidator(lambda value: str(value).strip().lower())
    ] = "test"
    domain: str | None = None
    start_s: Seconds = Field(ge=0)
    end_s: Seconds
    label_status: str = ""  # written by the annotation tool


def read_clips(path: Path, task: Task, videos: Path | None) -> Dataset:
    splits: dict[str, list[Sample]] = {"train": [], "test": []}
    records = read_records(path, ClipRecord)
    for _, record in records:
        tube = record.tube
        if tube and record.label_status:  # the annotator keeps boxes that new times have cut off
            inside = (tube.times_s > record.start_s - 0.1) & (tube.times_s < record.end_s + 0.1)
            tube = Tube(tube.times_s[inside], tube.boxes_xyxy[inside]) or None
        if task != "tvg" and not tube:
            continue
        video = Path(record.video.replace("\\", "/"))
        interval = Interval(record.start_s, record.end_s)
        clip = Clip((videos or path.parent) / video)
        window = interval if task == "svg" else None
        query = Query(record.id, task, record.query, clip, record.domain or "", window)
        unreviewed = record.label_status not in ("", "approved")
        suspect = (f"the label is {record.label_status}",) if unreviewed else ()
        truth = TubeTruth(interval, tube)
        splits[record.split].append(Sample(query, truth, video.as_posix(), suspect=suspect))
    if records and not any(splits.values()):
        raise InputError(f"{path} has no boxes, which {task} needs. Use the task tvg.")
    return Dataset(f"clips:{path}", task, tuple(splits["train"]), tuple(splits["test"]), "clips")
