"""`lora`: fits a low-rank adapter to the training split, on the prompts of `prompt`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import PositiveFloat, PositiveInt

from stg.data.cache import cache_dir
from stg.data.digest import digest
from stg.data.errors import SetupError
from stg.data.load import spread
from stg.data.types import Query, Sample
from stg.methods.base import Dialogue, Predictor, converse
from stg.methods.fingerprint import fingerprint
from stg.methods.prompt import Prompt
from stg.methods.retrieval import Retriever
from stg.models.card import describe


class Lora(Prompt):
    style: Literal["zero-shot"] = "zero-shot"  # labels hold no reasoning to learn
    rank: PositiveInt = 8
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 2e-4
    max_lessons: PositiveInt | None = None  # training samples of each domain; by default all

    def fit(self, train: Sequence[Sample]) -> Predictor:
        if describe(self.model_settings()).family is None:
            raise SetupError("lora needs a local model, not an endpoint.")
        usable = [x for x in train if not x.unusable and x.query.clip.path.is_file()]
        retrieve = Retriever(self, usable)

        def lessons(domain: str) -> list[Sample]:
            ours = [sample for sample in usable if sample.query.domain == domain]
            return spread(ours or usable, self.max_lessons)

        @cache
        def adapted(domain: str) -> Predictor:
            folder = self.adapter_folder(lessons(domain))
            settings = {name: getattr(self, name) for name in Prompt.model_fields}
            return Prompt.model_validate(settings | {"adapter": str(folder)}).fit(usable)

        def predict(query: Query, seed: int) -> Dialogue:
            return converse(adapted(query.domain), query, seed)

        return Predictor(predict, lambda query: [*retrieve(query), *lessons(query.domain)])

    def adapter_folder(self, samples: Sequence[Sample]) -> Path:
        """The adapter for these samples and settings, trained unless it is already in the cache."""
        if not samples:
            raise SetupError(
                'lora needs training samples with videos. Mark some as "split": "train".'
            )
        folder = cache_dir() / "adapters" / digest(fingerprint(self), samples)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                self._train(samples, partial := folder.with_suffix(".partial"))
                partial.rename(folder)
        return folder

    def _train(self, samples: Sequence[Sample], folder: Path) -> None:
        from stg.models.backend import unload
        from stg.models.local.network import load_network

        try:
            from stg.models.local.training import train_adapter
        except ImportError as error:
            raise SetupError(f'{error}. Run: pip install ".[lora]"') from error
        unload()
        card = describe(self.model_settings())
        train_adapter(
            load_network(self.model_settings(), trainable=True),
            [self.demonstration(card, sample, None) for sample in samples],
            folder,
            rank=self.rank,
            epochs=self.epochs,
            learning_rate=self.learning_rate,
            seed=self.seed,
        )
