"""What is asked of a video-language model and what it returns, whichever back end serves it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from stg.data.clip import Clip

if TYPE_CHECKING:
    from stg.models.hook import HookFactory


@dataclass(frozen=True)
class VideoPart:
    """Frames of one clip, in a prompt."""

    clip: Clip
    times_s: tuple[float, ...]  # display times on the clip's clock, from `frame_times`
    size_wh: tuple[int, int]  # as the model sees them, from `ModelCard.shown_size`
    origin_s: float = 0.0  # the clip time that the model is told is zero
    time_marker: str | None = None  # a format such as "<{:.1f}s>", to write before the frames
    decoder: Literal["pyav", "decord"] = "pyav"


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    parts: tuple[str | VideoPart, ...]  # text stays text: special tokens in it are not parsed


@dataclass(frozen=True)
class Request:
    """One turn to generate or, with `choices`, to weigh.

    With `reasoning_tokens`, the model first writes freely, until it ends its turn, begins an
    answer or spends that budget. `answer_cue` is then written for it, and the answer follows.
    """

    messages: tuple[Message, ...]
    max_new_tokens: int = 64  # of the answer
    answer_schema: Mapping[str, Any] | None = None  # JSON Schema; None leaves the answer free
    reasoning_tokens: int = 0
    script: str = ""  # the start of the reasoning, written for a local model token by token
    answer_cue: str = "\nAnswer:"
    choices: tuple[str, ...] = ()  # return the logit of each one's first token; generate nothing
    temperature: float = 0.0
    seed: int = 0
    hook: "HookFactory | None" = None


@dataclass(frozen=True)
class Completion:
    text: str  # reasoning, cue and answer
    seconds: float  # this request's share of the computing
    input_tokens: int = 0
    output_tokens: int = 0
    finish: Literal["stop", "length", "refusal"] = "stop"
    choice_logits: tuple[float, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON, such as a hook's trace


class Backend(Protocol):
    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion | Exception]]:
        """Yield each request's index and outcome as soon as it is known, in any order.

        The back end orders and batches the work. It yields a fault of one request, and raises
        only `SetupError`.
        """
        ...
