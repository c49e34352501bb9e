"""Filters, sorts and judges the samples of stored runs. No model is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from stg.data.types import TUBE_TASKS
from stg.metrics.intervals import mean_with_interval
from stg.metrics.score import SCORE_COLUMNS, metric_values
from stg.runs.run import Run

ORDERS = ("as listed", "worst first", "best first", "first run gains most", "first run loses most")


def find_runs(folder: Path) -> dict[str, Path]:
    paths = sorted(path.parent for path in folder.rglob("manifest.json"))
    return {x.relative_to(folder).as_posix() if x != folder else x.name: x for x in paths}


@dataclass(frozen=True)
class View:
    iou: float = 0.3
    delta_s: float = 2
    filters: Mapping[str, str] = field(default_factory=dict)  # column -> the value to keep
    order: str = ORDERS[0]

    def judge(self, run: Run) -> pd.DataFrame:
        """The run's samples at these thresholds, with the kind of each failure."""
        task, table = run.dataset.task, run.per_sample
        metric = f"{SCORE_COLUMNS[task]}@" + (
            f"{self.delta_s:g}s" if task == "tgr" else f"{self.iou:g}"
        )
        values, prior = (
            None if x is None else metric_values(x, task, run.protocol, [self.iou], [self.delta_s])
            for x in (table, run.prior_per_sample)
        )
        assert values is not None
        if task == "tgr":
            failure = np.where(values.action_right > 0, "wrong time", "wrong action")
        else:
            timing = "in_window" if task not in TUBE_TASKS else f"tiou@{self.iou:g}"
            on_time = np.ones(len(table)) if task == "svg" else values[timing]
            failure = np.where(on_time > 0, "wrong place", "wrong time")
        outcome = np.where(
            table.status != "ok", table.status, np.where(values[metric] > 0, "right", failure)
        )
        return table.assign(
            task=task,
            metric=metric,
            hit=100 * values[metric],
            prior=np.nan if prior is None else 100 * prior[metric],
            score=values[SCORE_COLUMNS[task] if task in TUBE_TASKS else metric],
            outcome=outcome,
        )

    def select(self, runs: Mapping[str, Run]) -> pd.DataFrame:
        """The samples that pass the filters, in order. `gain` is the first run less the second."""
        table = pd.concat(
            [self.judge(run).assign(run=name) for name, run in runs.items()], ignore_index=True
        )
        first, second = (
            table[table.run == name].set_index("id").score for name in [*runs, *runs][:2]
        )
        table["gain"] = table.id.map(first - second)
        for column, value in self.filters.items():
            table = table[table.reindex(columns=[column])[column] == value]
        if self.order == ORDERS[0]:
            return table
        keys = ["gain", "id"] if "run" in self.order else ["score"]
        return table.sort_values(
            keys, ascending=self.order in (ORDERS[1], ORDERS[4]), kind="stable"
        )


def summarise_selection(
    table: pd.DataFrame, runs: Mapping[str, Run], by: Sequence[str] = ()
) -> pd.DataFrame:
    rows = []
    for (name, *levels), group in table.groupby(["run", *by]):
        run = runs[str(name)]
        mean = mean_with_interval(group[["hit"]], group.video).iloc[0].to_dict()
        outcomes = ", ".join(f"{n} {x}" for x, n in group.outcome.value_counts().items())
        facts = {
            "protocol": run.protocol,
            "coverage": run.coverage,
            "synthetic": run.dataset.synthetic,
        }
        about = {"metric": group.metric.iloc[0], "prior": group.prior.mean(), "outcomes": outcomes}
        rows.append({"method": name} | dict(zip(by, levels, strict=True)) | mean | about | facts)
    return pd.DataFrame(rows)
