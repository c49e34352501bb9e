"""The one interface of all adaptation operators."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from stg.data.settings import Settings
from stg.data.types import TASKS, Prediction, Query, Sample, Task
from stg.methods.dialect import Dialect
from stg.methods.replies import read_reply
from stg.models.request import Completion, Request
from stg.models.settings import ModelSettings


@dataclass(frozen=True)
class Answer:
    """What is stored for a query: a prediction, or a raw reply and how to read it."""

    prediction: Prediction | None = None
    reply: str | None = None
    dialect: Dialect | None = None  # the conventions that `reply` is written in
    # JSON for the explorer: "prompt", "frame_times_s", "gram", "usage" and the like.
    details: Mapping[str, Any] = field(default_factory=dict)

    def read(self, query: Query) -> Prediction | None:
        """The prediction, or None if the reply is unreadable."""
        if self.prediction is None and self.reply is not None and self.dialect:
            return read_reply(self.reply, query, self.dialect)
        return self.prediction


@dataclass(frozen=True)
class Ask:
    """Requests to one model, which the runner answers together with those of the whole grid."""

    model: ModelSettings
    requests: Sequence[Request]


# Yields questions for a model, is sent the completions in the same order, and returns its answer.
Dialogue = Generator[Ask, list[Completion], Answer]


@dataclass(frozen=True)
class Predictor:
    """`predict(query, seed)` answers one query.

    `examples(query)` lists the training samples on which that answer depends, so that other
    labels can change without it being computed again. Without it, all of them count.
    """

    predict: Callable[[Query, int], Prediction | Answer | Dialogue]
    examples: Callable[[Query], Sequence[Sample]] | None = None


class Method(Settings):
    """Turns training samples into a predictor. Its fields are its settings."""

    tasks: ClassVar[tuple[Task, ...]] = TASKS
    blind: ClassVar[bool] = False  # looks at no video, so it needs none and is not stored

    seed: int = 0
    decoder: Literal["pyav", "decord"] = "pyav"

    def fit(self, train: Sequence[Sample]) -> Predictor:
        """Called on every run, also a cached one: leave heavy work to the first prediction."""
        raise NotImplementedError

    def closer(self, factor: float) -> "Method":
        """This method for a second look, with frames this much denser if it samples by rate."""
        return self


def converse(predictor: Predictor, query: Query, seed: int) -> Dialogue:
    """Any predictor's work on a query as a dialogue, for `yield from`."""
    result = predictor.predict(query, seed)
    if isinstance(result, Generator):
        result = yield from result
    if isinstance(result, Prediction):
        return Answer(prediction=result)
    if not isinstance(result, Answer):
        raise TypeError(f"a predictor must return a Prediction, not {type(result).__name__}")
    return result
