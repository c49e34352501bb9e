"""From a score for each frame to an interval."""

import numpy as np

from stg.data.types import Floats, Interval


def best_run(gains: Floats) -> tuple[slice, float]:
    """The consecutive frames with the largest total gain, and that total."""
    totals = np.concatenate([[0], np.cumsum(gains)])
    stop = int(np.argmax(totals[1:] - np.minimum.accumulate(totals[:-1]))) + 1
    start = int(np.argmin(totals[:stop]))
    return slice(start, stop), float(totals[stop] - totals[start])


def run_interval(times_s: Floats, run: slice, duration_s: float) -> Interval:
    """Its ends lie halfway to the frames on either side."""
    edges_s = np.concatenate([[0], (times_s[1:] + times_s[:-1]) / 2, [duration_s]])
    return Interval(round(float(edges_s[run.start]), 3), round(float(edges_s[run.stop]), 3))
