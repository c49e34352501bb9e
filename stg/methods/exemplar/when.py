"""When the event happens: how a track moves and looks inside the examples' events, against outside."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, median_filter

from stg.data.boxes import area, around, centres, sides
from stg.data.clip import Clip
from stg.data.types import Floats, Tube
from stg.data.video import Decoder, fit_size, read_frames
from stg.methods.exemplar.features import crop
from stg.methods.exemplar.ridge import fit_ridge
from stg.methods.exemplar.where import Sightings

_PICTURE_PX, _CROP_PX, _CONTEXT = 256, 16, 1.4
_STEADY_FRAMES = 101  # crops keep their size over so many frames, so that growth shows in them
_LOOKS_WEIGHT, _PENALTY = 1.0, 0.02


def describe_tracks(
    clip: Clip,
    seen_s: Floats,
    sightings: Sightings,
    tracks: Sequence[np.ndarray],
    times_s: Floats,
    decoder: Decoder,
) -> list[dict[str, np.ndarray]]:
    """For each track, its "motion" and "looks" at each of the denser `times_s`.

    Both are measured against the track's own usual state, so they say what the target does and
    not which one it is.
    """
    size_wh, frames = fit_size(clip.size_wh, _PICTURE_PX), np.arange(len(seen_s))
    boxes = np.stack(
        [Tube(seen_s, sightings.boxes_xyxy[frames, x]).at(times_s) for x in tracks]
    ) * np.tile(size_wh, 2)
    steady_wh = median_filter(sides(boxes), (1, _STEADY_FRAMES, 1), mode="mirror")
    regions = around(centres(boxes), np.maximum(steady_wh * _CONTEXT, 4))
    # (tracks, times, 3 frames in the same region, side, side, colours)
    crops, recent = [], list[Image.Image]()
    for t, picture in enumerate(map(Image.fromarray, read_frames(clip, times_s, size_wh, decoder))):
        recent = [*(recent or [picture] * 2)[-2:], picture]
        crops.append(
            [_pixel_cues([crop(x, region, _CROP_PX) for x in recent]) for region in regions[:, t]]
        )
    described = []
    for index, track in enumerate(tracks):
        changes, colours = np.split(np.array([row[index] for row in crops]), [_CHANGES], 1)
        changes = np.vstack([changes[1:], changes[-1:]])  # centre each triple on its middle frame
        changes[:1] = changes[1:2] if len(changes) > 1 else 0

        def along(values: np.ndarray, track: np.ndarray = track) -> np.ndarray:
            return _resample(values[frames, track].reshape(len(frames), -1), seen_s, times_s)

        scale = np.sqrt(area(regions[index]))[:, None]
        gaps_s = np.maximum(np.diff(times_s, prepend=times_s[0] - 1), 1e-3)[:, None]
        speed = (
            np.abs(np.diff(centres(boxes[index]), axis=0, prepend=centres(boxes[index, :1])))
            / scale
            / gaps_s
        )
        shape = np.log(np.hstack([sides(boxes[index]) + 1, along(sightings.masses) + 1e-5]))
        motion = np.hstack([changes, colours, np.log1p(2 * speed), shape, along(sightings.scores)])
        looks = along(sightings.looks)
        described.append(
            {"motion": motion - np.median(motion, 0), "looks": looks - np.median(looks, 0)}
        )
    return described


_CHANGES = 7
_MIDDLE = np.outer(*[np.hanning(_CROP_PX)] * 2)
_MIDDLE, _RIM = _MIDDLE**2 / (_MIDDLE**2).sum(), (1 - _MIDDLE) / (1 - _MIDDLE).sum()


def _pixel_cues(triple: list[np.ndarray]) -> list[float]:
    """How much three consecutive crops differ, in detail and in outline, then the last one's colour."""
    rgb = np.array(triple, np.float32)
    fine = np.abs(np.diff(rgb, axis=0)).mean((0, 3))
    blurred = gaussian_filter(rgb, (0, 1.5, 1.5, 0))
    coarse = np.abs(np.diff(blurred, axis=0)).mean((0, 3))
    onward = np.abs(blurred[2] - blurred[0]).mean(2)  # small if the movement goes back and forth
    light = np.abs(np.diff((rgb.mean(3) * _MIDDLE).sum((1, 2)))).mean()
    changes = [(x * where).sum() for x in (fine, coarse, onward) for where in (_MIDDLE, _RIM)]
    return [*np.log1p([*changes, light]), *np.log1p(np.tensordot(_MIDDLE, rgb[2], 2))]


def _resample(values: np.ndarray, from_s: Floats, to_s: Floats) -> np.ndarray:
    place = np.interp(to_s, from_s, np.arange(len(from_s)))
    before, share = place.astype(int), (place % 1)[:, None]
    return values[before] * (1 - share) + values[np.minimum(before + 1, len(values) - 1)] * share


class Timer:
    """Scores each moment of a track: about 1 during the event, and -1 outside it."""

    def __init__(self, lessons: Sequence[dict[str, np.ndarray]], weights: Floats) -> None:
        motion, looks, inside = (
            np.concatenate([x[key] for x in lessons]) for key in ("motion", "looks", "inside")
        )
        self._motion_scale = np.sqrt((motion**2).mean(0)) + 0.02
        self._looks_scale = np.sqrt((looks.astype(float) ** 2).sum(1).mean()) / _LOOKS_WEIGHT + 1e-6
        shares = [
            weight / np.where(x["inside"], x["inside"].sum(), (~x["inside"]).sum())
            for x, weight in zip(lessons, weights, strict=True)
        ]
        inputs = self._inputs({"motion": motion, "looks": looks})
        self._score = fit_ridge(inputs, 2.0 * inside - 1, np.concatenate(shares), _PENALTY)

    def _inputs(self, described: dict[str, np.ndarray]) -> np.ndarray:
        motion = described["motion"] / self._motion_scale
        return np.hstack([np.clip(motion, -4, 4), described["looks"] / self._looks_scale])

    def __call__(self, described: dict[str, np.ndarray]) -> Floats:
        return np.clip(self._score(self._inputs(described)), -1, 1.5)
