"""Video features: each file is decoded once, ahead of the model, and each unit encoded once."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from stg.data.cache import feature_cache
from stg.data.clip import Clip
from stg.data.decode import Picture
from stg.data.video import read_frames
from stg.models.local.network import Network
from stg.models.local.prompt import Unit

_FILES_AHEAD = 2
_PIXELS_PER_CALL = {"cpu": 2**18, "other": 2**23}
Source = tuple[object, ...]  # a file, a size and a decoder


def _source(unit: Unit) -> Source:
    return unit.part.clip.path, unit.part.size_wh, unit.part.decoder


def _decode(units: Sequence[Unit]) -> tuple[list[list[Picture]], float]:
    started_s, part = time.perf_counter(), units[0].part
    wanted_s = [[x + unit.part.clip.file_start_s for x in unit.times_s] for unit in units]
    times_s = sorted({time_s for unit_s in wanted_s for time_s in unit_s})
    pictures = read_frames(Clip(part.clip.path), times_s, part.size_wh, part.decoder)
    by_time = dict(zip(times_s, pictures, strict=True))
    return [[by_time[x] for x in unit_s] for unit_s in wanted_s], time.perf_counter() - started_s


class VideoFeatures:
    """Serves the features of units, which are announced in the order of their first use."""

    def __init__(self, network: Network, upcoming: Iterable[Unit]) -> None:
        self.network, self._cache = network, feature_cache()
        self.cost_s: dict[str, float] = {}  # of computing each unit, whenever that was
        self._missing: dict[Source, list[Unit]] = defaultdict(list)
        for key, unit in {unit.key: unit for unit in upcoming}.items():
            if key not in self._cache:
                self._missing[_source(unit)].append(unit)
        self._pool = ThreadPoolExecutor(_FILES_AHEAD)
        self._decoding: dict[Source, Future[tuple[list[list[Picture]], float]]] = {}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def fetch(self, units: Sequence[Unit]) -> dict[str, Tensor]:
        """(tokens, width) by key."""
        network, wanted, found = self.network, {unit.key: unit for unit in units}, {}
        for key, unit in wanted.items():
            if key in found:
                continue
            saved_s = self._cache.saved_s
            if (stored := self._cache.get(key)) is not None:
                self.cost_s[key] = self._cache.saved_s - saved_s
                found[key] = torch.from_numpy(stored).view(network.dtype).to(network.device)
                continue
            source = _source(unit)
            if all(key != other.key for other in self._missing.get(source, ())):  # since evicted
                self._missing[source] += [x for x in wanted.values() if _source(x) == source]
                self._decoding.pop(source, None)
            found |= {k: v for k, v in self._compute(source) if k in wanted}
        return found

    def _compute(self, source: Source) -> Iterable[tuple[str, Tensor]]:
        for ahead in (source, *islice(self._missing, _FILES_AHEAD + 1)):
            if ahead not in self._decoding:
                self._decoding[ahead] = self._pool.submit(_decode, self._missing[ahead])
        units = self._missing.pop(source)
        pictures, decode_s = self._decoding.pop(source).result()
        budget = _PIXELS_PER_CALL["cpu" if self.network.device.type == "cpu" else "other"]
        step = max(1, budget // (pictures[0][0].size // 3))
        for start in range(0, len(units), step):
            batch, started_s = units[start : start + step], time.perf_counter()
            features = self._encode(np.concatenate(pictures[start : start + step])).chunk(
                len(batch)
            )
            raw = [
                x.cpu().contiguous().view(torch.uint8).numpy() for x in features
            ]  # NumPy lacks bfloat16
            each_s = (time.perf_counter() - started_s) / len(batch) + decode_s / len(units)
            for unit, tensor, stored in zip(batch, features, raw, strict=True):
                self._cache.put(unit.key, stored, each_s)
                self.cost_s[unit.key] = each_s
                yield unit.key, tensor

    @torch.no_grad()
    def _encode(self, frames: Picture) -> Tensor:
        network = self.network
        video = torch.from_numpy(frames).to(network.device).permute(0, 3, 1, 2)
        inputs = network.processor.video_processor(
            videos=[video], do_resize=False, do_sample_frames=False, return_tensors="pt",
            input_data_format="channels_first",
        )  # fmt: skip
        return network.family.encode(network.model, inputs.to(network.device)).to(network.dtype)
