"""Per-sample tIoU, sIoU and vIoU under each tube protocol. docs/metrics.md defines them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stg.data.boxes import area, box_iou, confine, ratio
from stg.data.types import Floats, Interval, Prediction, Sample, Tube, TubeTruth

Scores = dict[str, Floats]
Scorer = Callable[[Sequence[Sample], Sequence[Prediction]], Scores]


def interval_iou(a_s: ArrayLike, b_s: ArrayLike) -> Floats:
    """Over leading axes of (start, end). Two equal instants score 1."""
    a, b = np.asarray(a_s, float), np.asarray(b_s, float)
    inner = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    outer = np.maximum(a[..., 1], b[..., 1]) - np.minimum(a[..., 0], b[..., 0])
    return np.where((a == b).all(-1), 1.0, ratio(np.maximum(inner, 0), outer))


def _truth(sample: Sample) -> TubeTruth:
    return cast(TubeTruth, sample.truth)


def _interval(prediction: Prediction) -> Interval:
    nowhere = Interval(-2, -1)
    return prediction.interval or (prediction.tube.span if prediction.tube else nowhere)


def temporal(samples: Sequence[Sample], predictions: Sequence[Prediction]) -> Scores:
    true_s = [_truth(sample).interval for sample in samples]
    return {"tiou": interval_iou(true_s, [_interval(x) for x in predictions])}


_BINS_PER_SAMPLE = 2**32


def second_bins(times_s: Floats) -> NDArray[np.int64]:
    """The nearest second; halves go up."""
    return (np.rint(times_s * 1000).astype(np.int64) + 500) // 1000


def _flatten(
    tubes: Sequence[Tube | None], sizes_wh: Floats
) -> tuple[NDArray[np.int64], Floats, Floats]:
    """All tubes' rows: a key for sample and second, the time, and the box in a unit frame."""
    rows = [tube or Tube.of([], []) for tube in tubes]
    owners = np.repeat(np.arange(len(rows)), [len(tube) for tube in rows])
    times_s = np.concatenate([tube.times_s for tube in rows])
    boxes = np.concatenate([tube.boxes_xyxy for tube in rows]) / np.tile(sizes_wh[owners], 2)
    keys = owners * _BINS_PER_SAMPLE + _BINS_PER_SAMPLE // 2 + second_bins(times_s)
    return keys, times_s, confine(boxes, (1, 1))


