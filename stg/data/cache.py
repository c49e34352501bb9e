"""The cache folder, and the size-bounded disk cache of computed arrays."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import diskcache
import platformdirs
import safetensors.numpy
from numpy import array
from numpy.typing import NDArray

DEFAULT_FEATURE_CACHE_GB = 10


def cache_dir() -> Path:
    return Path(os.environ.get("STG_CACHE") or platformdirs.user_cache_dir("stg")).expanduser()


class FeatureCache:
    """Arrays by content key, as safetensors. The least recently stored go first."""

    def __init__(self, folder: Path) -> None:
        limit_gb = float(os.environ.get("STG_FEATURE_CACHE_GB", DEFAULT_FEATURE_CACHE_GB))
        self._disk = diskcache.Cache(folder, size_limit=int(limit_gb * 2**30))
        # What the hits cost when first computed, so that timings never report a cache hit.
        self.saved_s = 0.0

    def __contains__(self, key: str) -> bool:
        return key in self._disk

    def get(self, key: str) -> NDArray[Any] | None:
        stored = self._disk.get(key)
        if stored is None:
            return None
        entry = safetensors.numpy.load(stored)
        self.saved_s += entry["seconds"].item()
        return entry["array"]

    def put(self, key: str, value: NDArray[Any], seconds: float) -> None:
        entry = {"array": value.copy(order="C"), "seconds": array([seconds])}
        self._disk.set(key, safetensors.numpy.save(entry))

    def fetch(
        self, keys: Sequence[str], compute: Callable[[list[int]], Iterable[NDArray[Any]]]
    ) -> list[NDArray[Any]]:
        """One array per key. `compute` gets the indices of the misses and yields them in order."""
        found = {key: value for key in dict.fromkeys(keys) if (value := self.get(key)) is not None}
        missing = sorted({key: i for i, key in enumerate(keys) if key not in found}.values())
        if missing:
            started_s = time.perf_counter()
            computed = list(compute(missing))
            each_s = (time.perf_counter() - started_s) / len(missing)
            for index, value in zip(missing, computed, strict=True):
                self.put(keys[index], value, each_s)
                found[keys[index]] = value
        return [found[key] for key in keys]


_open = cache(FeatureCache)


def feature_cache() -> FeatureCache:
    return _open(cache_dir() / "features")
