"""Boxes and GRAM's evidence, drawn on frames."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from stg.data.clip import Clip
from stg.data.types import EntityTruth, Floats, Interval, Prediction, Truth, Tube, TubeTruth
from stg.data.video import fit_size, frame_times, read_frames, write_mp4
from stg.viz.style import EVIDENCE, GREY, PREDICTED, TRUE, styled

_NONE: Floats = np.zeros((0, 4))
_MOMENT_S = 0.5  # how long a box that was given for one instant stays on screen
_SHEET_PX, _MP4_PX = 480, 1280


@dataclass(frozen=True)
class Overlay:
    """What to draw over a clip."""

    clip: Clip
    prediction: Prediction | None = None
    truth: Truth | None = None

    @property
    def true_spans(self) -> list[Interval]:
        if isinstance(self.truth, TubeTruth):
            return [self.truth.interval]
        if isinstance(self.truth, EntityTruth):
            return list(self.truth.windows)
        return _moment(self.truth.time_s if self.truth else None)

    @property
    def predicted_spans(self) -> list[Interval]:
        found = self.prediction or Prediction()
        span = found.interval or (found.tube.span if found.tube else None)
        return [span] if span else _moment(found.time_s)

    def boxes_at(self, time_s: float) -> dict[str, Floats]:
        """Boxes (n, 4) by colour."""
        boxes = {TRUE: _NONE, PREDICTED: _NONE}
        if _within(time_s, self.true_spans):
            if isinstance(self.truth, TubeTruth):
                boxes[TRUE] = _box_at(self.truth.tube, time_s)
            elif isinstance(self.truth, EntityTruth):  # its boxes carry no times
                boxes[TRUE] = np.concatenate([_NONE, *self.truth.boxes_xyxy.values()])
        if self.prediction and _within(time_s, self.predicted_spans):
            entities = np.reshape(list(self.prediction.entities_xyxy.values()), (-1, 4))
            boxes[PREDICTED] = np.vstack([_box_at(self.prediction.tube, time_s), entities])
        return boxes

    def frames(self, times_s: Any, long_side: int) -> Iterator[tuple[float, Image.Image]]:
        size_wh = fit_size(self.clip.size_wh, min(long_side, max(self.clip.size_wh)), 2)
        for time_s, pixels in zip(times_s, read_frames(self.clip, times_s, size_wh), strict=True):
            yield time_s, draw_boxes(Image.fromarray(pixels), self.clip, self.boxes_at(time_s))

    def write_mp4(self, path: Path, window: Interval | None = None) -> None:
        times_s = frame_times(self.clip, window=window)
        frames = self.frames(times_s, _MP4_PX)
        write_mp4(path, ((t - times_s[0], np.asarray(x)) for t, x in frames), self.clip.fps)

    def contact_sheet(self, title: str, count: int = 12) -> Figure:
        """Frames from the predicted and true spans or, if there are none, from the whole clip."""
        spans = [
            x for x in self.predicted_spans + self.true_spans if x.start_s < self.clip.duration_s
        ]
        window = None
        if spans:  # the frame on show at a span's start began before it, and has no box
            start_s, end_s = float(np.min(spans)), float(np.max(spans))
            last_s = min(end_s, self.clip.duration_s - 1 / self.clip.fps)
            window = Interval(max(start_s, min(start_s + 0.99 / self.clip.fps, last_s)), end_s)
        frames = self.frames(frame_times(self.clip, count=count, window=window), _SHEET_PX)
        tiles = [(f"{time_s:.2f} s", picture) for time_s, picture in frames]
        return _sheet(title, [("", tiles[i : i + 4]) for i in range(0, len(tiles), 4)])


def _moment(time_s: float | None) -> list[Interval]:
    return [] if time_s is None else [Interval(time_s - _MOMENT_S, time_s + _MOMENT_S)]


def _within(time_s: float, spans: Sequence[Interval]) -> bool:
    return any(start_s - 1e-3 <= time_s <= end_s + 1e-3 for start_s, end_s in spans)


def _box_at(tube: Tube | None, time_s: float) -> Floats:
    return tube.at([time_s]) if tube else _NONE


def draw_boxes(picture: Image.Image, clip: Clip, boxes: Mapping[str, Floats]) -> Image.Image:
    """Draws in place. Boxes are in the clip's pixels, whatever the picture's size."""
    draw, scale = ImageDraw.Draw(picture, "RGBA"), np.tile(np.divide(picture.size, clip.size_wh), 2)
    for colour, rows in boxes.items():
        filled = colour == EVIDENCE
        width = 1 if filled else max(2, max(picture.size) // 240)
        for corners in np.sort((rows * scale).reshape(-1, 2, 2), 1).clip(-1e4, 1e5):
            draw.rectangle(
                corners.ravel().tolist(), f"{colour}60" if filled else None, colour, width
            )
    return picture


def evidence_by_time(step: Mapping[str, Any]) -> dict[float, Floats]:
    """The regions that one GRAM step chose in the query's video, the busiest frame first."""
    ours = np.array(step["in_query_video"], bool)
    times_s, regions = (
        np.array(step["times_s"])[ours],
        np.reshape(step["regions_xyxy"], (-1, 4))[ours],
    )
    by_time = {float(time_s): regions[times_s == time_s] for time_s in np.unique(times_s)}
    return dict(sorted(by_time.items(), key=lambda item: -len(item[1])))


def evidence_sheet(
    title: str, overlay: Overlay, steps: Sequence[tuple[str, Mapping[str, Any]]], note: str = ""
) -> Figure:
    """For each named step, the four frames from which it took most tokens."""
    rows = []
    for name, step in steps:
        chosen = dict(list(evidence_by_time(step).items())[:4])
        tiles = [
            (
                f"{t:.1f} s: {len(chosen[t])} of {len(step['times_s'])} tokens",
                draw_boxes(x, overlay.clip, {EVIDENCE: chosen[t]}),
            )
            for t, x in overlay.frames(sorted(chosen), _SHEET_PX)
        ]
        rows.append((f"{name}, after “{textwrap.shorten(step['text'], 100)}”", tiles))
    return _sheet(title, rows, note)


def _sheet(
    title: str, rows: Sequence[tuple[str, list[tuple[str, Image.Image]]]], note: str = ""
) -> Figure:
    aspect = max((x.height / x.width for _, tiles in rows for _, x in tiles), default=0.6)
    lines = textwrap.wrap(title, 100, max_lines=3)
    row_in = 2.3 * min(aspect, 1.5) + (0.5 if any(name for name, _ in rows) else 0.3)
    with styled():
        figure = Figure((9.6, len(rows) * row_in + 0.22 * len(lines) + 0.4), dpi=100)
        figure.suptitle("\n".join(lines), fontweight="bold")
        figure.supxlabel(note, color=GREY)
        parts = figure.subfigures(max(1, len(rows)), squeeze=False).ravel()
        for part, (name, tiles) in zip(parts, rows, strict=False):
            if name:
                part.suptitle(name, x=0.01, ha="left", fontsize=9)
            for index, ax in enumerate(part.subplots(1, 4)):
                ax.set_axis_off()
                if index < len(tiles):
                    ax.imshow(tiles[index][1])
                    ax.set_title(tiles[index][0], fontsize=8)
    return figure
