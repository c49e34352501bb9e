"""What a video file holds: its upright size, and when a player shows each frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stg.data.errors import InputError

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

MAX_SIDE_PX = 8192
# How much earlier than its header promises a sound file may end.
END_SLACK_S = 0.5


class Orientation(NamedTuple):
    """The steps, in this order, that turn a stored frame upright."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


@dataclass(frozen=True, eq=False)
class VideoInfo:
    size_wh: tuple[int, int]  # upright, in square pixels
    times_s: NDArray[np.floating]  # (frames,) display times, from zero
    duration_s: float
    codec: str
    orientation: Orientation
    # (packets,) in decoding order. Without usable timestamps, frames are counted from the start.
    packet_pts: NDArray[np.int64]
    packet_is_key: NDArray[np.bool_]
    frame_packets: NDArray[np.intp]  # (frames,) the packet of each displayed frame
    counted: bool

    @property
    def fps(self) -> float:
        return len(self.times_s) / self.duration_s


@contextmanager
def open_video(path: Path) -> Iterator["InputContainer"]:
    import av

    try:
        with av.open(f"file:{path}") as container:  # the prefix keeps "a:b.mp4" from being a URL
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as a video: {error.strerror}.") from error


def probe(path: Path) -> VideoInfo:
    if not path.is_file():
        raise InputError(f"{path}: no such video. Check the path, or name the videos' folder.")
    stat = path.stat()
    return _probe(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=256)
def _probe(path: Path, _version: tuple[int, ...]) -> VideoInfo:
    with open_video(path) as container:
        if not container.streams.video:
            raise InputError(f"{path} has no video stream.")
        stream = container.streams.video[0]
        if max(stream.codec_context.width, stream.codec_context.height) > MAX_SIDE_PX:
            raise InputError(f"{path} has a side over {MAX_SIDE_PX} pixels. Scale it down.")
        first = next(container.decode(stream), None)
        if first is None:
            raise InputError(f"{path} has no frame that can be decoded.")
        orientation = _orientation(first)
        size_wh = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        tick_s, nominal_s = float(stream.time_base or 1), 1 / float(stream.guessed_rate or 25)
        codec = stream.codec_context.codec.canonical_name
        # AVI stores only decoding times, which differ from display times around B-frames.
        counted = container.format.name == "avi" and stream.codec_context.has_b_frames

    pts, ticks, is_key, discarded = _scan(path).T
    counted = bool(counted or first.pts is None or (pts == _UNTIMED).any())
    if counted:
        frame_packets = np.arange(len(pts))
        times_s = frame_packets * nominal_s
    else:
        shown = np.flatnonzero((discarded == 0) & (pts >= first.pts))
        frame_packets = shown[np.unique(pts[shown], return_index=True)[1]]
        times_s = (pts[frame_packets] - pts[frame_packets[0]]) * tick_s
    last_s = (0 if counted else ticks[frame_packets[-1]] * tick_s) or nominal_s
    return VideoInfo(
        size_wh=(size_wh[1], size_wh[0]) if orientation.transpose else size_wh,
        times_s=times_s,
        duration_s=float(times_s[-1] + last_s),
        codec=codec,
        orientation=orientation,
        packet_pts=pts,
        packet_is_key=is_key > 0,
        frame_packets=frame_packets,
        counted=counted,
    )


_UNTIMED = np.iinfo(np.int64).min


def _scan(path: Path) -> NDArray[np.int64]:
    """(packets, 4): pts, duration, key flag and discard flag. Nothing is decoded."""
    rows, end_s, torn = [], 0.0, False
    with open_video(path) as container:
        video = container.streams.video[0]
        for packet in container.demux():
            if not packet.size:
                continue
            ticks, tick_s = packet.duration or 0, float(packet.time_base or 0)
            end_s = max(end_s, ((packet.pts or packet.dts or 0) + ticks) * tick_s)
            if packet.stream is video:
                pts = _UNTIMED if packet.pts is None else packet.pts
                rows.append((pts, ticks, packet.is_keyframe, packet.is_discard))
                torn = packet.is_corrupt
        promised_s = (container.duration or 0) / 1e6
        slack_s = max(END_SLACK_S, 2 / float(video.average_rate or 25))
    if torn or 0 < end_s < promised_s - slack_s:
        raise InputError(
            f"{path} is cut short: it ends at {end_s:.1f} s of {promised_s:.1f} s. Copy it again."
        )
    return np.array(rows, np.int64)


def _orientation(frame: "VideoFrame") -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    # FFmpeg's display matrix maps (x, y) to (a·x + c·y, b·x + d·y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
