"""How each task is asked, and the answer's form: as words, as a schema, and filled with a label.

The prompts are our own. Know-Show shows its prompts only as pictures.
"""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from stg.data.types import ENTITIES, ActionTruth, EntityTruth, Floats, Query, Truth
from stg.methods.dialect import Dialect

STEP_BY_STEP = (
    "Before answering, reason step by step in short sentences: who and what is involved, when it "
    "happens, and where. If the scene is ambiguous, take the clearest occurrence. "
    'Then write "Answer:" and the JSON.'
)
# A model that has just seen bare answers in its demonstrations would otherwise skip the reasoning.
LEAD_IN = "In the video,"
JSON_ONLY = "Reply with the JSON alone."


def sub_questions(query: Query) -> tuple[str, ...]:
    if query.task == "tgr":
        first = "Which of the actions in this question can you see?"
        return f"{query.text}\n{first}", "When does each of them start and end?"
    first = "Who and what does this refer to? Describe them in one sentence."
    return f"{query.text}\n{first}", "When in the video does it happen?"


@dataclass(frozen=True)
class Question:
    query: Query
    dialect: Dialect
    duration_s: float  # of what is shown
    max_boxes: int | None = None
    may_abstain: bool = False

    def text(self) -> str:
        query, dialect = self.query, self.dialect
        time, unit = ('"MM:SS"', "as MM:SS") if dialect.y_first else ("t", "in seconds")
        box = "[y0, x0, y1, x1]" if dialect.y_first else "[x0, y0, x1, y1]"
        corner = ", ".join(map(str, dialect.box_limits[:2]))
        notes = [f"Times are {unit}."]
        if query.task not in ("tvg", "tgr"):
            notes.append(f"The bottom right corner is ({corner}).")
        row = f'[{{"time": {time}, "{dialect.box_key}": {box}}}, ...]'
        rate = (
            f"at up to {self.max_boxes} times, first to last" if self.max_boxes else "once a second"
        )
        match query.task:
            case "tvg":
                ask, form = f'When does this happen? "{query.text}"', "[start, end]"
            case "svg":
                ask, form = f'Where is this? "{query.text}" Give its box {rate}.', row
            case "stvg":
                ask = (
                    f'When and where does this happen? "{query.text}" '
                    f"Give its box {rate}, only while it happens."
                )
                form = row
            case "tgr":
                ask, form = query.text, f'{{"action": "...", "time": {time}}}'
            case _:
                fields = "".join(f'"{key}": {box}, ' for key in self._entity_keys())
                ask, form = (
                    f"{query.text} Choose one moment at which this holds.",
                    f'{{{fields}"time": {time}}}',
                )
        if self.may_abstain:
            notes.append("If it never happens, write [].")
        return (
            f"The video lasts {self.duration_s:.1f} s. {ask}\nJSON format: {form} {' '.join(notes)}"
        )

    def _entity_keys(self) -> dict[str, str]:
        names = ENTITIES[self.query.task]
        return {"bbox": names[0]} if len(names) == 1 else {name: name for name in names}

    def answer(self, truth: Truth) -> str:
        """A label as the reply that is asked for."""
        dialect, value = self.dialect, list[Any]()
        if isinstance(truth, ActionTruth):
            action = truth.right_options[0] if truth.right_options else truth.action
            return json.dumps({"action": action, "time": dialect.write_time(truth.time_s or 0)})
        if isinstance(truth, EntityTruth):
            boxes = {key: truth.boxes_xyxy.get(name) for key, name in self._entity_keys().items()}
            middle = {
                k: x if x is None else dialect.write_box(x[len(x) // 2]) for k, x in boxes.items()
            }
            return json.dumps(middle | {"time": dialect.write_time(sum(truth.windows[0]) / 2)})
        if self.query.task == "tvg":
            value = [dialect.write_time(time_s) for time_s in truth.interval]
        elif tube := truth.tube:
            labelled_s = np.unique(tube.times_s)
            firsts = np.unique(np.floor(labelled_s + 0.5), return_index=True)[1]
            times_s = self._thinned(np.union1d(labelled_s[firsts], labelled_s[-1:]))
            value = [
                {"time": dialect.write_time(time_s), dialect.box_key: dialect.write_box(box)}
                for time_s, box in zip(times_s, tube.at(times_s), strict=True)
            ]
        return json.dumps(value)

    def _thinned(self, times_s: Floats) -> Floats:
        count = min(len(times_s), self.max_boxes or len(times_s))
        return times_s[np.linspace(0, len(times_s) - 1, count).round().astype(int)]

    @property
    def most_rows(self) -> int:
        return self.max_boxes or math.ceil(self.duration_s) + 1

    def schema(self) -> dict[str, Any]:
        dialect = self.dialect
        time: dict[str, Any] = _number(round(self.duration_s, 1), 0.1)
        if dialect.y_first:
            time = {"type": "string", "pattern": r"^\d\d:[0-5]\d(\.\d)?$"}
        box = _tuple(
            [_number(limit, 0.001 if dialect.fractional else 1) for limit in dialect.box_limits]
        )
        match self.query.task:
            case "tvg":
                schema = _tuple([time, time])
            case "svg":  # the window is given, so the times are too
                seconds = dialect.origin_s + np.arange(max(1, math.ceil(self.duration_s - 0.05)))
                times = [{"const": dialect.write_time(time_s)} for time_s in self._thinned(seconds)]
                schema = _tuple([_object({"time": x, dialect.box_key: box}) for x in times])
            case "stvg":
                row = _object({"time": time, dialect.box_key: box})
                schema = {"type": "array", "items": row, "minItems": 1, "maxItems": self.most_rows}
            case "tgr":
                options = list(self.query.options)
                action = {"enum": options} if options else {"type": "string", "maxLength": 60}
                schema = _object({"action": action, "time": time})
            case _:
                schema = _object(dict.fromkeys(self._entity_keys(), box) | {"time": time})
        return {"anyOf": [schema, {"const": []}]} if self.may_abstain else schema


def _number(limit: float, step: float) -> dict[str, Any]:
    kind = {"type": "integer"} if step == 1 else {"type": "number", "multipleOf": step}
    return kind | {"minimum": 0, "maximum": limit}


def _tuple(items: list[Any]) -> dict[str, Any]:
    return {"type": "array", "prefixItems": items, "items": False, "minItems": len(items)}


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }
