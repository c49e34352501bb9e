"""From runs to the tidy tables that figures are drawn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stg.data.types import TASKS, TUBE_TASKS, Task
from stg.metrics.intervals import mean_with_interval
from stg.metrics.score import (
    AREA_BINS,
    DURATION_BINS,
    HEADLINES,
    SCORE_COLUMNS,
    in_percent,
    metric_values,
)
from stg.runs.run import Run
from stg.viz.charts import Panel

SCENARIOS = {"pgr": "PGR", "ogr": "OGR", "pocogr": "POCoGR", "hocogr": "HOCoGR", "tgr": "TGR"}


def metric_name(task: Task, iou: float | None) -> str:
    if task not in TUBE_TASKS:
        return HEADLINES[task]
    return SCORE_COLUMNS[task] + (f"@{iou:g}" if iou else "")


def sample_table(runs: Sequence[Run], iou: float | None = 0.3, metric: str = "") -> pd.DataFrame:
    """A row for each query of each run: its labels, its score in percent, and the prior's."""
    tables = []
    for run in runs:
        task, name = run.dataset.task, metric or metric_name(run.dataset.task, iou)
        ious = [iou] if iou and task in TUBE_TASKS else None
        value, prior = (
            np.nan if x is None else in_percent(metric_values(x, task, run.protocol, ious))[name]
            for x in (run.per_sample, run.prior_per_sample)
        )
        seconds = [
            x.seconds if (x := run.results.get(id_)) and not x.error else np.nan
            for id_ in run.per_sample.id
        ]
        scores = {"metric": name, "value": value, "prior": prior, "seconds": seconds}
        tables.append(run.per_sample.assign(**_about(run), **scores, scenario=SCENARIOS.get(task)))
    table = pd.concat(tables, ignore_index=True)
    for column, bins in {
        "task": TASKS,
        "duration_bin": DURATION_BINS,
        "area_bin": AREA_BINS,
    }.items():
        if column in table:
            table[column] = pd.Categorical(table[column].where(table[column].isin(bins)), bins)
    return table


def _about(run: Run) -> dict[str, Any]:
    facts = {"protocol": run.protocol, "coverage": run.coverage, "synthetic": run.dataset.synthetic}
    return run.manifest["labels"] | facts


def means(samples: pd.DataFrame, by: Sequence[str], value: str = "value") -> pd.DataFrame:
    """A row for each method and group: the mean, its interval, n, the prior and the failures."""
    rows, keys = [], ["method", *by]
    for key, group in samples.groupby(keys, sort=False, observed=True):
        mean = mean_with_interval(group[[value]], group.video).iloc[0].to_dict()
        if value == "value":
            mean |= {"metric": ", ".join(group.metric.unique()), "prior": group.prior.mean()}
        failed = {x: int((group.status == x).sum()) for x in ("unreadable", "error", "missing")}
        notes = {x: ", ".join(group[x].unique()) for x in ("protocol", "coverage")}
        rows.append(
            dict(zip(keys, key, strict=True))
            | mean
            | failed
            | notes
            | {"synthetic": group.synthetic.any()}
        )
    table = pd.DataFrame(rows, columns=None if rows else [*keys, "value"])
    return table.astype({x: samples[x].dtype for x in by if samples[x].dtype == "category"})


def paired(samples: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each other method's score minus the reference's, on the queries that both were asked."""
    theirs = samples[samples.method == reference][["task", "id", "value"]]
    both = samples[samples.method != reference].merge(
        theirs, on=["task", "id"], suffixes=("", "_ref")
    )
    return both.assign(difference=both.value - both.value_ref)


def all_metrics(runs: Sequence[Run]) -> pd.DataFrame:
    tables = [run.summary.assign(**run.manifest["labels"]) for run in runs]
    table = pd.concat(tables, ignore_index=True)
    return table[list(dict.fromkeys([*runs[0].manifest["labels"], *table]))]


def task_panels(
    samples: pd.DataFrame, x: str, joined: bool = False, suffix: str = ""
) -> list[Panel]:
    """A panel for each of tvg, svg and stvg that was run."""
    return [
        Panel(
            means(rows, ["task", x]),
            x,
            f"{str(task).upper()}{suffix}",
            f"{rows.metric.iloc[0].replace('iou', 'IoU')} (%)",
            joined,
        )
        for task, rows in samples.groupby("task", observed=True)
        if task in TUBE_TASKS
    ]
