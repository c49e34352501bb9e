"""The step hook, through which a plug-in adds embeddings to a row while it reasons."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class VideoTokens:
    """A prompt's n video tokens, in order."""

    embed: Callable[[NDArray[np.intp]], "Tensor"]  # indices (m,) -> input embeddings (m, width)
    positions: NDArray[np.int64]  # (3, n): time, row, column; all equal without grid positions
    video_index: NDArray[np.intp]  # (n,) which of the prompt's videos; the query's is the last
    frame_index: NDArray[np.intp]  # (n,) within that video; of a pair, the first
    times_s: NDArray[np.float64]  # (n,) on the clip's clock; of a pair, the mean
    regions_xyxy: NDArray[np.float64]  # (n, 4) in pixels of the clip
    wrap: tuple["Tensor", "Tensor"]  # the family's embeddings before and after a block of them


@dataclass(frozen=True)
class Insertion:
    embeddings: "Tensor"  # (m, width)
    positions: NDArray[np.int64]  # (3, m); text goes on after the largest


class StepHook(Protocol):
    def watches(self, reasoning: str) -> bool:
        """Whether the attention row of the token that ends this text is needed."""
        ...

    def insert(
        self, reasoning: str, next_text: str, attention: NDArray[np.float32], position: int
    ) -> Insertion | None:
        """Called after a watched token. Whatever it returns, the grammar never sees.

        `attention` (n,) is that token's attention to each video token, averaged over layers and
        heads. `next_text` is what the model would write if nothing were inserted, and `position`
        the next free position.
        """
        ...

    def report(self) -> dict[str, Any]:
        """JSON for the completion's details."""
        ...


class HookFactory(Protocol):
    def token_budget(self) -> int:
        """The most embeddings that one row may be given."""
        ...

    def start(self, video: VideoTokens, seed: int) -> StepHook: ...
