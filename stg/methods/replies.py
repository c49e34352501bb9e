"""Reads a model's reply. None is "unreadable"; an empty `Prediction` is "nothing found"."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import numpy as np

from stg.data.boxes import confine
from stg.data.files import parse_seconds
from stg.data.types import ENTITIES, Interval, Prediction, Query, Tube
from stg.methods.dialect import Dialect
from stg.methods.reply_rows import find_rows

MAX_REPLY_CHARS = 1_000_000
_LARGEST_NUMBER = 1e7
_STEP_KEYS = ("frame_id", "frame")
_TIME_KEYS = ("time", "timestamp", "time_s", "t", *_STEP_KEYS)
_BOX_KEYS = (
    "bbox_2d",
    "box_2d",
    "bbox",
    "box",
    "box2d",
    "box_2",
    "boxes",
    "rect",
    "bounding_box",
    "xyxy",
)

_TIME = r"(?<![\w.:])(-?\d{1,6}(?::\d\d){0,2}(?:\.\d{1,20})?)(?!\d)(?:\s?(?:seconds?|secs?|s)\b)?"
_ANY_TIME = re.compile(_TIME + r"(?![A-Za-z])")
_GAP = r"""[\s"']{0,20}"""
_BRACKETED_PAIR = re.compile(rf"[\[(]{_GAP}{_TIME}{_GAP}[,;]{_GAP}{_TIME}{_GAP}[\])]")
_RANGE = re.compile(rf"{_TIME}{_GAP}(?:[-–—~]|to|until|through){_GAP}{_TIME}", re.I)
_NUMBER = r"\s{0,20}(-?\d{1,9}(?:\.\d{1,20})?)\s{0,20}"
_FOUR_NUMBERS = re.compile(rf"[\[(]{','.join([_NUMBER] * 4)}[\])]")
_ANSWER_CUE = re.compile(r"</think>|<answer>|\banswer\W{0,3}:", re.I)
_NOTHING = re.compile(
    r"\[\s{0,9}\]|^\W{0,9}(null|none)\b|\b(no such|nothing|never)\b"
    r"|(\bnot|n't) (be )?(visible|shown|present|occur|happen|appear|found|seen)",
    re.I,
)


def read_reply(text: str, query: Query, dialect: Dialect) -> Prediction | None:
    if len(text) > MAX_REPLY_CHARS or text.rfind("<think>") > text.rfind("</think>"):
        return None
    readers = {"tvg": _read_interval, "svg": _read_tube, "stvg": _read_tube, "tgr": _read_action}
    read = readers.get(query.task, _read_entities)
    # What follows the last cue is the answer. Reasoning is searched only if that holds none.
    text = text.rpartition("</think>")[2]
    for section in dict.fromkeys([_ANSWER_CUE.split(text)[-1], text]):
        if prediction := read(section, query, dialect):
            return prediction
        if _NOTHING.search(section) and not _FOUR_NUMBERS.search(section):
            return Prediction()
    return None


def _first(row: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((row[key] for key in keys if row.get(key) is not None), None)


def _seconds(value: Any) -> list[float]:
    """The one time, or the two ends of the range, that a value gives; empty if it is neither."""
    if isinstance(value, str):
        pair = _RANGE.fullmatch(value.strip(" <>"))
        value = list(pair.groups()) if pair else value.strip(" <>")
    try:
        times = [parse_seconds(x) for x in (value if isinstance(value, list) else [value])]
    except ValueError:
        return []
    return times if len(times) <= 2 and all(abs(x) < _LARGEST_NUMBER for x in times) else []


def _box(value: Any) -> list[float] | None:
    if isinstance(value, str) and (found := _FOUR_NUMBERS.search(f"[{value.strip('[]')}]")):
        value = found.groups()
    try:
        box = [] if isinstance(value, str) else [float(x) for x in value]
    except (TypeError, ValueError, OverflowError):
        return None
    return box if len(box) == 4 and all(abs(x) < _LARGEST_NUMBER for x in box) else None


def _read_interval(text: str, _: Query, dialect: Dialect) -> Prediction | None:
    if len(tokens := re.findall(r"<TEMP-(\d{3})>", text)) >= 2:
        pair, are_steps = tokens[:2], True
    else:
        pair = _find_pair(text)
        # LLaVA-ST numbers its steps only in tokens, and a clock time or decimal is no step.
        are_steps = not dialect.clamp_steps and not re.search("[:.]", "".join(pair))
    if len(pair) < 2:
        return None
    times_s = [
        dialect.read_time(parse_seconds(value), are_steps, clamp=True) or 0.0 for value in pair
    ]
    return Prediction(Interval(*sorted(times_s)))


def _find_pair(text: str) -> list[str]:
    """The last bracketed answer, else the first range, else the only two times."""
    pairs = list(_BRACKETED_PAIR.finditer(text))
    while len(pairs) > 1 and pairs[-1].start() - pairs[-2].end() < 4:  # one list of several spans
        pairs.pop()
    if found := (pairs[-1] if pairs else _RANGE.search(text)):
        return list(found.groups())
    times = _ANY_TIME.findall(re.sub(r'(?<=[a-z"]):', ": ", text))
    clocks = [time for time in times if ":" in time]
    return clocks[:2] if len(clocks) >= 2 else times if len(times) == 2 else []


def _read_tube(text: str, query: Query, dialect: Dialect) -> Prediction | None:
    rows = [row for row in find_rows(text) if _first(row, _BOX_KEYS) is not None]
    timed = [row for row in rows if any(key in row for key in _TIME_KEYS)]
    times_s, boxes, first_date = [], [], None
    for row in timed or _prose_rows(text, whole_window=query.task == "svg"):
        time = _first(row, _TIME_KEYS)
        if isinstance(time, str) and (date := _date(time)):
            first_date = first_date or date
            time = (date - first_date).total_seconds()
        if (box := _box(_first(row, _BOX_KEYS))) and (span := _seconds(time)):
            is_step = ":" not in str(time) and (not dialect.clamp_steps or "timestamp" not in row)
            if (time_s := dialect.read_time(span[0], is_step)) is not None:
                times_s.append(time_s)
                boxes.append(box)
    if not boxes:
        return None
    tube = Tube.of(times_s, confine(dialect.read_boxes(boxes), dialect.size_wh))
    return Prediction(tube.span, _filled(tube) if dialect.key_boxes else tube)


def _date(text: str) -> datetime | None:
    if not re.fullmatch(r"\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d", text):
        return None
    try:
        return datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        return None


def _prose_rows(text: str, whole_window: bool) -> list[dict[str, Any]]:
    """Each bracket of four numbers, with the last time said shortly before it."""
    rows, boxes, start = [], list(_FOUR_NUMBERS.finditer(text)), 0
    for box in boxes:
        times = _ANY_TIME.findall(text[max(start, box.start() - 120) : box.start()])
        if times or (whole_window and len(boxes) == 1):
            rows.append({"time": times[-1] if times else 0, "box": box.groups()})
        start = box.end()
    return rows


def _filled(tube: Tube) -> Tube:
    start_s, end_s = tube.span
    seconds = np.arange(np.ceil(start_s), min(end_s, start_s + 86_400))
    times_s = np.union1d(tube.times_s, seconds)
    return Tube(times_s, tube.at(times_s))


def _merged(text: str) -> dict[str, Any]:
    """Later values correct earlier ones."""
    return {
        key: value for row in find_rows(text) for key, value in row.items() if value is not None
    }


def _moment_s(row: Mapping[str, Any], dialect: Dialect) -> float | None:
    """An interval counts as its midpoint."""
    ends = [_first(row, ("start", "start_time")), _first(row, ("end", "end_time"))]
    span = _seconds(_first(row, _TIME_KEYS)) or _seconds([x for x in ends if x is not None])
    return dialect.origin_s + sum(span) / len(span) if span else None


def _read_entities(text: str, query: Query, dialect: Dialect) -> Prediction | None:
    row, names, found = _merged(text), ENTITIES[query.task], {}
    for name in names:
        keys = [
            name,
            *(f"{name}_{key}" for key in _BOX_KEYS),
            *(_BOX_KEYS if len(names) == 1 else ()),
        ]
        if box := _box(_first(row, keys)):
            found[name] = box
    time_s = _moment_s(row, dialect)
    if not found:
        return None if time_s is None else Prediction(time_s=time_s)
    boxes = confine(dialect.read_boxes(list(found.values())), dialect.size_wh).tolist()
    return Prediction(time_s=time_s, entities_xyxy=dict(zip(found, map(tuple, boxes), strict=True)))


def _read_action(text: str, _: Query, dialect: Dialect) -> Prediction | None:
    row = _merged(text)
    action, time_s = row.get("action"), _moment_s(row, dialect)
    if not isinstance(action, str):
        return None if time_s is None else Prediction(time_s=time_s)
    return Prediction(time_s=time_s, action=action)
