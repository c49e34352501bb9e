"""`probe`: the model's yes-minus-no logit on each frame, turned into an interval."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from stg.data.actions import asked_rank
from stg.data.types import Floats, Interval, Prediction, Query, Sample
from stg.methods.base import Answer, Ask, Dialogue, Predictor
from stg.methods.framing import Watching
from stg.methods.spans import best_run, run_interval
from stg.models.card import ModelCard, describe
from stg.models.request import Message, Request

# With and without a space, since chat templates differ in how they open the model's turn.
_YES, _NO = ("Yes", " Yes"), ("No", " No")


class Probe(Watching):
    tasks = ("tvg", "tgr")

    fps: PositiveFloat = 1
    frames: PositiveInt = 120
    window_frames: PositiveInt = 1  # shown in each question
    level: float = Field(
        default=0.3, ge=0, lt=1
    )  # the cut-off, from the median logit (0) to the peak (1)
    absent_below: float | None = None  # nothing is found if no logit reaches this

    def fit(self, train: Sequence[Sample]) -> Predictor:
        return Predictor(partial(self._predict, describe(self.model_settings())), lambda _: ())

    def closer(self, factor: float) -> Self:
        return self.model_copy(update={"fps": self.fps * factor})

    def _predict(self, card: ModelCard, query: Query, seed: int) -> Dialogue:
        video, texts = self.video(card, query), query.options or (query.text,)
        size = min(self.window_frames, len(video.times_s))
        windows = [video.times_s[i : i + size] for i in range(len(video.times_s) - size + 1)]
        requests = [
            # Every window starts at zero, so that its time cannot sway the answer.
            Request(
                (Message("user", (replace(video, times_s=x, origin_s=x[0]), _question(text))),),
                max_new_tokens=1,
                choices=_YES + _NO,
                seed=seed,
            )
            for text in texts
            for x in windows
        ]
        completions = yield Ask(self.model_settings(), requests)
        logits = np.reshape(
            [x.choice_logits for x in completions], (len(texts), len(windows), 2, -1)
        )
        margins = np.logaddexp.reduce(logits, -1) @ [1, -1]  # (texts, windows)
        times_s = np.mean(windows, 1)
        spans = [self._span(times_s, row, query.clip.duration_s) for row in margins]
        details = {"frame_times_s": times_s.round(3).tolist(), "logits": margins.round(3).tolist()}
        if query.task == "tvg":
            absent = self.absent_below is not None and margins.max() < self.absent_below
            return Answer(Prediction(None if absent else spans[0]), details=details)
        rank, by_end = asked_rank(query.text)
        ordered = sorted(zip((span[by_end] for span in spans), texts, strict=True))
        time_s, action = ordered[min(rank, len(ordered) - 1)]
        return Answer(Prediction(time_s=time_s, action=action), details=details)

    def _span(self, times_s: Floats, margins: Floats, duration_s: float) -> Interval:
        cut = np.median(margins) + self.level * (margins.max() - np.median(margins))
        return run_interval(times_s, best_run(margins - cut)[0], duration_s)


def _question(text: str) -> str:
    return f'Does this show the following? "{text}" Answer Yes or No.'
