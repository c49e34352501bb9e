"""Grounded reasoning: after each sentence, the most attended video tokens are shown again."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from stg.gram.settings import Gram
from stg.gram.triggers import continues_number, ends_sentence
from stg.models.hook import Insertion, VideoTokens


class EvidenceHook:
    def __init__(self, settings: Gram, video: VideoTokens, seed: int) -> None:
        self._settings, self._video, self._random = settings, video, np.random.default_rng(seed)
        self._of_query = video.video_index == video.video_index[-1]
        self._open = self._of_query | (settings.candidates == "all")  # (n,) may still be chosen
        self._steps: list[dict[str, Any]] = []
        self._step_start = 0

    def watches(self, reasoning: str) -> bool:
        room = len(self._steps) < self._settings.max_insertions and self._open.any()
        return bool(room) and ends_sentence(reasoning[self._step_start :])

    def insert(
        self, reasoning: str, next_text: str, attention: NDArray[np.float32], position: int
    ) -> Insertion | None:
        if continues_number(reasoning, next_text):
            return None
        settings, video, candidates = self._settings, self._video, np.flatnonzero(self._open)
        ranking = np.argsort(-self._scores(attention)[candidates], kind="stable")
        chosen = np.sort(candidates[ranking[: settings.tokens]])  # back in the video's order
        self._open[chosen] = settings.repeats
        self._record(reasoning, chosen, attention)

        before, after = video.wrap if settings.wrap else (video.wrap[0][:0],) * 2
        embeddings = torch.cat([before, video.embed(chosen), after])
        positions = np.tile(position + np.arange(len(embeddings)), (3, 1))
        if settings.positions == "original":
            positions[:, len(before) + len(chosen) :] -= len(chosen)
            positions[:, len(before) : len(before) + len(chosen)] = video.positions[:, chosen]
        return Insertion(embeddings, positions)

    def _scores(self, attention: NDArray[np.float32]) -> NDArray[Any]:
        if self._settings.selection == "random":
            return self._random.random(len(attention))
        if self._settings.selection == "attention":
            return attention
        # A sink draws attention in every frame, and so does a whole frame near the text. What is
        # left after dividing out both is attention to one place at one time.
        scores = np.log(attention + 1e-30)
        for index in np.unique(self._video.video_index):
            ours = self._video.video_index == index
            grid = scores[ours].reshape(len(np.unique(self._video.frame_index[ours])), -1)
            grid -= np.median(grid, 1, keepdims=True)
            scores[ours] = (grid - np.median(grid, 0) * (len(grid) > 1)).ravel()
        return scores

    def _record(
        self, reasoning: str, chosen: NDArray[np.intp], attention: NDArray[np.float32]
    ) -> None:
        self._steps.append(
            {
                "text": reasoning[self._step_start :].strip(),
                "tokens": chosen.tolist(),
                "in_query_video": self._of_query[chosen].tolist(),
                "attention": attention[chosen].tolist(),
                "frames": self._video.frame_index[chosen].tolist(),
                "times_s": self._video.times_s[chosen].round(3).tolist(),
                "regions_xyxy": self._video.regions_xyxy[chosen].round(1).tolist(),
            }
        )
        self._step_start = len(reasoning)

    def report(self) -> dict[str, Any]:
        """The trace. Its grid, of all that could have been chosen, gives the chance level."""
        grid = {
            "times_s": np.unique(self._video.times_s[self._of_query].round(3)).tolist(),
            "cell_wh": self._video.regions_xyxy[self._of_query][0, 2:].tolist(),
        }
        return {"gram": {"steps": self._steps, "grid": grid}}
