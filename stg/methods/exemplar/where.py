"""Where the target may be: a per-patch scorer, and the boxes that stand out on its map."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from stg.data.boxes import area, around, confine, rescale
from stg.data.types import Floats
from stg.methods.exemplar.features import widen
from stg.methods.exemplar.ridge import fit_ridge
from stg.models.embedders import Vectors

CANDIDATES = 5
_BACKGROUND_PATCHES = 2500  # of one example
_TARGET_SHARE, _PENALTY = 0.25, 1e-3
_SCALES, _ASPECTS = 2.0 ** np.arange(-1.5, 1.6, 0.3), (0.6, 1, 1 / 0.6)
_SURROUND, _SIZE_DOUBT, _MOST_OVERLAP = 1.5, 0.03, 0.45


def patch_lesson(grids: Iterable[Vectors], unit_boxes: Floats) -> dict[str, np.ndarray]:
    """Patches of one example, with the share of each that the box covers.

    Background and look-alikes are both negatives. Those that most resemble the target are all
    kept, and the rest are sampled.
    """
    stacked = np.stack(list(grids))
    _, rows, columns, size = stacked.shape
    boxes = rescale(unit_boxes, (1, 1), (columns, rows))
    wide, tall = (
        np.clip(
            np.minimum(boxes[:, [axis + 2]], cells + 1) - np.maximum(boxes[:, [axis]], cells), 0, 1
        )
        for axis, cells in enumerate((np.arange(columns), np.arange(rows)))
    )
    cover = tall[:, :, None] * wide[:, None]
    cover = (cover / np.maximum(cover.max((1, 2), keepdims=True), 1e-9)).ravel()
    patches, outside = stacked.reshape(-1, size), np.flatnonzero(cover == 0)
    outside = outside[np.argsort(-patches[outside] @ (cover @ patches).astype(np.float32))]
    hard, easy = np.split(outside, [_BACKGROUND_PATCHES // 3])
    inside = np.flatnonzero(cover)
    kept = [x[:: 1 + len(x) // _BACKGROUND_PATCHES] for x in (inside, hard, easy)]
    kept_all = np.concatenate(kept)
    return {"patches": patches[kept_all].astype(np.float16), "cover": cover[kept_all]}


@dataclass(frozen=True)
class Sightings:
    """Each frame's best boxes, in a unit frame."""

    boxes_xyxy: Floats  # (frames, candidates, 4)
    scores: Floats  # (frames, candidates): about 1 on the target and 0 elsewhere
    masses: Floats  # (frames, candidates): how much of the frame around the box is target
    looks: Vectors  # (frames, candidates, size): the mean feature of the target's patches


class Spotter:
    def __init__(self, lessons: Sequence[dict[str, np.ndarray]], weights: Floats) -> None:
        shares = []
        for lesson, weight in zip(lessons, weights, strict=True):
            inside = lesson["cover"] > 0
            share = np.where(
                inside, _TARGET_SHARE / max(1, inside.sum()), 1 / max(1, (~inside).sum())
            )
            shares.append(weight * share)
        patches, cover = (np.concatenate([x[key] for x in lessons]) for key in ("patches", "cover"))
        self._score = fit_ridge(widen(patches), cover, np.concatenate(shares), _PENALTY)
        # Sizes are learnt as shares of the frame's side, which carry over to other resolutions.
        logs = [np.log(np.maximum(x["relative_wh"], 1e-3)).mean(0) for x in lessons]
        self._relative_wh = np.exp(np.average(logs, 0, weights))

    def look(self, grids: Iterable[Vectors]) -> Sightings:
        return Sightings(*map(np.stack, zip(*map(self._look, grids), strict=True)))

    def _look(self, grid: Vectors) -> tuple[Floats, Floats, Floats, Vectors]:
        rows, columns, _ = grid.shape
        heat = np.clip(self._score(grid), 0, 1).astype(np.float32)
        usual_wh = self._relative_wh * np.sqrt(rows * columns)
        boxes, doubt, inner, outer = _box_filters(rows, columns, *usual_wh.tolist())
        # A box scores by how far it stands out from its surround, whatever its size.
        inside, both = ((tall @ heat @ wide).ravel() for tall, wide in (inner, outer))
        scores = inside - (both * _SURROUND**2 - inside) / (_SURROUND**2 - 1)
        ranked = (scores - doubt).reshape(len(inner[0]), -1)  # (sizes, places)
        best = ranked.argmax(0) * ranked.shape[1] + np.arange(ranked.shape[1])
        chosen = best[_apart(boxes[best], ranked.ravel()[best])]
        size_index, y, x = np.unravel_index(chosen, (len(inner[0]), 2 * rows, 2 * columns))
        focus = (
            inner[0][size_index, y][:, :, None]
            * inner[1][size_index, :, x][:, None]
            * (heat + 1e-3)
        )
        looks = (
            focus.reshape(CANDIDATES, -1)
            @ grid.reshape(rows * columns, -1)
            / focus.sum((1, 2))[:, None]
        )
        unit_boxes = rescale(boxes[chosen], (columns, rows), (1, 1))
        return confine(unit_boxes, (1, 1)), scores[chosen], both[chosen] * area(unit_boxes), looks


def _apart(boxes_xyxy: Floats, merits: Floats) -> list[int]:
    """The best boxes that do not mostly cover one another."""
    x0, y0, x1, y1 = np.ascontiguousarray(boxes_xyxy.T)
    areas, chosen = (x1 - x0) * (y1 - y0), []
    for _ in range(CANDIDATES):
        chosen.append(i := int(merits.argmax()))
        wide = np.maximum(np.minimum(x1, x1[i]) - np.maximum(x0, x0[i]), 0)
        shared = wide * (np.minimum(y1, y1[i]) - np.maximum(y0, y0[i]))
        merits = merits - 100 * (shared >= _MOST_OVERLAP * np.minimum(areas, areas[i]))
    return chosen


@lru_cache(maxsize=4)
def _box_filters(rows: int, columns: int, usual_w: float, usual_h: float) -> tuple:
    """Boxes of many sizes at every half patch, and the separable filters that average over them."""
    scales, aspects = (x.ravel() for x in np.meshgrid(_SCALES, _ASPECTS))
    sizes_wh = np.stack([usual_w * scales * aspects**0.5, usual_h * scales / aspects**0.5], 1)
    sizes_wh = np.clip(sizes_wh, 1, (columns, rows))
    ys, xs = np.arange(2 * rows) / 2 + 0.25, np.arange(2 * columns) / 2 + 0.25

    def filters(factor: float) -> tuple[Vectors, Vectors]:
        wide, tall = (
            np.clip(
                np.minimum(at[:, None] + side / 2, cells + 1)
                - np.maximum(at[:, None] - side / 2, cells),
                0,
                1,
            )
            / side
            for at, cells, side in (
                (xs, np.arange(columns), factor * sizes_wh[:, :1, None]),
                (ys, np.arange(rows), factor * sizes_wh[:, 1:, None]),
            )
        )
        return tall.astype(np.float32), wide.astype(np.float32).swapaxes(1, 2)

    middles, extents = np.broadcast_arrays(
        np.stack(np.meshgrid(xs, ys), -1), sizes_wh[:, None, None]
    )
    boxes = around(middles, extents).reshape(-1, 4)
    doubt = _SIZE_DOUBT * (np.log2(sizes_wh / (usual_w, usual_h)) ** 2).sum(1)
    return boxes, doubt.astype(np.float32).repeat(len(ys) * len(xs)), filters(1), filters(_SURROUND)
