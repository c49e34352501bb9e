"""A video that can be played, scrubbed and drawn on, above a timeline."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as w
import numpy as np
import traitlets
from PIL import Image

from stg.data.boxes import rescale
from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.types import Floats, Interval
from stg.data.video import fit_size, frame_times, read_frames
from stg.viz.overlay import draw_boxes
from stg.viz.widgets.parts import views

_SIDE_PX, _MOST_FRAMES = 640, 1200
Lane = tuple[str, str, Sequence[Sequence[float]]]  # a name, a colour and spans in seconds


class Stage(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("stage.js")
    jpeg = traitlets.Bytes().tag(sync=True)
    drawable = traitlets.Bool().tag(sync=True)


def _jpeg(picture: Image.Image) -> bytes:
    picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return buffer.getvalue()


class _Film:
    """Frames decoded ahead in the background, since a seek can take longer than a scrub may."""

    def __init__(self, clip: Clip, times_s: Floats) -> None:
        self.clip, self.times_s, self.wanted = clip, times_s, True
        self._size_wh, self._jpegs = fit_size(clip.size_wh, _SIDE_PX), list[bytes]()
        threading.Thread(target=self._decode, daemon=True).start()

    def _decode(self) -> None:
        with suppress(InputError):  # it shows when that frame is asked for
            for pixels in read_frames(self.clip, self.times_s, self._size_wh):
                if not self.wanted:
                    return
                self._jpegs.append(_jpeg(Image.fromarray(pixels)))

    def picture(self, index: int) -> Image.Image:
        if index < len(self._jpegs):
            return Image.open(io.BytesIO(self._jpegs[index]))
        (pixels,) = read_frames(self.clip, self.times_s[[index]], self._size_wh)
        return Image.fromarray(pixels)


class Player(w.VBox):
    def __init__(self, on_box: Callable[[float, Floats], Any] | None = None) -> None:
        """`on_box(time_s, box_xyxy)` hears of each box that is drawn."""
        self.stage, self._timeline = Stage(drawable=on_box is not None), w.HTML()
        self.slider = w.IntSlider(max=0, readout=False, layout={"flex": "1"})
        self._play = w.Play(max=0, show_repeat=False)
        super().__init__(
            [self.stage, w.HBox([self._play, self.slider]), self._timeline],
            layout={"width": "650px", "max_width": "100%"},
        )
        self._film: _Film | None = None
        self._boxes_at: Callable[[float], Mapping[str, Floats]] = lambda _: {}
        self._lanes: Sequence[Lane] = ()
        self._on_box = on_box
        w.jslink((self._play, "value"), (self.slider, "value"))
        self.slider.observe(lambda _: self._draw(), "value")
        self.stage.on_msg(self._heard)

    @property
    def time_s(self) -> float:
        return float(self._film.times_s[self.slider.value]) if self._film else 0.0

    def load(
        self, clip: Clip | None, window: Interval | None = None, marks_s: Sequence[float] = ()
    ) -> None:
        """A long video is thinned out, but the frames at `marks_s` are always there."""
        old, self._film = self._film, None
        self._play.playing, self.stage.jpeg, self._timeline.value = False, b"", ""
        try:
            if clip:
                times_s = frame_times(clip, count=_MOST_FRAMES, window=window)
                every_s = frame_times(clip, window=window)
                nearest = np.searchsorted(every_s, np.add(marks_s, 1e-3)) - 1
                times_s = np.union1d(times_s, every_s[nearest.clip(0)])
                self.slider.max = self._play.max = len(times_s) - 1
                self._play.interval = max(60, round(1000 * np.ptp(times_s) / len(times_s)))
                self._play.step = max(
                    1, round(self._play.interval / 1000 * len(times_s) / max(np.ptp(times_s), 1e-3))
                )
                same = old and old.clip == clip and np.array_equal(old.times_s, times_s)
                self._film = old if same else _Film(clip, times_s)
        finally:
            if old and old is not self._film:
                old.wanted = False

    def show(
        self,
        boxes_at: Callable[[float], Mapping[str, Floats]],
        lanes: Sequence[Lane],
        time_s: float | None = None,
    ) -> None:
        self._boxes_at, self._lanes = boxes_at, lanes
        if self._film and time_s is not None:
            self.slider.value = int(np.searchsorted(self._film.times_s, time_s - 1e-3))
        self._draw()

    def _draw(self) -> None:
        if film := self._film:
            picture = film.picture(self.slider.value)
            self.stage.jpeg = _jpeg(draw_boxes(picture, film.clip, self._boxes_at(self.time_s)))
            self._timeline.value = views.timeline(self._lanes, self.time_s, *film.times_s[[0, -1]])

    def _heard(self, _stage: Stage, message: dict[str, Any], _buffers: Any) -> None:
        if self._film and self._on_box:
            self._on_box(
                self.time_s, rescale(np.array(message["box"]), (1, 1), self._film.clip.size_wh)
            )


def ticks(times_s: Sequence[float]) -> list[tuple[float, float]]:
    """Instants as spans, no more of them than a timeline can show."""
    return [(time_s, time_s) for time_s in times_s[:: 1 + len(times_s) // 270]]
