"""What the cases share."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from stg.models.request import Backend, Completion, Request

Row = dict[str, Any]


def timed(work: Callable[[], Any]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def compared(case: str, baseline: str, baseline_s: float, stg_s: float) -> Row:
    figures = {"baseline_s": baseline_s, "stg_s": stg_s, "speedup": baseline_s / stg_s}
    return {"case": case, "baseline": baseline} | {k: round(x, 2) for k, x in figures.items()}


@contextmanager
def cold_cache() -> Iterator[None]:
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["STG_CACHE"] = folder
        try:
            yield
        finally:
            os.environ.pop("STG_CACHE")
            os.environ.update(before)


@contextmanager
def writing_all_tokens(engine: Any) -> Iterator[None]:
    """No token ends a reply, so that both sides write the same number."""
    stop_ids, engine.network.stop_ids = engine.network.stop_ids, []
    try:
        yield
    finally:
        engine.network.stop_ids = stop_ids


def complete(backend: Backend, requests: Sequence[Request]) -> list[Completion]:
    """In the order of the requests. A fault is raised."""
    completions = {}
    for index, outcome in backend.complete(requests):
        if isinstance(outcome, Exception):
            raise outcome
        completions[index] = outcome
    return [completions[index] for index in range(len(requests))]
