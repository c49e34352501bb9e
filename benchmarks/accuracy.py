"""Does `exemplar` ground? STVG on generated video that it was not tuned on, with controls."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from benchmarks.timing import Row
from stg.data.load import load_dataset
from stg.data.types import Dataset
from stg.methods.registry import make_method
from stg.runs.runner import Cell, run_cells


def _with_shuffled_queries(data: Dataset) -> Dataset:
    """Within each domain, so that every sentence still has examples."""
    random, test = np.random.default_rng(0), []
    for _, group in groupby(data.test, lambda x: x.query.domain):
        samples = list(group)
        texts = random.permutation([x.query.text for x in samples]).tolist()
        test += [
            replace(x, query=replace(x.query, text=text))
            for x, text in zip(samples, texts, strict=True)
        ]
    return replace(data, test=tuple(test))


def accuracy() -> Iterator[Row]:
    data = load_dataset("demo:anyground,seed=11,test_videos=5", "stvg")
    twenty, exemplar = replace(data, test=data.test[::5]), make_method("exemplar", shots=2)
    for name, dataset, method in (
        ("prior", data, make_method("prior")),
        *((f"exemplar {n}-shot", data, make_method("exemplar", shots=n)) for n in (1, 2, 4)),
        ("shuffled queries", _with_shuffled_queries(data), exemplar),
        ("whenever visible", data, make_method("exemplar", shots=2, timing="visible")),
        ("exemplar, paired", twenty, exemplar),
        ("prompt, paired", twenty, make_method("prompt", shots=2, max_boxes=2)),
    ):
        (run,) = run_cells([Cell(dataset, "stvg", method)])
        viou = run.per_sample.viou
        yield {"case": name, "n": len(viou), "share": (viou >= 0.3).mean(), "mean": viou.mean()}
