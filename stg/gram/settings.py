"""GRAM's settings. The defaults are the paper's, or our reading where it is silent."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt

from stg.data.errors import SetupError
from stg.data.settings import Settings
from stg.models.card import ModelCard

if TYPE_CHECKING:
    from stg.models.hook import StepHook, VideoTokens

_WRAP_TOKENS = 4  # the most that any family puts around a block


class Gram(Settings):
    evidence: bool = True  # grounded reasoning (ST-GR)
    timestamps: bool = True  # explicit timestamp tokens (ETT)

    tokens: PositiveInt = 64
    # "contrast" discounts attention sinks; "random" is the control.
    selection: Literal["attention", "contrast", "random"] = "attention"
    positions: Literal["sequential", "original"] = "sequential"
    wrap: bool = True
    repeats: bool = True
    max_insertions: PositiveInt = 8
    candidates: Literal["query", "all"] = "query"  # "all" adds the demonstrations' videos

    @property
    def time_marker(self) -> str | None:
        return "<{:.1f}s>" if self.timestamps else None

    def check(self, card: ModelCard) -> None:
        if self.evidence and (card.family is None or card.family.recurrent):
            cause = "most of its layers have none" if card.family else "an endpoint hides them"
            raise SetupError(
                f"GRAM's evidence needs the attention rows of {card.entry.id}, and {cause}. "
                "Set gram.evidence=false to keep the timestamps alone."
            )

    def token_budget(self) -> int:
        return self.max_insertions * (self.tokens + _WRAP_TOKENS)

    def start(self, video: "VideoTokens", seed: int) -> "StepHook":
        from stg.gram.evidence import EvidenceHook

        return EvidenceHook(self, video, seed)
