"""AnyGroundBench's official prediction files, read and written."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stg.data.boxes import rescale
from stg.data.errors import InputError
from stg.data.files import blaming, read_json, write_json
from stg.data.types import Prediction, Query, Sample, Tube, TubeTruth
from stg.methods.dialect import Dialect
from stg.methods.replies import read_reply

REPLY_FAMILIES = ("open", "gemini", "gpt", "llava-st")


def official_dialect(family: str, query: Query) -> Dialect:
    """The conventions that the official prompts ask each family for."""
    clip = query.clip
    size_wh = (1, 1) if query.task == "tvg" else clip.size_wh
    if family == "llava-st":
        return Dialect(size_wh, (1, 1), step_s=clip.duration_s / 99, last_step=99, clamp_steps=True)
    if family == "gpt" and query.task == "svg":
        return Dialect(size_wh, (1, 1), step_s=1)
    if family == "gpt":
        stride = max(1, round(clip.fps))
        last = math.ceil(round(clip.duration_s * clip.fps) / stride) - 1
        return Dialect(size_wh, (1, 1), step_s=stride / clip.fps, last_step=last)
    return Dialect(size_wh, y_first=family == "gemini")


def read_official(
    path: Path, samples: Sequence[Sample], family: str | None
) -> dict[str, Prediction | None]:
    """By id; None is unreadable, and also stands for an id that the dataset lacks."""
    queries = {sample.query.id: sample.query for sample in samples}
    found: dict[str, Prediction | None] = {}
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(f"{path} is not an official prediction file, which is a JSON list.")
    for number, record in enumerate(records, 1):
        with blaming(f"{path}, record {number}"):
            id_ = str(record["query_id"])
            id_ = id_ if id_ in queries else f"{record.get('domain_name')}/{id_}"
            query = queries.get(id_)
            if query is None or record.get("domain_name", query.domain) != query.domain:
                found[f"{record.get('domain_name')}/{record['query_id']}"] = None
                continue
            answer = record.get("prediction") or record.get("pred") or record["raw_pred"] or ""
            answer = (
                answer[0] if isinstance(answer, list) and isinstance(answer[0], str) else answer
            )
            reply = answer if isinstance(answer, str) else json.dumps(answer)
            dialect = official_dialect(_family(family, record, path), query)
        prediction, earlier = read_reply(reply, query, dialect), found.get(id_)
        # Of repeated records the last interval counts, and all boxes.
        if earlier and earlier.tube:
            tubes = [earlier.tube, *([prediction.tube] if prediction and prediction.tube else [])]
            times_s, boxes = zip(*((x.times_s, x.boxes_xyxy) for x in tubes), strict=True)
            prediction = Prediction(tube=Tube(np.concatenate(times_s), np.concatenate(boxes)))
        found[id_] = prediction
    return found


def _family(family: str | None, record: Mapping[str, Any], path: Path) -> str:
    if family in REPLY_FAMILIES:
        return str(family)
    model = record.get("model_id") or record.get("model_name") or "its model"
    raise InputError(
        f"{path} holds raw replies. Say how {model} writes them: "
        f"--family {'|'.join(REPLY_FAMILIES)}."
    )


def write_official(
    folder: Path, model: str, samples: Sequence[Sample], predictions: Mapping[str, Prediction]
) -> list[Path]:
    """One file per domain, with replies that the official scorer reads as an open model's."""
    files = defaultdict(list)
    for sample in samples:
        query, truth = sample.query, sample.truth
        if not isinstance(truth, TubeTruth):
            raise InputError("Only tvg, svg and stvg have an official AnyGroundBench format.")
        prediction, reply = predictions.get(query.id, Prediction()), list[Any]()
        if query.task == "tvg":
            reply = [round(max(0, time_s), 3) for time_s in prediction.interval or ()]
        elif tube := prediction.tube:
            boxes = (
                rescale(tube.boxes_xyxy, query.clip.size_wh, (1, 1)).clip(0, 1).round(6).tolist()
            )
            rows = zip(tube.times_s.round(3).tolist(), boxes, strict=True)
            reply = [{"timestamp": time_s, "bbox_2d": box} for time_s, box in rows]
        files[folder / f"stg_{query.domain}.json"].append(
            {
                "query_id": query.id.removeprefix(f"{query.domain}/"),
                "query_video_path" if query.task == "tvg" else "query": query.clip.path.name,
                "gt": json.dumps(truth.interval),
                "raw_pred": json.dumps(reply),
                "domain_name": query.domain,
                "model_name" if query.task == "svg" else "model_id": model,
            }
        )
    for path, records in files.items():
        write_json(path, records)
    return list(files)
