"""When it happens: how a track moves and looks inside the examples' events, against outside."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d, median_filter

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
    cues = np.concatenate(
        [_pixel_cues(x) for x in _triples(clip, times_s, size_wh, decoder, regions)]
    )
    described = []
    for index, track in enumerate(tracks):
        changes, colours = np.split(cues[:, index], [_CHANGES], 1)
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


_BLUR = gaussian_filter1d(np.eye(_CROP_PX, dtype=np.float32), 1.5, axis=0)


def _triples(
    clip: Clip, times_s: Floats, size_wh: tuple[int, int], decoder: Decoder, regions: Floats
) -> Iterator[np.ndarray]:
    """Chunks (times, tracks, 3, side, side, colours): each region, now and twice before."""
    chunk, recent = [], list[Image.Image]()
    for t, picture in enumerate(map(Image.fromarray, read_frames(clip, times_s, size_wh, decoder))):
        recent = [*(recent or [picture] * 2)[-2:], picture]
        chunk.append(
            [[crop(x, region, _CROP_PX) for x in recent] for region in regions[:, t].tolist()]
        )
        if len(chunk) == 256 or t == len(times_s) - 1:
            yield np.array(chunk)
            chunk = []


def _pixel_cues(triples: np.ndarray) -> np.ndarray:
    """How much three crops differ, in detail and in outline, then the last one's colour."""
    rgb = np.moveaxis(triples, -1, -3).astype(
        np.float32, order="C"
    )  # (..., 3, colours, side, side)
    blurred = _BLUR @ rgb @ _BLUR.T
    fine, coarse = (np.abs(np.diff(x, axis=2)).mean((2, 3)) for x in (rgb, blurred))
    # Small if the movement goes back and forth.
    onward = np.abs(blurred[:, :, 2] - blurred[:, :, 0]).mean(2)
    middle = np.tensordot(rgb, _MIDDLE.astype(np.float32))
    changes = [np.tensordot(x, where) for x in (fine, coarse, onward) for where in (_MIDDLE, _RIM)]
    light = np.abs(np.diff(middle.mean(3))).mean(2)
    return np.log1p(np.dstack([*changes, light, middle[:, :, 2]]))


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
