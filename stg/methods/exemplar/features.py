"""What the method sees: patch features of whole frames, and of crops around a box."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from stg.data.cache import feature_cache
from stg.data.clip import Clip
from stg.data.decode import Picture
from stg.data.digest import digest, file_digest
from stg.data.types import Floats
from stg.data.video import Decoder, fit_size, frame_indices, read_frames
from stg.models.embedders import Backbone, Vectors

_FRAMES_PER_CHUNK = 64
_CROP_PATCHES = 6
# Middle layers place edges better than the last, which knows more of what a thing is.
_CROP_DEPTH = 6


@dataclass(frozen=True)
class Eyes:
    backbone: str
    depth: int | None
    long_side: int
    decoder: Decoder
    device: str

    @cached_property
    def _frames(self) -> Backbone:
        return Backbone(self.backbone, self.device, self.depth)

    @cached_property
    def _crops(self) -> Backbone:
        return Backbone(self.backbone, self.device, _CROP_DEPTH)

    @property
    def key(self) -> str:
        return digest(self._frames.revision, self.depth, self.long_side, self.decoder)

    @property
    def crop_px(self) -> int:
        return _CROP_PATCHES * self._crops.patch_px

    def patches(self, clip: Clip, times_s: Floats) -> Iterator[Vectors]:
        """(rows, columns, size) of unit length for each frame. Long videos go chunk by chunk."""
        size_wh = fit_size(
            clip.size_wh, min(self.long_side, max(clip.size_wh)), self._frames.patch_px
        )
        source = digest(self.key, file_digest(clip.path), size_wh)
        for start in range(0, len(times_s), _FRAMES_PER_CHUNK):
            chunk_s = times_s[start : start + _FRAMES_PER_CHUNK]

            def compute(missing: list[int], chunk_s: Floats = chunk_s) -> Iterator[np.ndarray]:
                pictures = read_frames(clip, chunk_s[missing], size_wh, self.decoder)
                return (unit(grid).astype(np.float16) for _, grid in self._frames.tokens(pictures))

            keys = [f"{source} {index}" for index in frame_indices(clip, chunk_s)]
            yield from map(widen, feature_cache().fetch(keys, compute))

    def pictures(self, clip: Clip, times_s: Floats) -> Iterator[Image.Image]:
        return map(Image.fromarray, read_frames(clip, times_s, decoder=self.decoder))

    def crop_features(self, crops: list[Picture]) -> Vectors:
        """(crops, size): all patches side by side, so that their layout is kept."""
        return np.stack([unit(grid).ravel() for _, grid in self._crops.tokens(crops)])


def crop(picture: Image.Image, region_xyxy: Iterable[float], side_px: int) -> Picture:
    """A smoothly resized region. What lies outside the frame is black."""
    x0, y0, x1, y1 = region_xyxy
    left, top = math.floor(x0), math.floor(y0)
    region = picture.crop((left, top, math.ceil(x1), math.ceil(y1)))
    inner = x0 - left, y0 - top, x1 - left, y1 - top
    return np.asarray(region.resize((side_px, side_px), Image.Resampling.BILINEAR, inner))


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def widen(stored: np.ndarray) -> Vectors:
    import torch  # its conversion is vectorised, and numpy's is ten times slower

    return torch.tensor(stored).float().numpy()
