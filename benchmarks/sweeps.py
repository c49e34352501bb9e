"""The SmolVLM2 cases. stg runs whole, as `stg.run` does; the baseline gets the same requests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch

from benchmarks.peers import peers
from benchmarks.stock import Stock
from benchmarks.timing import Row, cold_cache, compared, complete, timed, writing_all_tokens
from stg.data.load import load_dataset
from stg.data.types import TUBE_TASKS, Task
from stg.methods.base import converse
from stg.methods.registry import make_method
from stg.models.backend import open_backend
from stg.models.hub import checkpoint_folder
from stg.models.request import Request
from stg.models.settings import QUICK_MODEL, ModelSettings
from stg.runs.runner import Cell, run_cells

_DEMO = "demo:anyground,seed=3,test_videos=4,train_videos=8"
_SHOTS, _NEW_TOKENS = range(5), 32
_SETTINGS = {"frames": 4, "example_frames": 4, "long_side": 512, "max_new_tokens": _NEW_TOKENS}
_MODEL = ModelSettings(device="cpu")


def cells(
    tasks: Sequence[Task], shots: Sequence[int], videos: int, each: int, **settings: Any
) -> list[Cell]:
    """`each` queries on each test video, and one on each of eight training videos."""
    found = []
    for task in tasks:
        data = load_dataset(_DEMO, task)
        train, test = (
            [x for x in xs if x.query.domain == xs[0].query.domain]
            for xs in (data.train, data.test)
        )
        asked = [x for i, x in enumerate(test[: 4 * videos]) if i % 4 < each]
        data = replace(data, train=tuple(train[::4]), test=tuple(asked))
        plain = (
            _SETTINGS | {"constrained": False, "retrieval": "random", "device": "cpu"} | settings
        )
        found += [Cell(data, task, make_method("prompt", shots=n, **plain)) for n in shots]
    return found


def requests_of(cell: Cell) -> list[Request]:
    assert not isinstance(cell.dataset, str)
    predictor = cell.method.fit(cell.dataset.train)
    return [next(converse(predictor, x.query, 0)).requests[0] for x in cell.dataset.test]


@cache
def _stock() -> Stock:
    """Both sides are loaded and warmed before any clock starts."""
    stock, engine = Stock.load(checkpoint_folder(QUICK_MODEL)), open_backend(_MODEL)
    warming = requests_of(cells(["tvg"], [0], 1, 1, frames=1)[0])
    stock.generate(warming)
    with cold_cache():
        complete(engine, warming)
    return stock


def time_stg(grid: Sequence[Cell]) -> float:
    runs = []
    with cold_cache(), writing_all_tokens(open_backend(_MODEL)):
        seconds = timed(lambda: runs.extend(run_cells(grid)))
    written = {x.answer.details["output_tokens"] for run in runs for x in run.results.values()}
    assert written == {_NEW_TOKENS}, written
    return seconds


def _time_stock(requests: Sequence[Request]) -> float:
    return timed(partial(_stock().generate, requests, stop=False))


def sweep() -> Iterator[Row]:
    """The stock loop would take half an hour, so it does one query of each shot count."""
    grid = cells(TUBE_TASKS, _SHOTS, 4, 2)
    by_shots = [[x for cell in grid[n :: len(_SHOTS)] for x in requests_of(cell)] for n in _SHOTS]
    each_s = [_time_stock([requests[5 * n]]) for n, requests in enumerate(by_shots)]
    loop_s, stg_s = sum(each_s) * len(by_shots[0]), time_stg(grid)
    yield compared("sweep", "stock loop (5 of 120 prompts, scaled)", loop_s, stg_s)

    # Batching gains most where prompts are short, so scaling by zero-shot favours the baseline.
    shares = {size: _time_stock(by_shots[0][:size]) / size / each_s[0] for size in (4, 8)} | {
        1: 1.0
    }
    best = min(shares, key=shares.__getitem__)
    yield compared(
        "sweep-batched", f"stock generate, batch {best} (scaled)", loop_s * shares[best], stg_s
    )
    yield from peers(by_shots, stg_s)


def shared_video() -> Iterator[Row]:
    for case, videos, each in (("shared-video", 2, 4), ("single", 1, 1)):
        grid = cells(["stvg"], [0], videos, each)
        stock_s = sum(_time_stock([x]) for x in requests_of(grid[0]))
        yield compared(case, "stock loop", stock_s, time_stg(grid))


def same_answers() -> Iterator[Row]:
    """Greedy replies to the sweep's 120 prompts, with smaller frames so that the loop ends."""
    requests = [
        x
        for cell in cells(TUBE_TASKS, _SHOTS, 4, 2, long_side=128, frames=3, example_frames=2)
        for x in requests_of(cell)
    ]
    with cold_cache():
        ours = complete(open_backend(_MODEL), requests)
    gaps = []
    for request, completion in zip(requests, ours, strict=True):
        (text,), output = _stock().generate([request], output_logits=True)
        if text != completion.text:
            best = torch.cat(output.logits).topk(2).values
            gaps.append(float((best[:, 0] - best[:, 1]).min()))
    same = 1 - len(gaps) / len(requests)
    yield {"case": "same-answers", "share": same, "widest_tie": max(gaps, default=0)}
