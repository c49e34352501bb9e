"""Box extents: two regressions, coarse then fine, from a crop's features to the box within it."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from PIL import Image

from stg.data.boxes import area, around, centres, sides
from stg.data.decode import Picture
from stg.data.types import Floats
from stg.methods.exemplar.features import Eyes, crop, widen
from stg.methods.exemplar.ridge import fit_ridge

# Each stage's crop as a multiple of the box's longer side, the error it learns to undo, and how
# many crops each example gives it.
_STAGES = ((2.0, 0.2, 96), (1.5, 0.09, 128))
# (stage, views averaged). A view is one of the eight flips and quarter turns.
_PASSES = ((0, (0,)), (1, (3,)), (1, (0, 7)))
_PENALTY, _FRAMES_PER_CHUNK = 1e-4, 16


def _view(picture: Picture, view: int) -> Picture:
    flipped = picture[:: -1 if view & 2 else 1, :: -1 if view & 1 else 1]
    return flipped.swapaxes(0, 1) if view & 4 else flipped


def _view_boxes(unit_boxes: Floats, view: int, undo: bool = False) -> Floats:
    def turned(boxes: Floats) -> Floats:
        return boxes[..., [1, 0, 3, 2]] if view & 4 else boxes

    boxes = turned(unit_boxes) if undo else unit_boxes
    boxes = np.where([view & 1, view & 2] * 2, 1 - boxes[..., [2, 3, 0, 1]], boxes)
    return boxes if undo else turned(boxes)


def _region(box_xyxy: Floats, context: float) -> Floats:
    side = np.maximum(sides(box_xyxy).max(-1, keepdims=True), 4) * context
    return around(centres(box_xyxy), side)


def extent_lesson(
    eyes: Eyes, pictures: Sequence[Image.Image], boxes_xyxy: Floats
) -> dict[str, np.ndarray]:
    """Shifted, rescaled and turned crops of one example, with the true box in each."""
    rng, lesson = np.random.default_rng(0), {}
    for stage, (context, error, count) in enumerate(_STAGES):
        crops, targets = [], []
        for number in range(count):
            index, view = number % len(pictures), int(rng.integers(8))
            box = boxes_xyxy[index]
            middle = centres(box) + rng.normal(0, error, 2) * np.sqrt(area(box))
            region = _region(around(middle, sides(box) * np.exp(rng.normal(0, error))), context)
            crops.append(_view(crop(pictures[index], region, eyes.crop_px), view))
            targets.append(_view_boxes((box - np.tile(region[:2], 2)) / sides(region)[0], view))
        lesson[f"crops{stage}"] = eyes.crop_features(crops).astype(np.float16)
        lesson[f"boxes{stage}"] = np.array(targets)
    return lesson


class Fitter:
    def __init__(
        self, eyes: Eyes, lessons: Sequence[dict[str, np.ndarray]], weights: Floats
    ) -> None:
        self._eyes = eyes
        self._stages = [
            fit_ridge(
                widen(np.concatenate([x[f"crops{stage}"] for x in lessons])),
                np.concatenate([x[f"boxes{stage}"] for x in lessons]),
                np.repeat(weights, count),
                _PENALTY,
            )
            for stage, (*_, count) in enumerate(_STAGES)
        ]

    def __call__(self, pictures: Iterable[Image.Image], boxes_xyxy: Floats) -> Floats:
        stream, chunks = iter(pictures), []
        for start in range(0, len(boxes_xyxy), _FRAMES_PER_CHUNK):
            chunk, boxes = (
                list(islice(stream, _FRAMES_PER_CHUNK)),
                boxes_xyxy[start : start + _FRAMES_PER_CHUNK],
            )
            for stage, views in _PASSES:
                regions = _region(boxes, _STAGES[stage][0])
                crops = [
                    crop(x, region, self._eyes.crop_px)
                    for x, region in zip(chunk, regions, strict=True)
                ]
                features = self._eyes.crop_features(
                    [_view(x, view) for view in views for x in crops]
                )
                guesses = np.split(self._stages[stage](features), len(views))
                within = np.mean(
                    [_view_boxes(x, v, undo=True) for x, v in zip(guesses, views, strict=True)], 0
                )
                boxes = (
                    np.tile(regions[:, :2], 2) + np.clip(within, -0.2, 1.2) * sides(regions)[:, :1]
                )
            chunks.append(boxes)
        return np.concatenate(chunks)
