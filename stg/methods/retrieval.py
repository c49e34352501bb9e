"""Chooses each query's examples among the training samples of its domain."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import Field, NonNegativeInt

from stg.data.cache import feature_cache
from stg.data.clip import Clip
from stg.data.digest import digest
from stg.data.errors import InputError, SetupError
from stg.data.files import blaming, read_json
from stg.data.types import Floats, Query, Sample
from stg.data.video import fit_size, frame_times, read_frames
from stg.methods.base import Method
from stg.models.embedders import BACKBONE, TEXT_EMBEDDER, Backbone, Vectors, embed_texts

_FRAMES, _SIDE_PX = 4, 168


class Retrieving(Method):
    """A method that learns from retrieved examples."""

    # The examples themselves are in each answer's key, so how they were found need not be.
    neutral: ClassVar[tuple[str, ...]] = (
        "shots",
        "retrieval",
        "alpha",
        "text_embedder",
        "video_embedder",
        "video_embeddings",
        "simrank",
    )

    shots: NonNegativeInt = 0
    retrieval: Literal["text+video", "text", "video", "random", "simrank", "listed"] = "text+video"
    alpha: float = Field(default=0.5, ge=0, le=1)  # the weight of text in text+video
    text_embedder: str = TEXT_EMBEDDER
    video_embedder: str = BACKBONE
    video_embeddings: Path | None = None  # .npz or .safetensors: a vector per video's file stem
    simrank: str | None = None  # a file, in which {domain} is filled in; by default the release's

    def closer(self, factor: float) -> Self:
        return self.model_copy(update={"retrieval": "listed"})  # it keeps its first examples


class Retriever:
    def __init__(self, settings: Retrieving, train: Sequence[Sample]) -> None:
        self._settings, self._train = settings, train
        self._ranked: dict[Query, list[Sample]] = {}
        self._pool, self._video_vector = cache(self._find_pool), cache(self._embed_video)
        self._text_vectors = cache(lambda texts: embed_texts(settings.text_embedder, texts))
        self._precomputed, self._simrank = cache(_read_vectors), cache(_read_simrank)

    def __call__(self, query: Query) -> list[Sample]:
        """Best first."""
        shots = self._settings.shots
        if shots and query not in self._ranked:
            pool = self._pool(query.domain)
            order = np.argsort(-self._scores(query, pool).round(6), kind="stable")
            others = (pool[i] for i in order if not _is_itself(query, pool[i].query))
            self._ranked[query] = [sample for sample, _ in zip(others, range(shots), strict=False)]
            if not self._ranked[query]:
                raise InputError("No training sample is left once the query itself is set aside.")
        return self._ranked.get(query, [])

    def _find_pool(self, domain: str) -> list[Sample]:
        usable = [x for x in self._train if not x.unusable and x.query.clip.path.is_file()]
        pool = []
        for sample in [x for x in usable if x.query.domain == domain] or usable:
            try:
                if "video" in self._settings.retrieval:
                    self._video_vector(sample.query.clip)
                pool.append(sample)
            except SetupError:
                raise
            except InputError as error:
                warnings.warn(f"{sample.query.id} is not used as an example: {error}", stacklevel=1)
        if not pool:
            raise SetupError(
                f"shots is {self._settings.shots}, but no training sample has a label and a video. "
                'Mark some as "split": "train", or set shots=0.'
            )
        return pool

    def _scores(self, query: Query, pool: Sequence[Sample]) -> Floats:
        settings = self._settings
        if settings.retrieval == "listed":
            return np.zeros(len(pool))
        if settings.retrieval == "random":
            seed = int(digest(settings.seed, query.text, query.clip), 16)
            return np.random.default_rng(seed).random(len(pool))
        if settings.retrieval == "simrank":
            return self._simrank_scores(query, pool)
        alpha = {"text": 1, "video": 0}.get(settings.retrieval, settings.alpha)
        scores = np.zeros(len(pool))
        if alpha > 0:
            texts = self._text_vectors(tuple(sample.query.text for sample in pool))
            scores += alpha * texts @ self._text_vectors((query.text,))[0]
        if alpha < 1:
            videos = np.stack([self._video_vector(sample.query.clip) for sample in pool])
            scores += (1 - alpha) * videos @ self._video_vector(query.clip)
        return scores

    def _embed_video(self, clip: Clip) -> Vectors:
        if path := self._settings.video_embeddings:
            if (vector := self._precomputed(path).get(clip.path.stem)) is None:
                raise SetupError(f"{path} has no vector named {clip.path.stem!r}.")
        else:
            backbone, decoder = Backbone(self._settings.video_embedder), self._settings.decoder

            def compute(_: list[int]) -> Iterator[Vectors]:
                size_wh = fit_size(clip.size_wh, _SIDE_PX, backbone.patch_px)
                pictures = read_frames(clip, frame_times(clip, count=_FRAMES), size_wh, decoder)
                yield np.mean([token for token, _ in backbone.tokens(pictures)], 0)

            key = digest(backbone.revision, clip, _FRAMES, _SIDE_PX, decoder)
            vector = feature_cache().fetch([key], compute)[0]
        return vector.ravel() / np.linalg.norm(vector)

    def _simrank_scores(self, query: Query, pool: Sequence[Sample]) -> Floats:
        name = f"simrank/video_top100_alpha{float(self._settings.alpha)}.json"
        pattern = self._settings.simrank or str(query.clip.path.parents[2] / name)
        path = Path(pattern.replace("{domain}", query.domain))
        ranking = self._simrank(path).get(query.id.rpartition("/")[2])
        if ranking is None:
            raise InputError(f"{path} has no ranking for {query.id}.")
        ranks = {id_: rank for rank, id_ in enumerate(ranking)}
        return -np.array(
            [ranks.get(x.query.id.rpartition("/")[2], len(ranks)) for x in pool], float
        )


def _is_itself(query: Query, other: Query) -> bool:
    """The same words about the same footage, under any name. A query with no id is not a test."""
    if not query.id or query.text.casefold() != other.text.casefold():
        return False
    return digest(query.clip) == digest(other.clip)


def _read_vectors(path: Path) -> dict[str, Vectors]:
    try:
        return dict(np.load(path)) if path.suffix == ".npz" else safetensors.numpy.load_file(path)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise SetupError(f"{path} cannot be read as .npz or .safetensors: {error}") from error


def _read_simrank(path: Path) -> dict[str, list[str]]:
    if not path.is_file():
        raise SetupError(
            f"{path} does not exist. Set simrank to the file, or retrieval=text+video."
        )
    with blaming(path):
        return {row["test_sample"]: row["train_examples"] for row in read_json(path)}
