"""From predictions to a per-sample table, and from that to a summary."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
import pandas as pd

from stg.data.boxes import area
from stg.data.errors import InputError
from stg.data.types import (
    ENTITIES,
    TUBE_TASKS,
    Prediction,
    Sample,
    Status,
    Task,
    TubeTruth,
)
from stg.metrics.intervals import mean_with_interval
from stg.metrics.knowshow import measure_action, measure_entities
from stg.metrics.tubes import PROTOCOLS, temporal

# A prediction, or why there is none.
Outcome = Prediction | Status

HEADLINES: dict[Task, str] = {
    "tvg": "tiou@0.3",
    "svg": "siou@0.3",
    "stvg": "viou@0.3",
    **dict.fromkeys(ENTITIES, "correct@0.25"),
    "tgr": "correct@2s",
}
# The per-sample column that says how good an answer is.
SCORE_COLUMNS: dict[Task, str] = {
    task: headline.split("@")[0] for task, headline in HEADLINES.items()
}
DURATION_BINS = ("under 1 s", "1 to 3 s", "3 s or more")
AREA_BINS = ("under 2.6%", "2.6 to 10%", "over 10%")


def check_protocol(protocol: str, task: Task) -> None:
    known = list(PROTOCOLS) if task in TUBE_TASKS else ["knowshow"]
    if protocol not in known:
        raise InputError(f"{task} has no protocol {protocol!r}. Choose from {', '.join(known)}.")


def score_samples(
    samples: Sequence[Sample], outcomes: Mapping[str, Outcome], protocol: str
) -> pd.DataFrame:
    """One row per sample, with scores from 0 to 1. A sample with no prediction is a miss."""
    task = samples[0].query.task
    check_protocol(protocol, task)
    found = [outcomes.get(sample.query.id, "missing") for sample in samples]
    predictions = [x if isinstance(x, Prediction) else Prediction() for x in found]
    table = pd.DataFrame(
        {
            "id": [sample.query.id for sample in samples],
            "status": ["ok" if isinstance(x, Prediction) else x for x in found],
        }
    )
    if task in TUBE_TASKS:
        rules = PROTOCOLS[protocol]
        table = table.assign(**(temporal if task == "tvg" else rules.boxes)(samples, predictions))
        if rules.official and task == "tvg":
            table.loc[table.status == "missing", "tiou"] = np.nan
    else:
        measure = measure_action if task == "tgr" else measure_entities
        table = table.join(pd.DataFrame(map(measure, samples, predictions)))
        table.insert(
            2, "correct", metric_values(table, task, protocol)[HEADLINES[task]].astype(int)
        )
    return table.join(describe_samples(samples))


def describe_samples(samples: Sequence[Sample]) -> pd.DataFrame:
    """What results are grouped by: domain, video, usability and the paper's sensitivity bins."""
    table = pd.DataFrame(
        {
            "domain": [sample.query.domain for sample in samples],
            "video": [sample.video_id for sample in samples],
            "usable": [not sample.unusable for sample in samples],
        }
    )
    events = [(x.truth, x.query.clip) for x in samples if isinstance(x.truth, TubeTruth)]
    if not events:
        return table
    duration_s = np.round([truth.interval.duration_s for truth, _ in events], 6)
    shares = np.full(len(events), np.nan)
    for index, (truth, clip) in enumerate(events):
        if truth.tube and (clip.declared_size_wh or clip.path.is_file()):
            try:
                width, height = clip.size_wh
            except InputError:  # a broken video fails its own sample, not the table
                continue
            shares[index] = area(truth.tube.boxes_xyxy).mean() / (width * height)
    area_bins = np.array(AREA_BINS)[(shares >= 0.026).astype(int) + (shares > 0.1)]
    return table.assign(
        duration_s=duration_s,
        duration_bin=np.array(DURATION_BINS)[np.digitize(duration_s, [1, 3])],
        box_area=shares,
        area_bin=np.where(np.isnan(shares), "", area_bins),
    )


def metric_values(
    per_sample: pd.DataFrame,
    task: Task,
    protocol: str,
    ious: Sequence[float] | None = None,
    deltas_s: Sequence[float] = (2, 4, 6),
) -> pd.DataFrame:
    """Each metric's value on each sample: a score, or whether it reaches a threshold."""
    values = {}
    if task in TUBE_TASKS:
        rules = PROTOCOLS[protocol]
        for name in (x for x in ("tiou", "siou", "viou", "siou_shared") if x in per_sample):
            values[name] = scores = per_sample[name]
            rounded = scores if rules.official else scores.round(12)
            for iou in ious or (0.3, 0.5, 0.7):
                hits = (rounded > iou if rules.strict else rounded >= iou).astype(float)
                values[f"{name}@{iou:g}"] = hits.mask(scores.isna()) if task == "tvg" else hits
    elif task == "tgr":
        values = {
            name: per_sample[name] for name in ("action_right", "action_exact", "time_error_s")
        }
        for delta_s in deltas_s:
            values[f"time@{delta_s:g}s"] = on_time = per_sample.time_error_s.round(9) <= delta_s
            values[f"correct@{delta_s:g}s"] = on_time & (per_sample.action_right > 0)
    else:
        values["in_window"] = per_sample.in_window
        scores = per_sample[[f"iou_{name}" for name in ENTITIES[task]]].round(12)
        for iou in ious or (0.25, 0.5):
            hits = (scores >= iou).astype(float).mask(scores.isna())
            values |= {f"{name}@{iou:g}": hits[name] for name in hits}
            values[f"correct@{iou:g}"] = (hits.min(axis=1) > 0) & (per_sample.in_window > 0)
    return pd.DataFrame(values).astype(float)


def summarise(
    per_sample: pd.DataFrame, task: Task, protocol: str, resample: bool = True
) -> pd.DataFrame:
    """One row per group and metric, in percent (`time_error_s` in seconds).

    The groups are all samples, each domain, and the usable ones where some are not.
    """
    groups = {"all": per_sample}
    if per_sample.domain.nunique() > 1:
        groups |= dict(list(per_sample.groupby("domain", sort=False)))
    if per_sample.usable.any() and not per_sample.usable.all():
        groups["usable labels"] = per_sample[per_sample.usable]
    tables = []
    for name, rows in groups.items():
        values = in_percent(metric_values(rows, task, protocol))
        table = mean_with_interval(values, rows.video if resample else np.zeros(len(rows)))
        table.insert(0, "group", name)
        failures = {x: int((rows.status == x).sum()) for x in get_args(Status) if x != "ok"}
        tables.append(table.assign(**failures, task=task, protocol=protocol))
    return pd.concat(tables, ignore_index=True)


def in_percent(values: pd.DataFrame) -> pd.DataFrame:
    return values * [1 if name == "time_error_s" else 100 for name in values]
