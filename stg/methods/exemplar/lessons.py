"""What one labelled example teaches. A lesson depends on that example alone, so it is cached."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import safetensors.numpy

from stg.data.boxes import box_iou, rescale, sides
from stg.data.cache import feature_cache
from stg.data.digest import digest
from stg.data.types import Floats, Interval, Sample, Tube, TubeTruth
from stg.data.video import frame_times
from stg.methods.exemplar.extent import extent_lesson
from stg.methods.exemplar.features import Eyes
from stg.methods.exemplar.tracks import best_track, move_costs
from stg.methods.exemplar.when import describe_tracks
from stg.methods.exemplar.where import Spotter, patch_lesson
from stg.methods.fingerprint import module_digest

Lesson = dict[str, np.ndarray]
_LABELLED_FRAMES = 12
_CONTEXT_S = 20  # on each side of the event; the rest of a long video is not looked at
_ANCHOR = 3  # how strongly the label holds the example's own track


def target_tube(sample: Sample) -> Tube:
    """Without boxes, the whole frame is the target."""
    truth = cast(TubeTruth, sample.truth)
    return truth.tube or Tube.of(truth.interval, [[0, 0, *sample.query.clip.size_wh]] * 2)


def cached(
    learn: Callable[[], Lesson], eyes: Eyes, samples: Sequence[Sample], *rest: object
) -> Lesson:
    """`rest` is all else that the result depends on."""
    cache, labels = feature_cache(), [(x.query.clip, x.truth) for x in samples]
    key = digest(module_digest(learn.__module__), learn.__qualname__, eyes.key, labels, rest)
    if (stored := cache.get(key)) is not None:
        return safetensors.numpy.load(stored.tobytes())
    started_s = time.perf_counter() + cache.saved_s
    lesson = {name: np.ascontiguousarray(value) for name, value in learn().items()}
    seconds = time.perf_counter() + cache.saved_s - started_s
    cache.put(key, np.frombuffer(safetensors.numpy.save(lesson), np.uint8), seconds)
    return lesson


def _labelled(sample: Sample) -> tuple[Floats, Floats]:
    tube = target_tube(sample)
    times_s = np.unique(tube.times_s)
    times_s = times_s[
        np.unique(np.linspace(0, len(times_s) - 1, _LABELLED_FRAMES).round().astype(int))
    ]
    return times_s, tube.at(times_s)


def where_lesson(sample: Sample, eyes: Eyes) -> Lesson:
    def learn() -> Lesson:
        clip, (times_s, boxes) = sample.query.clip, _labelled(sample)
        lesson = patch_lesson(eyes.patches(clip, times_s), rescale(boxes, clip.size_wh, (1, 1)))
        return lesson | {"relative_wh": sides(boxes) / np.sqrt(np.prod(clip.size_wh))}

    return cached(learn, eyes, [sample])


def box_lesson(sample: Sample, eyes: Eyes) -> Lesson:
    def learn() -> Lesson:
        times_s, boxes = _labelled(sample)
        return extent_lesson(eyes, list(eyes.pictures(sample.query.clip, times_s)), boxes)

    return cached(learn, replace(eyes, long_side=0), [sample])  # crops come from the full frame


def when_lesson(sample: Sample, eyes: Eyes, fps: float, motion_fps: float) -> Lesson:
    """The target is followed beyond its event, to show what it does the rest of the time."""

    def learn() -> Lesson:
        clip, (start_s, end_s) = sample.query.clip, cast(TubeTruth, sample.truth).interval
        window = Interval(max(0, start_s - _CONTEXT_S), end_s + _CONTEXT_S)
        seen_s, times_s = (frame_times(clip, fps=rate, window=window) for rate in (fps, motion_fps))
        sightings = Spotter([where_lesson(sample, eyes)], np.ones(1)).look(
            eyes.patches(clip, seen_s)
        )
        labels = rescale(target_tube(sample).at(seen_s), clip.size_wh, (1, 1))
        near = (seen_s > start_s - 1 / fps) & (seen_s < end_s + 1 / fps)
        pull = _ANCHOR * box_iou(sightings.boxes_xyxy, labels[:, None]) * near[:, None]
        costs = move_costs(seen_s, sightings.boxes_xyxy, sightings.scores)
        track = best_track(costs, sightings.scores + pull)
        (described,) = describe_tracks(clip, seen_s, sightings, [track], times_s, eyes.decoder)
        inside = (times_s >= start_s - 0.5 / motion_fps) & (times_s <= end_s + 0.5 / motion_fps)
        inside[np.abs(times_s - (start_s + end_s) / 2).argmin()] = True
        return described | {"inside": inside}

    return cached(learn, eyes, [sample], fps, motion_fps)
