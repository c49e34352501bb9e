"""One request's decoding state: its phase, grammar, position and hook."""

import json
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from llguidance import LLMatcher
from numpy.typing import NDArray
from torch import Tensor

from stg.models.hook import StepHook
from stg.models.local.plan import Job
from stg.models.local.prompt import PromptWriter
from stg.models.request import Completion

_ANSWER_OPENS = re.compile(r"\{|```|(^|\n)\s*\[|\banswer\W{0,3}:|<answer>", re.I)
# As json.dumps writes. Fixed spacing leaves most of an answer's tokens forced.
_SPACING = {
    "x-guidance": {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
}


@dataclass(frozen=True)
class Feed:
    """What a row adds to its sequence in the next step."""

    content: list[int] | Tensor  # token ids, or a hook's embeddings
    positions: NDArray[np.int64]  # (3, tokens)
    watched: bool = False  # the attention row of the last token is needed


class Row:
    def __init__(self, job: Job, node: int, writer: PromptWriter) -> None:
        self.job, self.request, self.node, self._writer = job, job.request, node, writer
        self.hook: StepHook | None = None
        self.video_slots = np.zeros(0, int)  # in its lane, for the hook
        self.seconds = 0.0
        self._network = writer.network
        self._position = int(job.prompt.positions.max()) + 1
        self._ids: list[int] = []
        self._answer_start = None if self.request.reasoning_tokens else 0
        self._finish: Literal["stop", "length"] = "stop"
        self._choice_logits: tuple[float, ...] = ()
        self._random = torch.Generator().manual_seed(self.request.seed)
        self._grammar = None
        self._script = writer.encode_text(self.request.script)
        if schema := self.request.answer_schema:
            grammar = f'start: " "? answer\nanswer: %json {json.dumps({**schema, **_SPACING})}'
            self._grammar = LLMatcher(self._network.grammar_tokenizer, grammar, log_level=0)
            if self._grammar.is_error():
                raise ValueError(f"bad answer schema: {self._grammar.get_error()}")

    def advance(self, logits: Tensor, best: int, attention: Tensor | None) -> Feed | None:
        """From the logits after the last feed and their argmax, the next feed; None at the end."""
        if choices := self.request.choices:
            firsts = [self._writer.encode_text(choice)[0] for choice in choices]
            self._choice_logits = tuple(logits[firsts].tolist())
            return None
        if self._answer_start is None:
            scripted = self._script[len(self._ids) :]
            return self._reason(scripted[0] if scripted else self._pick(logits, best), attention)
        if not self._grammar:
            return self._answer(self._pick(logits, best))
        allowed = np.frombuffer(self._grammar.compute_logit_bias(), np.uint8)[: len(logits)] > 0
        logits = logits.where(torch.as_tensor(allowed, device=logits.device), -torch.inf)
        return self._answer(self._pick(logits, int(logits.argmax())))

    def _pick(self, logits: Tensor, best: int) -> int:
        if not self.request.temperature:
            return best
        weights = (logits.cpu() / self.request.temperature).softmax(-1)
        return int(torch.multinomial(weights, 1, generator=self._random))

    def _reason(self, token: int, attention: Tensor | None) -> Feed | None:
        if self.hook and attention is not None:
            evidence = attention.numpy()[self.video_slots]
            block = self.hook.insert(
                self._text(self._ids), self._text([token]), evidence, self._position
            )
            if block:
                self._position = max(self._position, int(block.positions.max()) + 1)
                return Feed(block.embeddings, block.positions)
        text = self._text([*self._ids, token])
        spent = len(self._ids) >= self.request.reasoning_tokens
        if not (spent or token in self._network.stop_ids or _ANSWER_OPENS.search(text)):
            self._ids.append(token)
            return self._feed([token], bool(self.hook and self.hook.watches(text)))
        cued = self._grammar or spent
        cue = self._writer.encode_text(self.request.answer_cue) if cued else []
        self._ids += cue
        self._answer_start = len(self._ids)
        return self._feed(cue) if cued else self._answer(token)

    def _answer(self, token: int) -> Feed | None:
        if token in self._network.stop_ids:
            return None
        tokens = [token]
        if grammar := self._grammar:
            grammar.consume_token(token)
            forced = grammar.compute_ff_tokens()  # these need no logits, so they go in one step
            grammar.consume_tokens(forced)
            tokens += forced
            if grammar.is_error():
                raise RuntimeError(f"the grammar failed: {grammar.get_error()}")
        room = self.request.max_new_tokens - len(self._ids) + (self._answer_start or 0)
        self._ids += tokens[:room]
        if grammar and grammar.is_stopped() and len(tokens) <= room:
            return None
        if len(tokens) >= room:
            self._finish = "length"
            return None
        return self._feed(tokens)

    def _feed(self, tokens: list[int], watched: bool = False) -> Feed:
        positions = np.arange(self._position, self._position + len(tokens))
        self._position += len(tokens)
        return Feed(tokens, np.tile(positions, (3, 1)), watched)

    def _text(self, ids: list[int]) -> str:
        return self._network.tokenizer.decode(ids, skip_special_tokens=True)

    def completion(self) -> Completion:
        return Completion(
            text=self._text(self._ids),
            seconds=self.seconds,
            input_tokens=self.job.prompt.length,
            output_tokens=len(self._ids),
            finish=self._finish,
            choice_logits=self._choice_logits,
            details=self.hook.report() if self.hook else {},
        )
