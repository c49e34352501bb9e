"""`prior`: the blind baseline. It gives the fixed answer that does best on the training labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, cast

import numpy as np
from pydantic import Field

from stg.data.actions import asked_rank
from stg.data.boxes import area, box_iou, rescale
from stg.data.errors import SetupError
from stg.data.types import (
    ENTITIES,
    ActionTruth,
    EntityTruth,
    Floats,
    Interval,
    Prediction,
    Query,
    Sample,
    Task,
    Tube,
    TubeTruth,
)
from stg.methods.base import Method, Predictor
from stg.metrics.tubes import interval_iou

_MOST_CANDIDATES, _MOST_LABELS = 200, 500
# Grids of the search: Charades frames fit in 480 pixels, and Ego4D's in 2560.
_SMALL_GRID_PX, _LARGE_GRID_PX = 30, 160


class Prior(Method):
    blind = True

    iou: float = Field(
        default=0.25, gt=0, le=1
    )  # the threshold that Know-Show's boxes are fitted for

    def fit(self, train: Sequence[Sample]) -> Predictor:
        if not train:
            raise SetupError('prior needs labels of other videos. Mark some as "split": "train".')

        @cache
        def for_domain(domain: str, task: Task) -> Callable[[Query], Prediction]:
            samples = [sample for sample in train if sample.query.domain == domain] or train
            if task in ENTITIES:
                fixed = _fit_entities([cast(EntityTruth, x.truth) for x in samples], task, self.iou)
                return lambda _: fixed
            return _fit_actions(samples) if task == "tgr" else _fit_tube(samples, task)

        return Predictor(lambda query, _: for_domain(query.domain, query.task)(query))


def _thinned(rows: Any, most: int) -> Any:
    return rows[:: -(-len(rows) // most)]


def _fit_tube(samples: Sequence[Sample], task: Task) -> Callable[[Query], Prediction]:
    """In seconds, not in shares of the video, so that no video is needed."""
    truths = [(x.query.clip, cast(TubeTruth, x.truth)) for x in _thinned(samples, _MOST_LABELS)]
    spans_s = np.array([truth.interval for _, truth in truths])
    ends_s = np.quantile(spans_s, np.linspace(0, 1, 21))
    candidates = np.stack([ends_s[index] for index in np.triu_indices(len(ends_s), 1)], 1)
    interval = Interval(
        *candidates[interval_iou(candidates[:, None], spans_s).mean(1).argmax()].tolist()
    )
    if task == "tvg":
        return lambda _: Prediction(interval)
    boxes = np.array(
        [rescale(x.tube.boxes_xyxy.mean(0), clip.size_wh, (1, 1)) for clip, x in truths if x.tube]
    )
    if not len(boxes):
        raise SetupError("prior needs training samples with boxes.")
    candidates = np.vstack([_thinned(boxes, _MOST_CANDIDATES), boxes.mean(0)])
    box = candidates[box_iou(candidates[:, None], boxes).mean(1).argmax()]

    def predict(query: Query) -> Prediction:
        start_s, end_s = span = query.window or interval
        times_s = np.concatenate([[start_s], np.arange(np.floor(start_s) + 1, end_s)])
        pixels = rescale(box, (1, 1), query.clip.size_wh)
        return Prediction(span, Tube(times_s, np.tile(pixels, (len(times_s), 1))))

    return predict


def _fit_entities(truths: Sequence[EntityTruth], task: Task, iou: float) -> Prediction:
    """The time and each box are chosen separately, each for its own hit rate."""
    last_s = min(600, max((w.end_s for truth in truths for w in truth.windows), default=0))
    times_s = np.arange(0, last_s + 1, 1.0 if task == "hocogr" else 0.5)
    hits = [sum((w.start_s <= times_s) & (times_s <= w.end_s) for w in x.windows) for x in truths]
    time_s = times_s[np.sum([np.greater(x, 0) for x in hits if np.ndim(x)], 0).argmax()]
    entities = {}
    for name in ENTITIES[task]:
        if labelled := [truth for truth in truths if name in truth.boxes_xyxy]:
            large = (
                np.median([truth.boxes_xyxy[name].max() for truth in labelled])
                > 16 * _SMALL_GRID_PX
            )
            step_px = _LARGE_GRID_PX if large else _SMALL_GRID_PX
            counts = sum(
                np.unpackbits(_box_hits(x, name, step_px, iou)).astype(int) for x in labelled
            )
            entities[name] = tuple(_grid(step_px)[1][np.argmax(counts)].tolist())
    return Prediction(time_s=float(time_s), entities_xyxy=entities)


@cache
def _grid(step_px: int) -> tuple[Floats, Floats]:
    """All spans between 17 grid lines, and all boxes made of two spans."""
    spans = np.stack(np.triu_indices(17, 1), 1) * float(step_px)
    x, y = np.indices((len(spans),) * 2).reshape(2, -1)
    return spans, np.stack([spans[x, 0], spans[y, 0], spans[x, 1], spans[y, 1]], 1)


@lru_cache(maxsize=4096)
def _box_hits(truth: EntityTruth, name: str, step_px: int, iou: float) -> Any:
    """Packed bits: which candidates reach the threshold on any gold box. Folds share the result."""
    spans, gold = _grid(step_px)[0].astype(np.float32), truth.boxes_xyxy[name].astype(np.float32)
    low, high = spans.T
    wide, tall = (
        np.maximum(np.minimum(high, gold[:, [axis + 2]]) - np.maximum(low, gold[:, [axis]]), 0)
        for axis in (0, 1)
    )
    # shared / (a + b - shared) >= iou, rearranged so that each gold box needs one outer product.
    margins = (wide * (1 + 1 / iou))[:, :, None] * tall[:, None] - area(gold)[:, None, None]
    return np.packbits(margins.max(0) >= np.outer(high - low, high - low))


def _fit_actions(samples: Sequence[Sample]) -> Callable[[Query], Prediction]:
    """The k-th option when asked for the k-th action, at the median time of such questions."""
    times_s = defaultdict(list)
    for sample in samples:
        if (time_s := cast(ActionTruth, sample.truth).time_s) is not None:
            times_s[asked_rank(sample.query.text)].append(time_s)
    overall = [time_s for values in times_s.values() for time_s in values]

    def predict(query: Query) -> Prediction:
        asked, options = asked_rank(query.text), query.options
        action = options[min(asked[0], len(options) - 1)] if options else None
        return Prediction(time_s=float(np.median(times_s.get(asked, overall))), action=action)

    return predict
