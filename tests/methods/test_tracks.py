import numpy as np

from stg.data.boxes import around
from stg.methods.exemplar.tracks import distinct_tracks

TIMES_S = np.arange(20) / 2


def best(first_xs, second_xs, scores):
    xs = np.stack(np.broadcast_arrays(first_xs, second_xs), 1)
    middles = np.stack([xs, np.broadcast_to([0.2, 0.8], xs.shape)], -1)
    boxes = around(middles, np.full_like(middles, 0.05))
    return next(distinct_tracks(TIMES_S, boxes, np.array(scores), 1)).tolist()


def test_a_quick_target_does_not_lose_to_still_background():
    running = 0.5 + 0.4 * np.sin(TIMES_S)
    assert best(running, 0.1, [[0.22, 0.08]] * 20) == [0] * 20


def test_a_track_does_not_hop_between_look_alikes():
    assert best(np.full(20, 0.5), 0.1, [[0.6, 0.5], [0.5, 0.55]] * 10) == [0] * 20
