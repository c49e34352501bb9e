"""The Python functions behind `stg run`, `stg score` and `stg frames`."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import write_csv
from stg.data.readers.classic import read_vue_tubes
from stg.data.records import PredictionRecord, from_record, read_records
from stg.data.types import ENTITIES, Prediction, Sample, Task
from stg.data.video import Decoder, frame_times, read_frames
from stg.methods.base import Answer
from stg.methods.official import read_official
from stg.methods.registry import MethodLike, make_method
from stg.metrics.score import check_protocol
from stg.runs.run import Run, open_dataset
from stg.runs.runner import Cell, run_cells
from stg.runs.store import Result

PathLike = Path | str


def run(
    dataset: str,
    task: str,
    method: MethodLike,
    *,
    out: PathLike | None = None,
    videos: PathLike | None = None,
    limit: int | None = None,
    protocol: str | None = None,
    shuffle_options: int | None = None,
    ray: str | None = None,
    shard: str | None = None,
    **settings: Any,
) -> Run:
    """Run a method on a dataset's test queries. Other keywords are the method's settings."""
    cell = Cell(
        dataset, task, make_method(method, **settings), limit, protocol, videos, shuffle_options
    )
    (result,) = run_cells([cell], ray, shard)
    if out is not None:
        result.save(Path(out))
    return result


def score(
    dataset: str,
    predictions: PathLike,
    task: str,
    *,
    out: PathLike | None = None,
    videos: PathLike | None = None,
    protocol: str | None = None,
    family: str | None = None,
) -> Run:
    """Score predictions.jsonl, AnyGroundBench files (or their folder) or a VUE-STG CSV."""
    data, path = open_dataset(dataset, task, videos, None), Path(predictions)
    check_protocol(protocol or data.protocol, data.task)
    results = _read_results(path, data.test, family)
    ids = {sample.query.id for sample in data.test}
    if strangers := [id_ for id_ in results if id_ not in ids]:
        fault = (
            f"{path}: {len(strangers)} ids, such as {strangers[0]!r}, "
            f"are not test queries of {dataset}"
        )
        if len(strangers) == len(results):
            raise InputError(f"{fault}, whose ids look like {data.test[0].query.id!r}.")
        warnings.warn(f"{fault}. They are not scored.", stacklevel=2)
    result = Run(data, data.test, results, protocol or data.protocol, {"method": path.stem})
    if out is not None:
        result.save_scores(Path(out))
    return result


def _read_results(path: Path, samples: Sequence[Sample], family: str | None) -> dict[str, Result]:
    found: dict[str, Prediction | None] = {}
    if (path / "predictions.jsonl").is_file():
        path /= "predictions.jsonl"
    if path.is_dir() or path.suffix.lower() == ".json":
        for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
            part = read_official(file, samples, family)
            if twice := sorted(found.keys() & part.keys()):
                raise InputError(
                    f"{file} answers {twice[0]} again. Score one model's files at a time."
                )
            found |= part
    elif path.suffix.lower() == ".csv":
        found |= {id_: Prediction(tube=tube) for id_, tube in read_vue_tubes(path).items()}
    else:
        return _read_predictions(path, samples[0].query.task)
    if not found:
        raise InputError(f"{path} holds no predictions.")
    return {id_: Result(Answer(prediction)) for id_, prediction in found.items()}


def _read_predictions(path: Path, task: Task) -> dict[str, Result]:
    needed = {"tvg": ("start_s", "boxes"), "tgr": ("action", "time_s")}.get(task, ("boxes",))
    needed = ("entities", "time_s") if task in ENTITIES else needed
    records, results = read_records(path, PredictionRecord), {}
    if not records:
        raise InputError(f"{path} holds no predictions.")
    if any(
        x.model_extra or len(x.model_fields_set - {"status"}) > 1 for _, x in records
    ) and not any(key in x.model_fields_set for _, x in records for key in needed):
        raise InputError(f"{records[0][0]}: predictions for {task} need {' or '.join(needed)}.")
    for _, record in records:
        if record.status == "error":
            results[record.id] = Result(error="the run recorded a failure")
        elif record.status != "missing":
            prediction = from_record(vars(record)) if record.status == "ok" else None
            results[record.id] = Result(Answer(prediction))
    return results


def save_frames(
    video: PathLike, count: int, out: PathLike, decoder: Decoder = "pyav"
) -> pd.DataFrame:
    """Write evenly spaced frames as full-size PNGs, and frames.csv with their display times."""
    clip, folder = Clip(Path(video)), Path(out)
    times_s = frame_times(clip, count=count)
    table = pd.DataFrame(
        {"file": [f"frame_{i:05d}.png" for i in range(len(times_s))], "time_s": times_s.round(6)}
    )
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in zip(table.file, read_frames(clip, times_s, decoder=decoder), strict=True):
        Image.fromarray(picture).save(folder / name, compress_level=1)
    write_csv(folder / "frames.csv", table)
    return table
