"""Computes answers. The requests of all dialogues go to each model together."""

import errno
import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from stg.data.cache import feature_cache
from stg.data.errors import InputError, SetupError
from stg.data.files import validated
from stg.data.records import PredictionRecord, to_record
from stg.data.types import Query, Sample
from stg.methods.base import Answer, Ask, Dialogue, Method, Predictor, converse
from stg.models.backend import open_backend
from stg.models.request import Backend, Completion
from stg.models.settings import ModelSettings
from stg.runs.store import Result, storage_fault

_PLANNED_TOGETHER = 1024  # bounds the memory that waiting prompts take


@dataclass(eq=False)
class Fitted:
    method: Method
    train: Sequence[Sample]

    @cached_property
    def predictor(self) -> Predictor:
        return self.method.fit(self.train)

    def __getstate__(self) -> dict[str, Any]:
        return {"method": self.method, "train": self.train}  # a worker fits for itself


@dataclass(frozen=True)
class Work:
    shelf: str
    key: str
    fitted: Fitted
    query: Query

    @property
    def seed(self) -> int:
        return int(self.key, 16) % 2**31

    @property
    def model(self) -> str:
        method = self.fitted.method
        return method.model if isinstance(method, ModelSettings) else ""


def in_groups(works: Sequence[Work], size: int) -> Iterator[list[Work]]:
    """Groups of about this size, each of one model and of whole videos, so that reuse survives."""
    ordered = sorted(works, key=lambda work: (work.model, work.query.clip.path))
    for _, of_model in groupby(ordered, lambda work: work.model):
        group: list[Work] = []
        for _, of_video in groupby(of_model, lambda work: work.query.clip.path):
            if len(group) >= size:
                yield group
                group = []
            group += of_video
        yield group


def failure(error: Exception) -> Result:
    """One sample's fault as its result. A fault that all samples would meet is raised."""
    if isinstance(error, SetupError):
        raise error
    if isinstance(error, sqlite3.Error) or getattr(error, "errno", 0) in (
        errno.ENOSPC,
        errno.EDQUOT,
    ):
        raise storage_fault(error) from error
    return Result(
        error=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    )


@dataclass
class _Open:
    """A dialogue that has not ended."""

    work: Work
    dialogue: Dialogue
    ask: Ask | None = None
    replies: dict[int, Completion | Exception] = field(default_factory=dict)
    seconds: float = 0.0

    def resume(self) -> Result | None:
        """Run until the next question to a model (None) or the end."""
        replies: Any = self.ask and [self.replies[index] for index in range(len(self.replies))]
        if fault := next((x for x in replies or () if isinstance(x, Exception)), None):
            return failure(fault)
        self.seconds += sum(completion.seconds for completion in replies or ())
        started_s = time.perf_counter() + feature_cache().saved_s
        try:
            self.ask, self.replies = self.dialogue.send(replies), {}
        except StopIteration as end:
            answer: Answer | None = end.value
        except Exception as error:
            return failure(error)
        else:
            answer = None
        self.seconds += time.perf_counter() + feature_cache().saved_s - started_s
        if answer is not None:
            return _checked(Result(answer, self.seconds))
        return None if self.ask and self.ask.requests else self.resume()


def _checked(result: Result) -> Result:
    """What a user's method returns must be storable, and must read back as predictions.jsonl."""
    try:
        if prediction := result.answer.prediction:
            validated(
                PredictionRecord, {"id": "", **to_record(prediction)}, "The method's prediction"
            )
        json.dumps(result.to_json())
    except Exception as error:
        return failure(error)
    return replace(result, seconds=round(result.seconds, 4))


def compute(
    works: Sequence[Work], backend_for: Callable[[ModelSettings], Backend] = open_backend
) -> Iterator[tuple[Work, Result]]:
    """Yields each result as soon as it is known."""
    for group in in_groups(works, _PLANNED_TOGETHER):
        waiting = []
        for work in group:
            item = _Open(work, converse(work.fitted.predictor, work.query, work.seed))
            if result := item.resume():
                yield work, result
            else:
                waiting.append(item)
        while waiting:
            by_model = defaultdict[ModelSettings, list](list)
            for item in waiting:
                assert item.ask
                by_model[item.ask.model] += [(item, i, x) for i, x in enumerate(item.ask.requests)]
            waiting = []
            for model, asked in by_model.items():
                for index, reply in backend_for(model).complete([request for *_, request in asked]):
                    item, place, _ = asked[index]
                    item.replies[place] = reply
                    if item.ask and len(item.replies) == len(item.ask.requests):
                        if result := item.resume():
                            yield item.work, result
                        else:
                            waiting.append(item)