def binned(
    samples: Sequence[Sample],
    predictions: Sequence[Prediction],
    nearest: bool = False,
    official: bool = False,
) -> Scores:
    """Tubes as sets of seconds with one box each: the first listed or, for a prediction with
    `nearest`, the one closest in time to the true box."""
    is_svg = samples[0].query.task == "svg"
    truths = [_truth(sample).tube for sample in samples]
    if official and is_svg:  # the official scorer puts the k-th true box at k seconds
        truths = [tube and Tube.of(range(len(tube)), tube.boxes_xyxy) for tube in truths]
    sizes_wh = np.array([sample.query.clip.size_wh for sample in samples], float)

    true_keys, true_s, true_boxes = _flatten(truths, sizes_wh)
    true_keys, first = np.unique(true_keys, return_index=True)
    true_s, true_boxes = true_s[first], true_boxes[first]
    keys, times_s, boxes = _flatten([x.tube for x in predictions], sizes_wh)
    if nearest and len(true_keys):
        match = np.minimum(np.searchsorted(true_keys, keys), len(true_keys) - 1)
        gaps_s = np.where(true_keys[match] == keys, np.abs(times_s - true_s[match]), 0)
        order = np.argsort(gaps_s.round(6), kind="stable")
        keys, boxes = keys[order], boxes[order]
    keys, first = np.unique(keys, return_index=True)
    boxes = boxes[first]

    def total(keys: NDArray[np.int64], values: Floats | None = None) -> Floats:
        return np.bincount(keys // _BINS_PER_SAMPLE, values, len(samples)).astype(float)

    true_seen, seen = area(true_boxes) > 0, area(boxes) > 0
    true_keys, keys = true_keys[true_seen], keys[seen]
    shared, true_at, at = np.intersect1d(true_keys, keys, assume_unique=True, return_indices=True)
    ious = box_iou(true_boxes[true_seen][true_at], boxes[seen][at], 2.0**-52 if official else 0)
    iou_sum, both = total(shared, ious), total(shared)
    either = total(true_keys) + total(keys) - both
    viou, shared_iou = ratio(iou_sum, either, np.nan), ratio(iou_sum, both)
    if is_svg:
        return {"siou": viou, "siou_shared": shared_iou}
    return {"tiou": ratio(both, either, np.nan), "siou": shared_iou, "viou": viou}


def _each(
    score: Callable[[Sample, TubeTruth, Tube, Tube, Interval], tuple[float, float, float]],
) -> Scorer:
    """A scorer from one that gives a single sample's tIoU, sIoU and vIoU."""

    def scorer(samples: Sequence[Sample], predictions: Sequence[Prediction]) -> Scores:
        rows = np.zeros((len(samples), 3))
        rows[:, 0] = temporal(samples, predictions)["tiou"]
        for row, sample, prediction in zip(rows, samples, predictions, strict=True):
            if (truth := _truth(sample)).tube and prediction.tube:
                interval = sample.query.window or _interval(prediction)
                row[:] = score(sample, truth, truth.tube, prediction.tube, interval)
        scores = dict(zip(("tiou", "siou", "viou"), rows.T, strict=True))
        return {k: x for k, x in scores.items() if k == "siou" or samples[0].query.task != "svg"}

    return scorer


@_each
def interpolated(
    sample: Sample, truth: TubeTruth, true_tube: Tube, tube: Tube, interval: Interval
) -> tuple[float, float, float]:
    """The prediction is interpolated at the times of the true boxes."""
    tiou = float(interval_iou(truth.interval, interval))
    ious = box_iou(true_tube.boxes_xyxy, tube.at(true_tube.times_s))
    start_s, end_s = max(interval[0], truth.interval[0]), min(interval[1], truth.interval[1])
    overlap = ious[(true_tube.times_s >= start_s - 1e-6) & (true_tube.times_s <= end_s + 1e-6)]
    if not len(overlap):  # it lies between two true boxes
        middle_s = [(start_s + end_s) / 2]
        overlap = box_iou(true_tube.at(middle_s), tube.at(middle_s))
    return tiou, ious.mean(), tiou * overlap.mean()


@_each
def per_frame(
    sample: Sample, truth: TubeTruth, true_tube: Tube, tube: Tube, interval: Interval
) -> tuple[float, float, float]:
    """Box IoU summed over the frames in both half-open intervals, over the frames in either."""
    fps = sample.query.clip.fps
    true_frames, frames = (
        range(*(round(x * fps) for x in span)) for span in (truth.interval, interval)
    )
    labelled = np.rint(true_tube.times_s * fps)
    ious = box_iou(true_tube.boxes_xyxy, tube.at(true_tube.times_s))
    inside = (labelled >= frames.start) & (labelled < frames.stop)
    both = range(max(frames.start, true_frames.start), min(frames.stop, true_frames.stop))
    either = len(frames) + len(true_frames) - len(both)
    viou = float(ratio(ious[inside].sum(), either))
    return float(interval_iou(truth.interval, interval)), ious.mean(), viou


@dataclass(frozen=True)
class TubeProtocol:
    boxes: Scorer
    strict: bool = False  # a hit is above the threshold, not at it
    official: bool = False  # ties fall to rounding error, and unanswered tvg queries are left out


PROTOCOLS = {
    "anyground": TubeProtocol(partial(binned, nearest=True)),
    "anyground-official": TubeProtocol(partial(binned, official=True), official=True),
    "clips": TubeProtocol(interpolated),
    "vidstg": TubeProtocol(per_frame, strict=True),
    "hcstvg": TubeProtocol(per_frame, strict=True),
    "charades-sta": TubeProtocol(interpolated),
    "vue-stg": TubeProtocol(binned),
}
