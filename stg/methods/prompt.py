"""`prompt`: ask a video-language model, after m demonstrations. `gram` adds the GRAM plug-in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, PositiveInt

from stg.data.errors import SetupError
from stg.data.types import KNOWSHOW_TASKS, Query, Sample, Task
from stg.gram.settings import Gram
from stg.methods.base import Answer, Ask, Dialogue, Predictor
from stg.methods.dialect import Dialect
from stg.methods.framing import Watching
from stg.methods.questions import JSON_ONLY, LEAD_IN, STEP_BY_STEP, Question, sub_questions
from stg.methods.retrieval import Retriever, Retrieving
from stg.models.card import ModelCard, describe
from stg.models.families import FAMILIES
from stg.models.request import Completion, Message, Request, VideoPart

Style = Literal["zero-shot", "cot", "multi-step"]
_TOKENS_PER_ROW, _TOKENS_OF_SHORT_ANSWER = 56, 160


class Prompt(Retrieving, Watching):
    style: Style | None = None  # by default cot for Know-Show or GRAM's evidence, else zero-shot
    constrained: bool | None = None  # by default for SmolVLM2 alone, which answers no other way
    example_frames: PositiveInt | None = None
    max_boxes: PositiveInt | None = None  # ask for this many key boxes, not for one a second
    max_new_tokens: PositiveInt | None = None  # by default enough for a box in every second
    reasoning_tokens: PositiveInt = 256
    temperature: NonNegativeFloat = 0.0
    may_abstain: bool = False
    gram: Gram | None = None

    def fit(self, train: Sequence[Sample]) -> Predictor:
        card, retrieve = describe(self.model_settings()), Retriever(self, train)
        if self.constrained and card.family is None:
            raise SetupError("Constrained answers need a local model. Set constrained=false.")
        if self.gram:
            self.gram.check(card)
            if self.gram.evidence and self.style == "zero-shot":
                raise SetupError("GRAM's evidence needs reasoning. Set style to cot or multi-step.")
        return Predictor(partial(self._predict, card, retrieve), retrieve)

    def closer(self, factor: float) -> Self:
        fps = self.framing(describe(self.model_settings()), "tvg").fps
        return super().closer(factor).model_copy(update={"fps": fps and fps * factor})

    def pose(
        self, card: ModelCard, query: Query, count: int | None = None
    ) -> tuple[VideoPart, Question]:
        video = replace(
            self.video(card, query, count), time_marker=self.gram.time_marker if self.gram else None
        )
        dialect = Dialect.of(
            card.convention, query.clip.size_wh, video.size_wh, video.origin_s, bool(self.max_boxes)
        )
        duration_s = query.clip.duration_s
        if query.window and query.window.end_s < duration_s:  # its last frame is included
            duration_s = query.window.end_s + min(0.1, 1 / query.clip.fps)
        return video, Question(
            query, dialect, duration_s - video.origin_s, self.max_boxes, self.may_abstain
        )

    def demonstration(self, card: ModelCard, sample: Sample, count: int | None) -> list[Message]:
        video, question = self.pose(card, sample.query, count)
        asked = _user_turn(card, video, f"{question.text()} {JSON_ONLY}")
        return [asked, Message("assistant", (question.answer(sample.truth),))]

    def _style(self, task: Task) -> Style:
        reasons = task in KNOWSHOW_TASKS or (self.gram and self.gram.evidence)
        return self.style or ("cot" if reasons else "zero-shot")

    def _predict(self, card: ModelCard, retrieve: Retriever, query: Query, seed: int) -> Dialogue:
        count = self.example_frames or self.framing(card, query.task).example_frames
        messages = [
            x for sample in retrieve(query) for x in self.demonstration(card, sample, count)
        ]
        video, question = self.pose(card, query)
        style, model, completions = self._style(query.task), self.model_settings(), []
        hook = self.gram if self.gram and self.gram.evidence else None
        base = Request((), temperature=self.temperature, seed=seed)

        shown: VideoPart | None = video
        for text in sub_questions(query) if style == "multi-step" else ():
            messages.append(_user_turn(card, shown, text))
            budget = max(1, self.reasoning_tokens // 2)
            completions += yield Ask(
                model, [replace(base, messages=tuple(messages), max_new_tokens=budget)]
            )
            messages.append(Message("assistant", (completions[-1].text.strip(),)))
            shown = None

        reasons = style == "cot" or hook is not None
        messages.append(
            _user_turn(card, shown, f"{question.text()} {STEP_BY_STEP if reasons else JSON_ONLY}")
        )
        constrained = (
            card.family is FAMILIES["smolvlm"] if self.constrained is None else self.constrained
        )
        rows = question.most_rows if query.task in ("svg", "stvg") else 0
        request = replace(
            base,
            messages=tuple(messages),
            max_new_tokens=self.max_new_tokens or _TOKENS_OF_SHORT_ANSWER + _TOKENS_PER_ROW * rows,
            answer_schema=question.schema() if constrained else None,
            reasoning_tokens=self.reasoning_tokens if reasons else 0,
            script=LEAD_IN if reasons else "",
            hook=hook,
        )
        completions += yield Ask(model, [request])
        details = _details(card, messages, video, completions)
        return Answer(reply=completions[-1].text, dialect=question.dialect, details=details)


class GramPrompt(Prompt):
    gram: Gram = Gram()


def _user_turn(card: ModelCard, video: VideoPart | None, text: str) -> Message:
    if video is None:
        return Message("user", (text,))
    if card.family and not card.family.tells_time and not video.time_marker:
        times = ", ".join(f"{max(0, time_s - video.origin_s):.1f}" for time_s in video.times_s)
        text = f"The frames were taken at {times} s. {text}"
    return Message("user", (video, text))


def _details(
    card: ModelCard,
    messages: Sequence[Message],
    video: VideoPart,
    completions: Sequence[Completion],
) -> dict[str, Any]:
    def show(part: str | VideoPart) -> str:
        return part if isinstance(part, str) else f"[video, {len(part.times_s)} frames] "

    return {
        "prompt": "\n".join(f"{x.role}: {''.join(map(show, x.parts))}" for x in messages),
        "frame_times_s": [round(time_s, 3) for time_s in video.times_s],
        "input_mode": card.input_mode,
        "finish": completions[-1].finish,
        "input_tokens": sum(completion.input_tokens for completion in completions),
        "output_tokens": sum(completion.output_tokens for completion in completions),
        **completions[-1].details,
    }
