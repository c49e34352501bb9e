"""Computes answers on Ray, with one model replica per GPU. The driver stores each as it arrives."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from stg.data.errors import InputError, SetupError
from stg.runs.store import Result
from stg.runs.work import Work, compute, in_groups

_GROUPS_PER_WORKER, _LARGEST_GROUP, _ATTEMPTS = 4, 256, 3


def _task(works: Sequence[Work]) -> Iterator[tuple[str, Result]]:
    yield from ((work.key, result) for work, result in compute(works))


def compute_on_ray(works: Sequence[Work], address: str) -> Iterator[tuple[Work, Result]]:
    """`address` is "local" for this machine, or a cluster's whose nodes see the same paths."""
    try:
        import ray
    except ImportError as error:
        raise SetupError('Ray is not installed. Run: pip install ".[ray]"') from error
    if not ray.is_initialized():
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(
                address,
                logging_level="ERROR",
                include_dashboard=False if address == "local" else None,
            )
        except (ConnectionError, ValueError) as error:
            raise SetupError(f"ray is {address!r}, which cannot be reached: {error}") from error
    gpus = int(ray.cluster_resources().get("GPU", 0))
    nodes = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    cpus = [int(count) for count in nodes if count]
    # Without GPUs a replica takes a whole node, since torch uses all of its cores.
    share = (
        {"num_gpus": 1, "num_cpus": max(1, sum(cpus) // gpus // 2)}
        if gpus
        else {"num_cpus": min(cpus)}
    )
    # max_calls=0 keeps a worker, and so its model, from one group to the next.
    task = ray.remote(max_calls=0, max_retries=0, **share)(_task)
    size = min(_LARGEST_GROUP, len(works) // (_GROUPS_PER_WORKER * (gpus or len(cpus))) + 1)
    running: dict[Any, tuple[dict[str, Work], int]] = {
        task.remote(group): ({work.key: work for work in group}, 1)
        for group in in_groups(works, size)
    }
    try:
        while running:
            (stream,), _ = ray.wait(list(running), num_returns=1)
            left, attempt = running[stream]
            try:
                key, result = ray.get(next(stream))
            except StopIteration:
                del running[stream]
            except InputError as error:
                raise getattr(error, "cause", error) from None
            except ray.exceptions.RayError as error:
                del running[stream]
                warnings.warn(f"A worker was lost, with {len(left)} queries to go.", stacklevel=1)
                if attempt == _ATTEMPTS:
                    yield from (
                        (x, Result(error=f"Its worker was lost: {error}")) for x in left.values()
                    )
                elif left:
                    running[task.remote(list(left.values()))] = left, attempt + 1
            else:
                yield left.pop(key), result
    finally:
        for stream in running:
            ray.cancel(stream)
