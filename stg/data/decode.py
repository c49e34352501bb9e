"""Decoders: frame numbers in, upright RGB pictures out."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from stg.data.errors import InputError, SetupError
from stg.data.probe import Orientation, VideoInfo, open_video

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

Picture = NDArray[np.uint8]  # (height, width, 3) RGB

# Containers with an exact index. Elsewhere a seek may overshoot, so packets are skipped instead.
_INDEXED_FORMATS = ("mov", "matroska", "avi")
_PACKETS_WORTH_A_SEEK = 200


def decode_pyav(
    path: Path, info: VideoInfo, frame_indices: NDArray[np.intp], size_wh: tuple[int, int]
) -> Iterator[Picture]:
    """The frames with these increasing indices."""
    from av.video.reformatter import VideoReformatter

    transpose, flip_x, flip_y = info.orientation
    width, height = size_wh[::-1] if transpose else size_wh
    reformatter = VideoReformatter()
    with open_video(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        # A skipped frame takes a thread's turn, so one thread a core would leave cores idle.
        stream.codec_context.thread_count = min(16, 4 * (os.cpu_count() or 1))
        if info.counted:
            wanted = frame_indices
            frames = enumerate(container.decode(stream))
        else:
            packets = info.frame_packets[frame_indices]
            wanted = info.packet_pts[packets]
            frames = _sparse_frames(container, info, packets)  # type: ignore[assignment]
        for index, label in zip(frame_indices, wanted, strict=True):
            frame = next((frame for found, frame in frames if found == label), None)
            if frame is None:
                raise InputError(f"{path} is damaged at {info.times_s[index]:.1f} s.")
            rgb = reformatter.reformat(
                frame, width, height, "rgb24", interpolation="BICUBIC", threads=1
            )
            picture = rgb.to_ndarray().swapaxes(0, 1) if transpose else rgb.to_ndarray()
            yield np.array(
                picture[:: -1 if flip_y else 1, :: -1 if flip_x else 1], np.uint8, order="C"
            )


def _sparse_frames(
    container: "InputContainer", info: VideoInfo, packets: NDArray[np.intp]
) -> Iterator[tuple[int | None, "VideoFrame"]]:
    """Decode only what the wanted packets depend on, and yield frames with their timestamps."""
    stream = container.streams.video[0]
    codec, pts = stream.codec_context, info.packet_pts
    keys = np.union1d([0], np.flatnonzero(info.packet_is_key))
    # By display time, so that the leading frames of an open GOP start from the key before it.
    starts = keys[np.maximum(np.searchsorted(pts[keys], pts[packets], "right") - 1, 0)]
    needed = np.zeros(len(pts) + 2, bool)  # padded by one on each side
    needed[1] = True  # it names the encoder, whose known bugs the decoder works around
    for start, end in zip(starts, packets, strict=True):
        needed[start + 1 : end + 2] = True
    runs = np.flatnonzero(np.diff(needed)).reshape(-1, 2)

    wanted, position = set(packets.tolist()), 0
    demuxed = (packet for packet in container.demux(stream) if packet.size)
    for start, stop in runs:
        indexed = container.format.name.startswith(_INDEXED_FORMATS)
        if indexed and start - position > _PACKETS_WORTH_A_SEEK:
            container.seek(int(pts[start]), stream=stream)
            demuxed = (packet for packet in container.demux(stream) if packet.size)
        packet = next((packet for packet in demuxed if packet.pts == pts[start]), None)
        for position in range(start, stop):
            if packet is None:
                return
            codec.skip_frame = "DEFAULT" if position in wanted else "NONREF"
            yield from ((frame.pts, frame) for frame in codec.decode(packet))
            packet = next(demuxed, None) if position + 1 < stop else None
        yield from ((frame.pts, frame) for frame in codec.decode(None))
        codec.flush_buffers()


def decode_decord(
    path: Path, info: VideoInfo, frame_indices: NDArray[np.intp], size_wh: tuple[int, int]
) -> Iterator[Picture]:
    """As `decode_pyav`, through decord, which the papers' harnesses use."""
    try:
        import decord
    except ImportError as error:
        raise SetupError("decord is not installed (it has no ARM build). Use pyav.") from error

    with open_video(path) as container:
        indexed = container.format.name.startswith(_INDEXED_FORMATS)
    refusals = {
        "it cannot open AV1": info.codec == "av1",
        "it returns frames that were trimmed away": len(info.packet_pts) != len(info.times_s),
        "it mis-sizes or ignores a turned picture": info.orientation != Orientation(),
        "it seeks inexactly in this container": info.counted or not indexed,
    }
    if reason := next((reason for reason, holds in refusals.items() if holds), None):
        raise InputError(f"decord would misread {path}: {reason}. Set decoder=pyav.")
    reader = decord.VideoReader(str(path), width=size_wh[0], height=size_wh[1])
    reader.next()  # as above, the first packet must be seen before a seek
    for index in frame_indices:
        yield reader[int(index)].asnumpy()
