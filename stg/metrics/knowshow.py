"""Know-Show's per-sample measurements (arXiv:2512.05513, equations 2 and 3)."""

from typing import cast

import numpy as np

from stg.data.actions import named_options, normalise
from stg.data.boxes import box_iou
from stg.data.types import ENTITIES, ActionTruth, EntityTruth, Prediction, Sample


def _time_s(prediction: Prediction) -> float:
    if prediction.time_s is not None:
        return prediction.time_s
    return sum(prediction.interval) / 2 if prediction.interval else np.nan


def measure_entities(sample: Sample, prediction: Prediction) -> dict[str, float]:
    """An entity's IoU is the best over its gold boxes, and undefined where it is not annotated."""
    truth, time_s = cast(EntityTruth, sample.truth), _time_s(prediction)
    row = {"in_window": float(any(start <= time_s <= end for start, end in truth.windows))}
    for name in ENTITIES[sample.query.task]:
        gold, box = truth.boxes_xyxy.get(name), prediction.entities_xyxy.get(name)
        if gold is None:  # hands and objects may be absent; elsewhere no answer can be right
            row[f"iou_{name}"] = np.nan if sample.query.task == "hocogr" else 0.0
        else:
            row[f"iou_{name}"] = 0.0 if box is None else float(box_iou(gold, box).max())
    return row


def measure_action(sample: Sample, prediction: Prediction) -> dict[str, float]:
    truth, said = cast(ActionTruth, sample.truth), prediction.action or ""
    exact = bool(normalise(said)) and normalise(said) == normalise(truth.action)
    named = named_options(said, sample.query.options)
    error_s = np.nan if truth.time_s is None else abs(_time_s(prediction) - truth.time_s)
    return {
        "action_right": float(exact or (len(named) == 1 and named[0] in truth.right_options)),
        "action_exact": float(exact),
        "time_error_s": error_s,
    }
