"""`anyground:ROOT[/DOMAIN]`: the AnyGroundBench release (arXiv:2607.02269)."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stg.data.boxes import rescale
from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import blaming, parse_seconds, read_json
from stg.data.types import Dataset, Interval, Query, Sample, Task, Tube, TubeTruth

TEST_QUERIES = {"animal": 157, "industry": 169, "sports": 163, "surgery": 216, "safety": 250}
STVG_LABEL = "fps1_timestamp_0_1000_st_demonstration"
SVG_LABEL = "fps1_frame_id_0_1_demonstration"
_PREFIXES = {"tvg": "t", "svg": "s", "stvg": "st"}


def domain_folders(root: Path) -> list[Path]:
    for pattern in ("meta-data", "*/meta-data", "data/*/meta-data"):
        if found := sorted(root.glob(pattern)):
            return [folder.parent for folder in found]
    raise InputError(f"{root} holds no meta-data folder of AnyGroundBench. `make data` fetches it.")


def read_anyground(root: Path, task: Task, videos: Path | None) -> Dataset:
    folders = domain_folders(root)
    splits: dict[str, list[Sample]] = {"train": [], "test": []}
    for folder in folders:
        prefix = f"{folder.name}/" if len(folders) > 1 else ""
        media = videos / prefix if videos else folder / "videos"
        for split, samples in splits.items():
            if split == "test" or (folder / f"meta-data/{_PREFIXES[task]}_train.json").exists():
                samples += _read_split(folder, media, task, split, prefix)
    # Only a folder that holds the release's number of queries is taken for the release.
    is_release = len(splits["test"]) == sum(TEST_QUERIES.get(x.name, 0) for x in folders)
    whole = is_release and folders != [root]
    return Dataset(
        f"anyground:{root}",
        task,
        tuple(splits["train"]),
        tuple(splits["test"]),
        "anyground",
        full_size=sum(TEST_QUERIES.values()) if whole else len(splits["test"]),
    )


def _read_split(folder: Path, media: Path, task: Task, split: str, prefix: str) -> Iterator[Sample]:
    path = folder / f"meta-data/{_PREFIXES[task]}_{split}.json"
    entries = read_json(path)
    # Only the st_ file has sizes and frame rates. An id names the same query in every task.
    st_path = path.with_name(f"st_{split}.json")
    skip_st = task == "stvg" or (task == "tvg" and not st_path.exists())
    st_entries = entries if skip_st else read_json(st_path)
    clips = media / "clips"
    with blaming(path):
        items = entries.items()
    for id_, entry in items:
        with blaming(f"{path}, entry {id_}"):
            full = st_entries.get(id_, entry) if task == "tvg" else st_entries[id_]
            meta = full.get("meta_info") or {}
            size_wh = (int(meta["width"]), int(meta["height"])) if "width" in meta else None
            video_name = (full if task == "svg" else entry)["video_name"]
            fps = float(meta["fps"]) if meta.get("fps") else None
            clip = Clip(clips / f"{video_name}.mp4", declared_size_wh=size_wh, declared_fps=fps)
            if task == "svg":
                clip = _spatial_clip(clip, entry["video_name"], full, media)
                interval = Interval(0.0, clip.duration_s)
                tube = _first_tube(entry[SVG_LABEL], clip, 1 / clip.fps, scale=1)
            else:
                interval = _interval(entry)
                label = entry[STVG_LABEL] if task == "stvg" else full.get(STVG_LABEL)
                tube = _first_tube(label, clip, 1, scale=1000) if label else None
            window = interval if task == "svg" else None
            query = Query(prefix + id_, task, entry["text"].strip(), clip, folder.name, window)
        unusable = "no boxes" if task != "tvg" and not tube else ""
        yield Sample(query, TubeTruth(interval, tube), f"{folder.name}/{video_name}", unusable)


def _interval(entry: dict[str, Any]) -> Interval:
    return Interval(*map(parse_seconds, entry["temporal_range"].split()))


def _first_tube(label: dict[str, Any], clip: Clip, key_unit_s: float, scale: int) -> Tube | None:
    boxes = label["tubes"][0]["bbox"] if label["tubes"] else {}
    if not boxes:
        return None
    times_s = np.array(list(boxes), float) * key_unit_s
    order = np.argsort(times_s, kind="stable")
    boxes_xyxy = rescale(list(boxes.values()), (scale, scale), clip.size_wh)
    return Tube(times_s[order], boxes_xyxy[order])


def _spatial_clip(video: Clip, name: str, full: dict[str, Any], media: Path) -> Clip:
    """The release's cut of the event or, where it is absent, the same frames of the whole video."""
    fps, (start_s, end_s) = video.fps, _interval(full)
    label = full.get("spatio_temporal_label") or {}
    if name.startswith("egosurgery") and "st_frame" in label:
        first, last = int(label["st_frame"]), int(label["ed_frame"])
    elif name.startswith(("ENIGMA", "MultiSports", "egosurgery")):
        frames = [int(key) for tube in label["tubes"] for key in tube["bbox"]]
        first, last = min(frames), max(frames)
    else:
        floored = name.startswith(("animal_kingdom", "DoTA", "uca"))
        first, last = (math.floor if floored else round)(start_s * fps), round(end_s * fps)
    size_wh, duration_s = video.declared_size_wh, (last + 1 - first) / fps
    if (cut := media / "clips4spatial" / f"{name}.mp4").exists():
        return Clip(cut, declared_size_wh=size_wh, declared_fps=fps)
    return Clip(video.path, first / fps, (last + 1) / fps, size_wh, duration_s, fps)
