"""The general-domain benchmarks: VidSTG, HC-STVG, Charades-STA and VUE-STG."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stg.data.boxes import rescale
from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import blaming, parse_seconds, read_json, read_lines, read_table
from stg.data.types import Dataset, Interval, Query, Sample, Task, Tube, TubeTruth

HCSTVG_CLIP_S = 20
# VUE-STG gives boxes from 0 to 1 and no frame sizes, so its frames are declared to be this size.
VUE_SIZE_WH = (1000, 1000)


def _sample(
    id_: str, task: Task, text: str, clip: Clip, truth: TubeTruth, domain: str = ""
) -> Sample:
    window = truth.interval if task == "svg" else None
    return Sample(Query(id_, task, text.strip(), clip, domain, window), truth, clip.path.stem)


def _dataset(kind: str, path: Path, task: Task, samples: list[Sample]) -> Dataset:
    return Dataset(f"{kind}:{path}", task, (), tuple(samples), kind, full_size=len(samples))


def read_vidstg(path: Path, task: Task, videos: Path | None) -> Dataset:
    """Boxes come from VidOR's per-video JSON files, anywhere under `vidor/` beside the file."""
    folder = videos or path.parent / "videos"
    files = {file.stem: file for file in folder.rglob("*.mp4")}
    vidor = {file.stem: file for file in (path.parent / "vidor").rglob("*.json")}
    trajectories = lru_cache(8)(lambda vid: read_json(vidor[vid])["trajectories"])
    samples = []
    for number, record in enumerate(read_json(path)):
        with blaming(f"{path}, record {number}"):
            vid, fps, used = record["vid"], record["fps"], record["used_segment"]
            if task != "tvg" and vid not in vidor:
                raise InputError(
                    f"{task} needs VidOR's boxes: put {vid}.json and the rest of its annotations "
                    f"under {path.parent / 'vidor'}, or use the task tvg."
                )
            origin, size_wh = used["begin_fid"], (record["width"], record["height"])
            file = files.get(vid, folder / f"{vid}.mp4")
            clip = Clip(file, origin / fps, (used["end_fid"] + 1) / fps, size_wh, declared_fps=fps)
            event = range(record["temporal_gt"]["begin_fid"], record["temporal_gt"]["end_fid"])
            interval = Interval((event.start - origin) / fps, (event.stop - origin) / fps)
            for key, form in (("captions", "declarative"), ("questions", "interrogative")):
                for index, entry in enumerate(record[key]):
                    boxes = {
                        (frame - origin) / fps: [
                            x["bbox"][k] for k in ("xmin", "ymin", "xmax", "ymax")
                        ]
                        for frame in (event if vid in vidor else ())
                        for x in trajectories(vid)[frame]
                        if x["tid"] == entry["target_id"]
                    }
                    tube = Tube.of(list(boxes), list(boxes.values())) if boxes else None
                    id_, truth = f"{vid}_{number}_{key[0]}{index}", TubeTruth(interval, tube)
                    samples.append(_sample(id_, task, entry["description"], clip, truth, form))
    return _dataset("vidstg", path, task, samples)


def read_hcstvg(path: Path, task: Task, videos: Path | None) -> Dataset:
    samples = []
    with blaming(path):
        entries = read_json(path).items()
    for name, entry in entries:
        with blaming(f"{path}, entry {name}"):
            fps = entry["img_num"] / HCSTVG_CLIP_S
            height, width = entry.get("img_size", [])[:2] or (entry["height"], entry["width"])
            file = (videos or path.parent / "videos") / name
            clip = Clip(file, 0, None, (width, height), HCSTVG_CLIP_S, fps)
            xywh = np.array(entry["bbox"], float)
            times_s = (entry["st_frame"] - 1 + np.arange(len(xywh))) / fps  # frames count from 1
            tube = Tube(times_s, np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]))
            truth = TubeTruth(Interval(times_s[0], times_s[-1] + 1 / fps), tube)
            samples.append(
                _sample(name, task, entry.get("English") or entry["caption"], clip, truth)
            )
    return _dataset("hcstvg", path, task, samples)


def read_charades_sta(path: Path, task: Task, videos: Path | None) -> Dataset:
    samples, counts = [], defaultdict[str, int](int)
    for place, line in read_lines(path):
        with blaming(f"{place} (expected: video start end##sentence)"):
            head, text = line.split("##", 1)
            video, start, end = head.split()
            truth = TubeTruth(Interval(parse_seconds(start), parse_seconds(end)))
        clip = Clip((videos or path.parent / "videos") / f"{video}.mp4")
        samples.append(_sample(f"{video}_{counts[video]}", task, text, clip, truth))
        counts[video] += 1
    return _dataset("charades-sta", path, task, samples)


def read_vue_tubes(path: Path) -> dict[str, Tube]:
    """Labels and predictions share this table."""
    columns = ("time_ms", "x0", "y0", "x1", "y1")
    rows = defaultdict(list)
    for place, row in read_table(path, ("query_id", *columns)):
        with blaming(place):
            rows[row["query_id"]].append([float(row[x].replace(",", ".")) for x in columns])
    tables = {id_: np.array(values) for id_, values in rows.items()}
    return {
        id_: Tube(table[:, 0] / 1000, rescale(table[:, 1:], (1, 1), VUE_SIZE_WH))
        for id_, table in tables.items()
    }


def read_vue_stg(folder: Path, task: Task, videos: Path | None) -> Dataset:
    tubes = read_vue_tubes(folder / "tubes.csv")
    table = read_table(folder / "video.csv", ("video_id", "video_duration"))
    durations: Mapping[str, Any] = {row["video_id"]: row["video_duration"] for _, row in table}
    samples = []
    for place, row in read_table(folder / "query.csv", ("query_id", "query_text", "video_id")):
        with blaming(place):
            file = (videos or folder / "videos") / f"{row['video_id']}.mp4"
            clip = Clip(file, 0, None, VUE_SIZE_WH, parse_seconds(durations[row["video_id"]]))
            tube = tubes[row["query_id"]]
        truth = TubeTruth(tube.span, tube)
        samples.append(_sample(row["query_id"], task, row["query_text"], clip, truth))
    return _dataset("vue-stg", folder, task, samples)
