"""The `frames` case: sampling a video, against decord."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import Row, compared, timed
from stg.data.clip import Clip
from stg.data.video import frame_times, read_frames, write_mp4


def _stg(path: Path) -> None:
    list(read_frames(clip := Clip(path), frame_times(clip, count=24)))


def _decord(path: Path) -> None:
    from decord import VideoReader

    reader = VideoReader(str(path))
    reader.get_batch(np.linspace(0, len(reader) - 1, 24).astype(int).tolist()).asnumpy()


def frames() -> Iterator[Row]:
    """24 frames from 47 s of a drifting 720p texture; the best of three, each on a new file."""
    noise = np.random.default_rng(0).integers(0, 255, (180, 480, 3), np.uint8)
    texture = np.asarray(Image.fromarray(noise).resize((2880, 1080), Image.Resampling.BICUBIC))
    pictures = ((i / 30, texture[i // 4 : i // 4 + 720, i : i + 1280]) for i in range(47 * 30))
    with tempfile.TemporaryDirectory() as folder:
        write_mp4(source := Path(folder, "720p.mp4"), pictures, 30)
        copies = [shutil.copy(source, Path(folder, f"{i}.mp4")) for i in range(3)]
        theirs_s, ours_s = (
            min(timed(partial(side, Path(x))) for x in copies) for side in (_decord, _stg)
        )
    yield compared("frames", "decord", theirs_s, ours_s)
