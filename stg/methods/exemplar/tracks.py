"""Links each frame's candidate boxes into coherent tracks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stg.data.boxes import area, centres
from stg.data.types import Floats

# Moving by its own size in a second costs a track this much score, up to a limit, so that a cut
# or a fast move is survived.
_COST_PER_SIZE, _MOST_COST = 0.12, 1.0
# Candidates with this share of a frame's best score are strong. Following them may cost at most
# the second share of it, or a quick target would lose to a patch of background that stands still.
_STRONG_SHARE, _AFFORDABLE_SHARE = 0.7, 0.25


def move_costs(times_s: Floats, boxes_xyxy: Floats, scores: Floats) -> Floats:
    """(frames - 1, to, from): what it costs to go from each candidate to each of the next frame."""
    middles, sizes = centres(boxes_xyxy), np.sqrt(area(boxes_xyxy)) + 1e-6
    moves = np.linalg.norm(middles[1:, :, None] - middles[:-1, None], axis=-1)
    moves /= np.maximum(sizes[1:, :, None], sizes[:-1, None])
    moves += np.abs(np.log(sizes[1:, :, None] / sizes[:-1, None]))
    gaps_s = np.diff(times_s)[:, None, None]
    costs = np.minimum(
        _COST_PER_SIZE * moves / gaps_s**2, _MOST_COST / np.maximum(1, 4 * gaps_s**2)
    )
    best = scores.max(1)
    strong = scores >= np.minimum(best, _STRONG_SHARE * best)[:, None]
    needed = np.where(strong[1:, :, None] & strong[:-1, None], costs, np.inf).min((1, 2))
    affordable = _AFFORDABLE_SHARE * max(np.median(best), 1e-3)
    return costs * (affordable / np.maximum(needed, affordable))[:, None, None]


def best_track(costs: Floats, scores: Floats) -> NDArray[np.intp]:
    """(frames,) the candidates with the best total score less the cost of moving (Viterbi)."""
    totals, origins = scores[0], []
    for cost, score in zip(costs, scores[1:], strict=True):
        options = totals - cost
        origins.append(options.argmax(1))
        totals = options.max(1) + score
    path = [totals.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])


def distinct_tracks(
    times_s: Floats, boxes_xyxy: Floats, scores: Floats, count: int
) -> Iterator[NDArray[np.intp]]:
    costs, scores = move_costs(times_s, boxes_xyxy, scores), scores.copy()
    for _ in range(count):
        yield (track := best_track(costs, scores))
        scores[np.arange(len(track)), track] = -1
