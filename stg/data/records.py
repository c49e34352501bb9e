"""The JSON form of timed boxes and predictions, shared by `clips:` files and predictions.jsonl."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator
from typing_extensions import TypedDict

from stg.data.errors import InputError
from stg.data.files import Seconds, read_json_lines, validated
from stg.data.types import Box, Interval, Prediction, Tube


def _ordered(box: Box) -> Box:
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"{list(box)} looks like x, y, width, height; write x0, y0, x1, y1")
    return box


OrderedBox = Annotated[Box, AfterValidator(_ordered)]


class TimedBox(TypedDict):
    time_s: Seconds
    xyxy: OrderedBox
    tracked: NotRequired[bool]  # by a model; a box without it is a key frame


class EventRecord(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    id: str
    start_s: Seconds | None = None
    end_s: Seconds | None = None
    boxes: list[TimedBox] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.start_s is None) != (self.end_s is None):
            raise ValueError("give both start_s and end_s")
        if self.interval and self.interval.duration_s < 0:
            raise ValueError(f"start_s {self.start_s} is after end_s {self.end_s}; swap them")
        _refuse_fractions([row["xyxy"] for row in self.boxes or ()])
        return self

    @property
    def interval(self) -> Interval | None:
        if self.start_s is None or self.end_s is None:
            return None
        return Interval(self.start_s, self.end_s)

    @property
    def tube(self) -> Tube | None:
        if not self.boxes:
            return None
        return Tube.of([row["time_s"] for row in self.boxes], [row["xyxy"] for row in self.boxes])


def _refuse_fractions(boxes: list[Box]) -> None:
    if boxes and max(map(max, boxes)) <= 1 and any(x1 > x0 and y1 > y0 for x0, y0, x1, y1 in boxes):
        raise ValueError("the boxes look normalised to 0-1; write pixels of the displayed frame")


class PredictionRecord(EventRecord):
    model_config = ConfigDict(extra="allow")

    time_s: Seconds | None = None
    entities: dict[Literal["person", "object", "left_hand", "right_hand"], OrderedBox | None] = {}
    action: str | None = None
    status: Literal["ok", "unreadable", "missing", "error"] = "ok"

    @model_validator(mode="after")
    def _check_entities(self) -> Self:
        _refuse_fractions([box for box in self.entities.values() if box])
        return self


def to_record(prediction: Prediction) -> dict[str, Any]:
    record: dict[str, Any] = {}
    if interval := prediction.interval or (prediction.tube.span if prediction.tube else None):
        record |= {"start_s": float(interval[0]), "end_s": float(interval[1])}
    if tube := prediction.tube:
        rows = zip(tube.times_s.tolist(), tube.boxes_xyxy.tolist(), strict=True)
        record["boxes"] = [{"time_s": time_s, "xyxy": box} for time_s, box in rows]
    if prediction.time_s is not None:
        record["time_s"] = float(prediction.time_s)
    if entities := prediction.entities_xyxy:
        record["entities"] = {name: np.array(box, float).tolist() for name, box in entities.items()}
    if prediction.action is not None:
        record["action"] = prediction.action
    return record


def from_record(record: Mapping[str, Any]) -> Prediction:
    """The inverse of `to_record`. The record must already be valid."""
    boxes = record.get("boxes")
    timed = record.get("start_s") is not None
    return Prediction(
        interval=Interval(record["start_s"], record["end_s"]) if timed else None,
        tube=Tube.of([x["time_s"] for x in boxes], [x["xyxy"] for x in boxes]) if boxes else None,
        time_s=record.get("time_s"),
        entities_xyxy={name: box for name, box in record.get("entities", {}).items() if box},
        action=record.get("action"),
    )


def read_records(path: Path, model: type[EventRecord]) -> list[tuple[str, Any]]:
    """A JSON-lines file's valid records, each after its place. Ids must be unique."""
    records: dict[str, tuple[str, Any]] = {}
    for place, values in read_json_lines(path):
        record = validated(model, values, place)
        if record.id in records:
            raise InputError(
                f"{place}: the id {record.id!r} is already used at {records[record.id][0]}. "
                "Give each query its own id."
            )
        records[record.id] = place, record
    return list(records.values())
