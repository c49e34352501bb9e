"""Choosing, reading and writing frames, with the times at which a player shows them."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stg.data.clip import Clip
from stg.data.decode import Picture, decode_decord, decode_pyav
from stg.data.errors import InputError
from stg.data.files import replacing
from stg.data.probe import probe
from stg.data.types import Floats, Interval

Decoder = Literal["pyav", "decord"]
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".ts", ".mts", ".mpg", ".wmv")
_LABEL_ROUNDING_S = 1e-3


def frame_times(
    clip: Clip,
    *,
    count: int | None = None,
    fps: float | None = None,
    window: Interval | None = None,
) -> Floats:
    """Display times of distinct frames in the window, on the clip's clock.

    `count` alone spreads frames evenly from the first to the last; with `fps` it is a cap.
    With neither, every frame is listed. Rates count from the clip's start, so that overlapping
    windows share frames.
    """
    if count is not None and count < 1:
        raise InputError(f"the frame count must be at least 1, not {count}")
    info = probe(clip.path)
    times_s = info.times_s - clip.file_start_s
    start_s, end_s = window or (0.0, np.inf)
    if clip.file_start_s + start_s >= info.duration_s:
        raise InputError(
            f"{clip.path} lasts {info.duration_s:.1f} s, but frames from "
            f"{clip.file_start_s + start_s:.1f} s on are asked for. Check the label's times."
        )
    if clip.file_end_s is not None:
        end_s = min(end_s, clip.file_end_s - clip.file_start_s - 2 * _LABEL_ROUNDING_S)
    first, last = _shown_at(times_s, [max(start_s, 0), end_s])
    times_s = times_s[first : max(first, last) + 1]
    if fps is not None:
        ticks_s = np.arange(np.floor(times_s[0] * fps), np.ceil(times_s[-1] * fps) + 1) / fps
        ticks_s = ticks_s[ticks_s < times_s[-1] + 1 / info.fps - _LABEL_ROUNDING_S]
        at_rate_s = times_s[np.unique(_shown_at(times_s, ticks_s))]
        if count is None or len(at_rate_s) <= count:
            return at_rate_s
    if count is None or count >= len(times_s):
        return times_s
    if count == 1:
        return times_s[_shown_at(times_s, [times_s[[0, -1]].mean()])]
    rank = np.arange(count)
    indices = _shown_at(times_s, np.linspace(times_s[0], times_s[-1], count))
    # Where one frame is held for long, its neighbours take the spare places.
    return times_s[np.minimum(np.maximum.accumulate(indices - rank), len(times_s) - count) + rank]


def frame_indices(clip: Clip, times_s: ArrayLike) -> NDArray[np.intp]:
    """The file's frame that is on screen at each of these clip times."""
    return _shown_at(probe(clip.path).times_s, np.asarray(times_s) + clip.file_start_s)


def _shown_at(times_s: Floats, wanted_s: ArrayLike) -> NDArray[np.intp]:
    after = np.searchsorted(times_s, np.asarray(wanted_s) + _LABEL_ROUNDING_S, "right")
    return np.maximum(after - 1, 0)


def read_frames(
    clip: Clip,
    times_s: ArrayLike,
    size_wh: tuple[int, int] | None = None,
    decoder: Decoder = "pyav",
) -> Iterator[Picture]:
    """The upright pictures on screen at these non-decreasing times, one at a time."""
    wanted = frame_indices(clip, times_s)
    if (np.diff(wanted) < 0).any():
        raise ValueError("frames must be read in the order of their times")
    indices, repeats = np.unique(wanted, return_counts=True)
    decode = decode_decord if decoder == "decord" else decode_pyav
    pictures = decode(clip.path, probe(clip.path), indices, size_wh or clip.size_wh)
    return chain.from_iterable(map(repeat, pictures, repeats))


def fit_size(size_wh: tuple[int, int], long_side: float, multiple: int = 1) -> tuple[int, int]:
    """This shape with its longer side at `long_side`, each side rounded to a multiple."""
    width, height = (max(1, round(x * long_side / max(size_wh) / multiple)) for x in size_wh)
    return width * multiple, height * multiple


def list_videos(folder: Path) -> list[Path]:
    found = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in VIDEO_SUFFIXES and not path.name.startswith(".")
    )
    if not found:
        raise InputError(f"{folder} holds no video ({', '.join(VIDEO_SUFFIXES)}).")
    return found


def write_mp4(path: Path, frames: Iterable[tuple[float, Picture]], fps: float) -> None:
    """H.264 that browsers play, from (time, picture) pairs. An odd side loses its last pixel."""
    import av

    tick_s = Fraction(1, 90_000)
    with (
        replacing(path) as partial,
        av.open(f"file:{partial}", "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        # One thread, so that the bytes do not depend on the machine.
        options = {"preset": "veryfast", "crf": "20", "threads": "1"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", tick_s
        for index, (time_s, picture) in enumerate(frames):
            height, width = (side // 2 * 2 for side in picture.shape[:2])
            if index == 0:
                codec.width, codec.height = width, height
            frame = av.VideoFrame.from_ndarray(picture[:height, :width], "rgb24")
            frame.pts, frame.time_base = round(time_s * 90_000), tick_s
            frame.duration = round(90_000 / fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
