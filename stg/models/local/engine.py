"""The local back end: plans all requests together and answers them batch by batch."""

import math
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import torch

from stg.data.errors import InputError, SetupError
from stg.models.device import free_bytes
from stg.models.local.batch import Batch
from stg.models.local.network import Network
from stg.models.local.plan import Job, plan_batches
from stg.models.local.prompt import PromptWriter
from stg.models.local.vision import VideoFeatures
from stg.models.request import Completion, Request

_DEFAULT_ROWS = 64
_CPU_CACHE_BYTES = 2**31  # more rows than fit in this gain nothing on a CPU


class Engine:
    def __init__(self, network: Network, batch_size: int | None = None) -> None:
        self.network, self.writer = network, PromptWriter(network)
        # A running state cannot be packed with another row's, or forked from a shared prefix.
        self._max_rows = 1 if network.family.recurrent else batch_size or _DEFAULT_ROWS

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion | Exception]]:
        jobs = []
        for index, request in enumerate(requests):
            try:
                jobs.append(self._job(index, request))
            except SetupError:
                raise
            except Exception as error:
                yield index, error
        batches = plan_batches(jobs, self._max_rows, self._max_slots())[::-1]
        upcoming = [
            x
            for lanes in batches[::-1]
            for lane in lanes
            for job in lane.jobs
            for x in job.prompt.units
        ]
        users = Counter(unit.key for unit in upcoming)
        with closing(VideoFeatures(self.network, upcoming)) as vision:
            while batches:
                lanes = batches.pop()
                left = {job.index: job for lane in lanes for job in lane.jobs}
                try:
                    features = vision.fetch([x for job in left.values() for x in job.prompt.units])
                    for row in Batch(lanes, self.writer, features).run():
                        row.seconds += sum(
                            vision.cost_s[x.key] / users[x.key] for x in row.job.prompt.units
                        )
                        yield left.pop(row.job.index).index, row.completion()
                except SetupError:
                    raise
                except Exception as error:
                    # Halving frees memory, and leaves a faulty request to fail alone.
                    traceback.clear_frames(error.__traceback__)
                    if len(left) == 1:
                        yield next(iter(left)), error
                        continue
                    rows = math.ceil(len(left) / 2)
                    if isinstance(error, torch.OutOfMemoryError | MemoryError):
                        self._max_rows = rows
                        left |= {
                            job.index: job for rest in batches for lane in rest for job in lane.jobs
                        }
                        batches = []
                    batches += plan_batches(list(left.values()), rows, self._max_slots())[::-1]

    def _job(self, index: int, request: Request) -> Job:
        prompt = self.writer.write(request.messages)
        room = 0 if request.choices else request.max_new_tokens
        if request.reasoning_tokens:
            room += request.reasoning_tokens + len(self.writer.encode_text(request.answer_cue))
            room += request.hook.token_budget() if request.hook else 0
        context = self.network.config.max_position_embeddings
        if prompt.length + room > context:
            raise InputError(
                f"The prompt's {prompt.length} tokens and {room} for the reply exceed the model's "
                f"context of {context}. Lower frames, long_side, shots or max_new_tokens."
            )
        return Job(index, request, prompt, room)

    def _max_slots(self) -> int:
        network = self.network
        budget = free_bytes(network.device) // 2
        if network.device.type != "cuda":
            budget = min(budget, _CPU_CACHE_BYTES)
        return budget // (2 * math.prod(network.slot_shape) * network.dtype.itemsize)
