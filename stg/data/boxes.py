"""Arithmetic on xyxy boxes, over any leading axes."""

import numpy as np
from numpy.typing import ArrayLike

from stg.data.types import Floats


def area(boxes_xyxy: Floats) -> Floats:
    return np.maximum(boxes_xyxy[..., 2:] - boxes_xyxy[..., :2], 0).prod(-1)


def box_iou(a_xyxy: ArrayLike, b_xyxy: ArrayLike, union_padding: float = 0.0) -> Floats:
    a, b = np.asarray(a_xyxy, float), np.asarray(b_xyxy, float)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = np.maximum(sides, 0).prod(-1)
    return ratio(shared, area(a) + area(b) - shared + union_padding)


def ratio(part: ArrayLike, whole: ArrayLike, undefined: float = 0.0) -> Floats:
    part, whole = np.broadcast_arrays(np.asarray(part, float), whole)
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole > 0)


def rescale(boxes_xyxy: ArrayLike, from_wh: ArrayLike, to_wh: ArrayLike) -> Floats:
    return np.asarray(boxes_xyxy, float) / np.tile(from_wh, 2) * np.tile(to_wh, 2)


def confine(boxes_xyxy: Floats, size_wh: ArrayLike) -> Floats:
    """The boxes clipped to the frame, with swapped corners put in order."""
    corners = np.clip(boxes_xyxy, 0, np.tile(size_wh, 2))
    first, second = corners[..., :2], corners[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)


def centres(boxes_xyxy: Floats) -> Floats:
    return (boxes_xyxy[..., :2] + boxes_xyxy[..., 2:]) / 2


def sides(boxes_xyxy: Floats) -> Floats:
    return boxes_xyxy[..., 2:] - boxes_xyxy[..., :2]


def around(centres_xy: Floats, sides_wh: Floats) -> Floats:
    return np.concatenate([centres_xy - sides_wh / 2, centres_xy + sides_wh / 2], -1)
