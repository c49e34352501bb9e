"""The method: learn from the retrieved examples, follow each look-alike, and time the event."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from threadpoolctl import ThreadpoolController

from stg.data.boxes import confine, rescale
from stg.data.errors import InputError
from stg.data.types import TUBE_TASKS, Floats, Interval, Prediction, Query, Sample, Tube, TubeTruth
from stg.data.video import frame_times
from stg.methods.base import Answer, Predictor
from stg.methods.exemplar.extent import Fitter
from stg.methods.exemplar.features import Eyes
from stg.methods.exemplar.lessons import Lesson, box_lesson, cached, when_lesson, where_lesson
from stg.methods.exemplar.tracks import distinct_tracks
from stg.methods.exemplar.when import Timer, describe_tracks
from stg.methods.exemplar.where import Sightings, Spotter
from stg.methods.retrieval import Retriever, Retrieving
from stg.methods.spans import best_run, run_interval
from stg.models.embedders import BACKBONE, embed_texts
from stg.models.hub import revision_of

_TRACKS = 3
_TEXT_SOFTNESS = 0.04  # an example this much less similar than the best counts 1/e as much
_LEAST_WEIGHT = 0.02
_LEAST_OUTSIDE_SHARE = 0.1  # of the examples' frames, for there to be an action to learn
_VISIBLE_SCORE = 0.12
_LIKENESS_POWER = 3
_thread_pools = cache(ThreadpoolController)


class Exemplar(Retrieving):
    tasks = TUBE_TASKS
    neutral: ClassVar[tuple[str, ...]] = ("device",)

    shots: PositiveInt = 2
    backbone: str = BACKBONE
    depth: PositiveInt | None = 9  # of the backbone's layers; None takes them all
    long_side: int = Field(default=448, ge=56, le=2048)  # frames are never enlarged
    fps: PositiveFloat = 2  # of the backbone's features, and of the tube
    motion_fps: PositiveFloat = 10
    frames: PositiveInt | None = None  # a cap on the frames given to the backbone
    timing: Literal["action", "visible"] = "action"  # "visible" marks the target whenever it shows
    device: str = "auto"

    def identity(self) -> dict[str, Any]:
        models = {"backbone": revision_of(self.backbone), "text": revision_of(self.text_embedder)}
        return super().identity() | models

    def closer(self, factor: float) -> Self:
        return (
            super()
            .closer(factor)
            .model_copy(update={"fps": min(self.motion_fps, self.fps * factor)})
        )

    def fit(self, train: Sequence[Sample]) -> Predictor:
        retrieve = Retriever(self, train)
        eyes = Eyes(self.backbone, self.depth, self.long_side, self.decoder, self.device)

        def predict(query: Query, _seed: int) -> Answer:
            # The idle threads of numpy's BLAS spin, and would take the cores from torch's.
            with _thread_pools().limit(limits=1, user_api="blas"):
                return self._predict(eyes, retrieve, query)

        return Predictor(predict, retrieve)

    def _weighted(self, query: Query, examples: list[Sample]) -> tuple[list[Sample], Floats]:
        """Examples of something else must not outvote those of what is asked."""
        if query.task != "tvg":
            examples = [sample for sample in examples if cast(TubeTruth, sample.truth).tube]
            if not examples:
                raise InputError(
                    "exemplar needs examples with boxes, and the retrieved ones have none."
                )
        vectors = embed_texts(self.text_embedder, [query.text, *(x.query.text for x in examples)])
        likeness = (vectors[1:] @ vectors[0]).astype(float)
        weights = np.exp((likeness - likeness.max()) / _TEXT_SOFTNESS)
        kept = np.flatnonzero(weights >= _LEAST_WEIGHT)
        return [examples[index] for index in kept], weights[kept]

    def _predict(self, eyes: Eyes, retrieve: Retriever, query: Query) -> Answer:
        clip, (examples, weights) = query.clip, self._weighted(query, retrieve(query))
        seen_s = frame_times(clip, count=self.frames, fps=self.fps, window=query.window)
        details = {"frame_times_s": seen_s.round(3).tolist()}

        def locate() -> Lesson:
            spotter = Spotter([where_lesson(x, eyes) for x in examples], weights)
            sightings = spotter.look(eyes.patches(clip, seen_s))
            if found := self._find(eyes, query, examples, weights, seen_s, sightings):
                boxes = sightings.boxes_xyxy[np.arange(len(seen_s)), found[0]]
                return {"boxes": boxes, "interval": np.array(found[1], float)}
            return {}

        # tvg and stvg, and any number of shots that comes down to these examples, share this.
        settings = self.motion_fps, self.fps, self.timing
        located = cached(locate, eyes, examples, weights, clip, query.window, seen_s, settings)
        if not located:
            return Answer(Prediction(), details=details)
        interval = Interval(*located["interval"].tolist())
        if query.task == "tvg":
            return Answer(Prediction(interval), details=details)

        shown_s = frame_times(clip, window=interval)
        inside_s = seen_s[(seen_s >= shown_s[0]) & (seen_s <= shown_s[-1])]
        times_s = np.union1d(
            inside_s,
            shown_s[[min(1, len(shown_s) - 1) * (shown_s[0] < interval.start_s - 1e-3), -1]],
        )
        coarse = Tube(seen_s, located["boxes"]).at(times_s)
        fitter = Fitter(eyes, [box_lesson(sample, eyes) for sample in examples], weights)
        boxes = fitter(eyes.pictures(clip, times_s), rescale(coarse, (1, 1), clip.size_wh))
        tube = Tube(times_s.round(4), confine(boxes, clip.size_wh).round(1))
        return Answer(Prediction(interval, tube), details=details)

    def _find(
        self,
        eyes: Eyes,
        query: Query,
        examples: Sequence[Sample],
        weights: Floats,
        seen_s: Floats,
        sightings: Sightings,
    ) -> tuple[np.ndarray, Interval] | None:
        """The track and the interval that best fit the examples."""
        clip = query.clip
        tracks = list(distinct_tracks(seen_s, sightings.boxes_xyxy, sightings.scores, _TRACKS))
        presence = [sightings.scores[np.arange(len(seen_s)), track] for track in tracks]
        if query.window:
            return tracks[0], query.window
        lessons = (
            [when_lesson(x, eyes, self.fps, self.motion_fps) for x in examples]
            if self.timing == "action"
            else []
        )
        telling = [
            i for i, x in enumerate(lessons) if 1 - x["inside"].mean() >= _LEAST_OUTSIDE_SHARE
        ]
        if not telling:  # the examples show a thing, not an action
            run, gain = best_run(presence[0] - _VISIBLE_SCORE)
            return (tracks[0], run_interval(seen_s, run, clip.duration_s)) if gain > 0 else None

        timer = Timer([lessons[index] for index in telling], weights[telling])
        times_s, best, found = frame_times(clip, fps=self.motion_fps), 0.0, None
        described = describe_tracks(clip, seen_s, sightings, tracks, times_s, self.decoder)
        for track, scores, cues in zip(tracks, presence, described, strict=True):
            moments = np.where(
                np.interp(times_s, seen_s, scores) > _VISIBLE_SCORE / 2, timer(cues), -1
            )
            run, _ = best_run(moments - max(0, 0.35 * np.quantile(moments, 0.97)))
            # A look-alike that acts must lose to the target that acts.
            merit = (
                moments[run].sum()
                / np.sqrt(run.stop - run.start)
                * max(0, scores.mean()) ** _LIKENESS_POWER
            )
            if merit > best:
                best, found = merit, (track, run_interval(times_s, run, clip.duration_s))
        return found
