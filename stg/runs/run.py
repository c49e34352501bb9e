"""A run: one method's results on one task of a dataset, with their scores, in memory or on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from stg.data.actions import shuffle_options
from stg.data.errors import InputError
from stg.data.files import (
    blaming,
    read_json,
    read_json_lines,
    write_csv,
    write_json,
    write_json_lines,
)
from stg.data.load import folds, load_dataset
from stg.data.records import to_record
from stg.data.types import Dataset, Prediction, Sample
from stg.methods.prior import Prior
from stg.metrics.score import HEADLINES, Outcome, score_samples, summarise
from stg.runs.store import FORMAT, Result, check_format


@dataclass(eq=False)
class Run:
    dataset: Dataset
    samples: Sequence[Sample]
    results: Mapping[str, Result]  # by id; a sample that has none is missing
    protocol: str
    manifest: dict[str, Any]

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return {
            sample.query.id: "error"
            if result.error
            else result.answer.read(sample.query) or "unreadable"
            for sample in self.samples
            if (result := self.results.get(sample.query.id))
        }

    @property
    def predictions(self) -> dict[str, Prediction]:
        return {id_: x for id_, x in self.outcomes.items() if isinstance(x, Prediction)}

    @cached_property
    def per_sample(self) -> pd.DataFrame:
        """Scores from 0 to 1."""
        return score_samples(self.samples, self.outcomes, self.protocol)

    @cached_property
    def prior_per_sample(self) -> pd.DataFrame | None:
        """The blind prior's scores on the same samples, where one can be fitted."""
        return _prior_scores(self.dataset, tuple(x.query.id for x in self.samples), self.protocol)

    @property
    def coverage(self) -> str:
        return f"{len(self.samples)} of {self.dataset.full_size or len(self.dataset.test)}"

    @property
    def is_partial(self) -> bool:
        return len(self.samples) < (self.dataset.full_size or len(self.dataset.test))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Scores in percent, with 95% intervals, the prior and the coverage."""
        task, protocol = self.dataset.task, self.protocol
        table = summarise(self.per_sample, task, protocol)
        prior = self.prior_per_sample
        table.insert(
            6,
            "prior",
            float("nan")
            if prior is None
            else summarise(prior, task, protocol, resample=False).value,
        )
        return table.assign(coverage=self.coverage, synthetic=self.dataset.synthetic)

    @property
    def errors(self) -> dict[str, str]:
        return {id_: result.error for id_, result in self.results.items() if result.error}

    def raise_if_all_failed(self) -> None:
        if len(errors := self.errors) == len(self.samples):
            raise InputError("Every query failed. {}: {}".format(*next(iter(errors.items()))))

    def __str__(self) -> str:
        summary, task = self.summary, self.dataset.task
        shown = summary[(summary.group == "all") | (summary.metric == HEADLINES[task])]
        table = shown[["group", "metric", "value", "low", "high", "n", "prior"]]
        counts = ", ".join(
            f"{n} {status}" for status, n in self.per_sample.status.value_counts().items()
        )
        notes = [task, f"protocol {self.protocol}", f"{self.coverage} queries ({counts})"]
        notes += ["synthetic demo"] * self.dataset.synthetic
        errors = [f"{id_}: {error}" for id_, error in list(self.errors.items())[:3]]
        return "\n".join(
            [
                ", ".join(notes),
                table.to_string(index=False, float_format="%.1f", na_rep="-"),
                *errors,
            ]
        )

    def save_scores(self, folder: Path) -> None:
        write_csv(folder / "per_sample.csv", self.per_sample)
        write_csv(folder / "summary.csv", self.summary)

    def save(self, folder: Path) -> None:
        self.save_scores(folder)
        records = [
            {"id": id_, **(to_record(x) if isinstance(x, Prediction) else {"status": x})}
            for id_, x in self.outcomes.items()
        ]
        write_json_lines(folder / "predictions.jsonl", records)
        self.save_answers(folder)

    def save_answers(self, folder: Path) -> None:
        """All that `load_run` needs."""
        rows = [{"id": id_, **result.to_json()} for id_, result in self.results.items()]
        write_json_lines(folder / "answers.jsonl", rows)
        about = {"format": FORMAT, "dataset": self.dataset.spec, "task": self.dataset.task}
        ids = [sample.query.id for sample in self.samples]
        about |= {"protocol": self.protocol, "coverage": self.coverage, "ids": ids}
        write_json(folder / "manifest.json", self.manifest | about)


def open_dataset(
    spec: str, task: str, videos: Path | str | None, option_seed: int | None
) -> Dataset:
    dataset = load_dataset(spec, task, videos)
    if not dataset.test:
        raise InputError(f'{spec} has no test queries. Mark some as "split": "test".')
    if option_seed is None:
        return dataset
    shuffled = [replace(x, query=shuffle_options(x.query, option_seed)) for x in dataset.test]
    return replace(dataset, test=tuple(shuffled))


def load_run(folder: Path | str, dataset: str | None = None) -> Run:
    """A saved run, reread and rescored against today's labels. `dataset` names one that moved."""
    folder = Path(folder)
    manifest = read_json(folder / "manifest.json")
    with blaming(folder):
        check_format(manifest["format"], folder)
        where = manifest.get("videos"), manifest.get("shuffle_options")
        data = open_dataset(dataset or manifest["dataset"], manifest["task"], *where)
        results = {
            row["id"]: Result.from_json(row) for _, row in read_json_lines(folder / "answers.jsonl")
        }
        ids = set(manifest["ids"])
    if not (samples := [sample for sample in data.test if sample.query.id in ids]):
        raise InputError(f"None of the queries of {folder} is still a test query of {data.spec}.")
    return Run(data, samples, results, manifest["protocol"], manifest)


@lru_cache(maxsize=16)
def _prior_scores(dataset: Dataset, ids: tuple[str, ...], protocol: str) -> pd.DataFrame | None:
    by_id = {sample.query.id: sample for sample in dataset.test}
    samples, outcomes = [by_id[id_] for id_ in ids], dict[str, Any]()
    try:
        for train, held_out in folds(dataset, samples):
            predict = Prior().fit(train).predict
            outcomes |= {sample.query.id: predict(sample.query, 0) for sample in held_out}
    except InputError:  # no other labels, or frame sizes that only missing videos could give
        return None
    return score_samples(samples, outcomes, protocol)
