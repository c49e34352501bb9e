"""The settings of methods that show frames to a video-language model."""

from dataclasses import replace

from pydantic import Field, PositiveFloat, PositiveInt

from stg.data.probe import MAX_SIDE_PX
from stg.data.types import TUBE_TASKS, Query, Task
from stg.data.video import frame_times
from stg.methods.base import Method
from stg.models.card import ModelCard
from stg.models.request import VideoPart
from stg.models.roster import Framing
from stg.models.settings import ModelSettings


class Watching(Method, ModelSettings):
    """What is left unset comes from the roster, which has each paper's settings."""

    frames: PositiveInt | None = None  # a count or, with fps, a cap
    fps: PositiveFloat | None = None
    long_side: int | None = Field(default=None, ge=28, le=MAX_SIDE_PX)

    def framing(self, card: ModelCard, task: Task) -> Framing:
        framing = card.entry.tubes if task in TUBE_TASKS else card.entry.knowshow
        if self.long_side:
            framing = replace(framing, long_side=self.long_side, max_pixels=None)
        return replace(framing, frames=self.frames or framing.frames, fps=self.fps or framing.fps)

    def video(self, card: ModelCard, query: Query, count: int | None = None) -> VideoPart:
        """The query's window, or else its whole clip, on a clock that starts at zero."""
        framing, clip = self.framing(card, query.task), query.clip
        times_s = frame_times(
            clip, count=count or framing.frames, fps=framing.fps, window=query.window
        )
        return VideoPart(
            clip,
            tuple(times_s.tolist()),
            card.shown_size(clip.size_wh, framing.long_side, framing.max_pixels),
            origin_s=query.window.start_s if query.window else 0.0,
            decoder=self.decoder,
        )
