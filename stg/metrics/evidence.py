"""Whether the video tokens that GRAM chose show the right time and place."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stg.data.boxes import box_iou
from stg.data.types import EntityTruth, Floats, Sample, TubeTruth


def evidence_shares(sample: Sample, trace: Mapping[str, Any]) -> dict[str, float] | None:
    """The share of chosen tokens inside the true window, and of those that also touch a true box.

    Chance is the same share among all the video's tokens. None if nothing was inserted.
    """
    steps = trace["steps"]
    ours = np.array([flag for step in steps for flag in step["in_query_video"]], bool)
    if not len(ours) or not isinstance(sample.truth, TubeTruth | EntityTruth):
        return None
    times_s = np.concatenate([step["times_s"] for step in steps])
    regions = np.concatenate([step["regions_xyxy"] for step in steps])
    in_window, in_box = _hits(sample.truth, times_s, regions) & ours

    grid_s, cell_wh = trace["grid"]["times_s"], np.array(trace["grid"]["cell_wh"])
    corners = np.indices(np.rint(sample.query.clip.size_wh / cell_wh).astype(int)).reshape(2, -1).T
    cells = np.hstack([corners * cell_wh, (corners + 1) * cell_wh])
    chance = _hits(sample.truth, np.repeat(grid_s, len(cells)), np.tile(cells, (len(grid_s), 1)))
    return {
        "in_window": in_window.mean(),
        "in_window_and_box": in_box.mean(),
        "chance_in_window": chance[0].mean(),
        "chance_in_window_and_box": chance[1].mean(),
    }


def _hits(truth: TubeTruth | EntityTruth, times_s: Floats, regions_xyxy: Floats) -> Any:
    if isinstance(truth, TubeTruth):
        windows = np.array([truth.interval])
        boxes = truth.tube.at(times_s)[:, None] if truth.tube else np.zeros((1, 0, 4))
    else:
        windows = np.array(truth.windows).reshape(-1, 2)
        boxes = np.concatenate([np.zeros((0, 4)), *truth.boxes_xyxy.values()])[None]
    in_window = ((windows[:, 0] <= times_s[:, None]) & (times_s[:, None] <= windows[:, 1])).any(1)
    return np.stack([in_window, in_window & (box_iou(regions_xyxy[:, None], boxes) > 0).any(1)])
