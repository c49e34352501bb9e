"""`knowshow:DIR`: the Know-Show annotations (arXiv:2512.05513), releases 1.0 and 1.1."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stg.data.actions import find_options, named_options
from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import blaming, parse_seconds, read_json_lines
from stg.data.types import ActionTruth, Dataset, EntityTruth, Floats, Interval, Query, Sample, Task

FILES: dict[Task, str] = {
    "pgr": "1_person_grounded_reasoning.jsonl",
    "ogr": "2_object_grounded_reasoning.jsonl",
    "pocogr": "3_person_object_cogrounded_reasoning.jsonl",
    "hocogr": "4_hand_object_cogrounded_reasoning.jsonl",
    "tgr": "5_temporal_grounded_reasoning.jsonl",
}
# Release 1.1 at commit d722aec. Upstream has replaced a file under the same version number.
SHA256_1_1: dict[Task, str] = {
    "pgr": "3fc94c2a750066a1bbe2bce559e6ed9ceec380e1a01867e42ae140ee3961663e",
    "ogr": "1c7f61d76a6c111ed5dd46cc0f205016457b2a454eed58e8e411106a64a417d3",
    "pocogr": "c0eaff071a108431cf3563bc1ffad43b11dc67ad4f7b5da001c733b9ec2951f8",
    "hocogr": "071ec78926526f0ec1544927fb3c60b37fbaf529a9f423519743ce7ddbf21d1c",
    "tgr": "91b8aa429b802851ac76294614313711193ff84925bbb2f96f44ab56f99d3476",
}
_CHARADES_EDGES_PX = (270, 360, 480)
_NOT_A_CLASS = {"agent_bbox", "person", "person_bbox", "object_bbox"}


def release_folder(root: Path, task: Task) -> Path:
    for folder in (root, root / "1.1", root / "Know-Show_1.1", root / "Know-Show/Know-Show_1.1"):
        if (folder / FILES[task]).exists():
            return folder
    raise InputError(f"{root} holds no {FILES[task]}. `make data` fetches it.")


def read_knowshow(root: Path, task: Task, videos: Path | None) -> Dataset:
    samples, seen = [], Counter[str]()
    for place, row in read_json_lines(release_folder(root, task) / FILES[task]):
        with blaming(place):
            id_ = row["question_id"]
            seen[id_] += 1  # release 1.0 repeats thirteen ids
            id_ += f"#{seen[id_]}" if seen[id_] > 1 else ""
            samples.append(_sample(row, id_, task, videos or root / "videos"))
    return Dataset(f"knowshow:{root}", task, (), tuple(samples), "knowshow", full_size=len(samples))


def _sample(row: dict[str, Any], id_: str, task: Task, videos: Path) -> Sample:
    video_id, question = row["video_id"].removesuffix(".mp4"), row["question"].strip()
    # Hand-object windows are on the clock of the Ego4D clip, not of the whole video.
    clip = Clip(videos / f"{row['clip_uids'][0] if task == 'hocogr' else video_id}.mp4")
    if task == "tgr":
        query = Query(id_, task, question, clip, options=find_options(question))
        answer = _action_truth(row["answer"], query.options)
        unusable = "" if answer.right_options else "the gold action is none of the options"
        tie = ("the gold declares a tie",) if len(answer.right_options) > 1 else ()
        return Sample(query, answer, video_id, unusable, tie)

    truth = _hand_truth(row) if task == "hocogr" else _charades_truth(row["answer"], task)
    faults = {
        "no boxes": len(truth.boxes_xyxy) < (2 if task == "pocogr" else 1),
        "no window of positive length": not truth.windows,
    }
    doubts = _hand_doubts(row, truth) if task == "hocogr" else _charades_doubts(truth)
    unusable = "; ".join(fault for fault, holds in faults.items() if holds)
    return Sample(Query(id_, task, question, clip), truth, video_id, unusable, tuple(doubts))


def _action_truth(answer: dict[str, str] | str, options: tuple[str, ...]) -> ActionTruth:
    if isinstance(answer, str):  # a sentence that ends in its time
        action, time = answer.rsplit(" at ", 1)
    else:
        action, time = answer.get("action") or "", answer["time"]
    return ActionTruth(action, parse_seconds(time), named_options(action, options))


def _boxes(**lists: list[Any]) -> dict[str, Floats]:
    boxes = {name: np.array([box for box in rows if box], float) for name, rows in lists.items()}
    return {name: rows.reshape(-1, 4) for name, rows in boxes.items() if len(rows)}


def _charades_truth(answer: dict[str, Any], task: Task) -> EntityTruth:
    # In the co-grounding file `person` is converted twice and `object_bbox` is often raw xywh.
    # `agent_bbox` and the key named after the object's class are the sound ones.
    lists = {}
    if task != "ogr":
        lists["person"] = answer["agent_bbox" if "agent_bbox" in answer else "person_bbox"]
    if task != "pgr":
        classes = [k for k, v in answer.items() if k not in _NOT_A_CLASS and isinstance(v, list)]
        lists["object"] = answer[classes[0] if task == "pocogr" and classes else "object_bbox"]
    times = answer["start_time"], answer["end_time"]
    timed = all(re.fullmatch(r"[\d.]+", str(time)) for time in times)
    window = Interval(*map(float, times)) if timed else Interval(0, 0)
    return EntityTruth((window,) if window.duration_s > 0 else (), _boxes(**lists))


def _hand_truth(row: dict[str, Any]) -> EntityTruth:
    lists = dict(row["bboxes"])
    hands = {hand: lists.pop(hand, []) for hand in ("left_hand", "right_hand")}
    boxes = _boxes(**hands, object=[box for rows in lists.values() for box in rows])
    return EntityTruth(tuple(Interval(*window) for window in row["durations"]), boxes)


def _charades_doubts(truth: EntityTruth) -> Iterator[str]:
    for name, boxes in truth.boxes_xyxy.items():
        if boxes.max() > max(_CHARADES_EDGES_PX) + 1:
            yield f"{name} boxes leave the frame"
        distinct = np.unique(boxes, axis=0)
        # Read as xywh, such boxes end on a frame edge. A box that starts at 0 proves nothing.
        far_corners = (distinct[:, :2] + distinct[:, 2:]) * (distinct[:, :2] > 0)
        on_edge = np.abs(far_corners[..., None] - _CHARADES_EDGES_PX) < 0.1
        if name == "object" and on_edge.any((1, 2)).sum() >= 3:
            yield "object boxes look like xywh"
    if any(window.end_s > 600 for window in truth.windows):
        yield "the window ends after any Charades video does"


def _hand_doubts(row: dict[str, Any], truth: EntityTruth) -> Iterator[str]:
    if len(set(row["clip_uids"])) > 1:
        yield "windows come from several clips; only the first clip is shown"
    for name in ("left_hand", "right_hand", "object"):
        if name not in truth.boxes_xyxy:
            yield f"no {name} box, so none is required"
