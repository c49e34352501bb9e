"""Methods made of methods: `zoom` looks twice, and `compose` joins a when with a where."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, SerializeAsAny, model_validator

from stg.data.errors import SetupError
from stg.data.types import Interval, Prediction, Query, Sample, Task, Tube, TubeTruth
from stg.methods.base import Answer, Dialogue, Method, Predictor, converse
from stg.methods.registry import make_method, method_class
from stg.models.hub import revision_of


class Composite(Method):
    """A part is a method, a method's name, or settings that include `method`.

    A setting that the whole does not have, such as `shots`, goes to the parts that have it.
    """

    parts: ClassVar[dict[str, str]]  # field -> the default method

    @model_validator(mode="before")
    @classmethod
    def _make_parts(cls, values: dict[str, Any]) -> dict[str, Any]:
        shared = {
            k: v for k, v in values.items() if k not in cls.model_fields or k in Method.model_fields
        }
        result, taken = dict(values), set()
        for field, default in cls.parts.items():
            part = values.get(field, default)
            if not isinstance(part, Method):
                own = {"method": part} if isinstance(part, str) else dict(part)
                kind = method_class(own.pop("method", default))
                passed = {
                    k for k in shared if k in kind.model_fields or issubclass(kind, Composite)
                }
                result[field] = make_method(kind, **{k: shared[k] for k in passed} | own)
                taken |= passed
        return {k: v for k, v in result.items() if k in cls.model_fields or k not in taken}

    def closer(self, factor: float) -> Self:
        return self.model_copy(update={x: getattr(self, x).closer(factor) for x in self.parts})


def leaves(method: Method) -> list[Method]:
    """The methods that this one is built from, or else itself."""
    if not isinstance(method, Composite):
        return [method]
    return [leaf for part in method.parts for leaf in leaves(getattr(method, part))]


def with_settings(
    method: Method, settings: Mapping[str, Any], kind: type = Method, keep: bool = False
) -> Method:
    """Gives each leaf of this kind the settings that it has. With `keep`, its own ones win."""
    if isinstance(method, Composite):
        parts = {x: with_settings(getattr(method, x), settings, kind, keep) for x in method.parts}
        return method.model_copy(update=parts)
    free = type(method).model_fields.keys() - (method.model_fields_set if keep else set())
    taken = {k: v for k, v in settings.items() if k in free and isinstance(method, kind)}
    return make_method(method, **taken)


def _require(method: Method, task: Task, role: str) -> None:
    if task not in method.tasks:
        raise SetupError(
            f"{role} needs a method that answers {task}; {type(method).__name__} does not."
        )


class Zoom(Composite):
    parts: ClassVar = {"base": "probe"}

    base: SerializeAsAny[Method]
    density: PositiveFloat = 4  # of the second look, for a method that samples by rate
    margin_s: NonNegativeFloat = 1.5  # on each side of the first answer; at least half its length

    @property
    def tasks(self) -> tuple[Task, ...]:  # type: ignore[override]
        return tuple(task for task in self.base.tasks if task in ("tvg", "stvg"))

    def fit(self, train: Sequence[Sample]) -> Predictor:
        first = self.base.fit(train)

        def predict(query: Query, seed: int) -> Dialogue:
            coarse = yield from converse(first, query, seed)
            found, clip = coarse.read(query), query.clip
            if not found or not found.interval:
                return coarse
            margin_s = max(self.margin_s, found.interval.duration_s / 2)
            start_s = max(0.0, float(np.floor(found.interval.start_s - margin_s)))
            end_s = min(clip.duration_s, found.interval.end_s + margin_s)
            if end_s <= start_s:
                return coarse
            near = replace(
                clip,
                file_start_s=clip.file_start_s + start_s,
                file_end_s=clip.file_start_s + end_s,
                declared_duration_s=None,
            )
            second = self.base.closer(self.density).fit(
                first.examples(query) if first.examples else train
            )
            fine = yield from converse(second, close := replace(query, clip=near), seed)
            better = fine.read(close)
            if not better or not better.interval:
                return coarse
            tube = better.tube and Tube(better.tube.times_s + start_s, better.tube.boxes_xyxy)
            seen_s = [start_s + time_s for time_s in fine.details.get("frame_times_s", [])]
            details = {
                **coarse.details,
                "first_interval_s": list(found.interval),
                "first_reply": coarse.reply,
            }
            details["frame_times_s"] = sorted([*coarse.details.get("frame_times_s", []), *seen_s])
            interval = Interval(*(start_s + time_s for time_s in better.interval))
            return Answer(Prediction(interval, tube), fine.reply, details=details)

        return Predictor(predict, first.examples)


class Compose(Composite):
    tasks = ("stvg",)
    parts: ClassVar = {"when": "probe", "where": "exemplar"}

    when: SerializeAsAny[Method]
    where: SerializeAsAny[Method]
    tracker: str | None = None  # a SAM2 checkpoint, which carries boxes between key frames
    tracker_fps: PositiveFloat = 2

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"tracker": self.tracker and revision_of(self.tracker)}

    def fit(self, train: Sequence[Sample]) -> Predictor:
        _require(self.when, "tvg", "when")
        _require(self.where, "svg", "where")
        when = self.when.fit([replace(x, query=replace(x.query, task="tvg")) for x in train])
        where = self.where.fit(
            [replace(x, query=_spatial(x.query, cast(TubeTruth, x.truth).interval)) for x in train]
        )

        def predict(query: Query, seed: int) -> Dialogue:
            first = yield from converse(when, temporal := replace(query, task="tvg"), seed)
            found = first.read(temporal)
            if not found or not found.interval or found.interval.start_s >= query.clip.duration_s:
                return Answer(found and Prediction(), first.reply, details=first.details)
            second = yield from converse(where, spatial := _spatial(query, found.interval), seed)
            placed = second.read(spatial)
            tube = placed.tube if placed else None
            if tube and self.tracker:
                from stg.models.tracking import carry

                tube = carry(self.tracker, query.clip, tube, found.interval, self.tracker_fps)
            details = {**second.details, **first.details}
            return Answer(
                placed and Prediction(found.interval, tube),
                first.reply or second.reply,
                details=details,
            )

        def examples(query: Query) -> list[Sample]:
            by_id = {sample.query.id: sample for sample in train}
            asked = [(when, replace(query, task="tvg")), (where, replace(query, task="svg"))]
            return [
                by_id[x.query.id]
                for part, q in asked
                for x in (part.examples(q) if part.examples else train)
            ]

        return Predictor(predict, examples)


def _spatial(query: Query, window: Interval) -> Query:
    return replace(query, task="svg", window=window)
