"""95% percentile intervals from a bootstrap over videos.

Queries on one video are not independent, so whole videos are resampled (Field and Welsh,
"Bootstrapping clustered data", 2007).
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stg.data.boxes import ratio

RESAMPLES = 2000
_BLOCK = 100


def mean_with_interval(values: pd.DataFrame, videos: ArrayLike) -> pd.DataFrame:
    """One row per column: value, low, high and n. Blanks are skipped; one video has no interval."""
    grouped = values.astype(float).groupby(np.asarray(videos))
    totals = np.hstack([grouped.sum(), grouped.count()])  # (videos, 2 × columns)
    sums, counts = np.split(totals.sum(0), 2)
    low = high = np.full(len(sums), np.nan)
    if (size := len(totals)) > 1:
        rng, offsets, blocks = np.random.default_rng(0), np.arange(_BLOCK)[:, None] * size, []
        for _ in range(RESAMPLES // _BLOCK):
            draws = rng.integers(size, size=(_BLOCK, size)) + offsets
            weights = np.bincount(draws.ravel(), minlength=_BLOCK * size).reshape(_BLOCK, size)
            drawn_sums, drawn_counts = np.split(weights.astype(float) @ totals, 2, 1)
            blocks.append(ratio(drawn_sums, drawn_counts, np.nan))
        low, high = pd.DataFrame(np.vstack(blocks)).quantile([0.025, 0.975]).to_numpy()
    columns = {"value": ratio(sums, counts, np.nan), "low": low, "high": high}
    return pd.DataFrame({"metric": values.columns, **columns, "n": counts.astype(int)})
