"""Reads a table of events as people type it in a spreadsheet."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import blaming, read_table, validated
from stg.data.readers.clips import ClipRecord
from stg.data.video import list_videos

_NAMES = {
    "video": ("file", "filename", "file_name", "video_file", "video_name", "clip"),
    "start_s": ("start", "start_time", "start_sec", "start_seconds", "from", "begin"),
    "end_s": ("end", "end_time", "end_sec", "end_seconds", "to", "stop"),
    "query": ("description", "sentence", "text", "event"),
}
_ALIASES = {alias: name for name, aliases in _NAMES.items() for alias in aliases}


def _videos_by_name(folder: Path) -> dict[str, set[Path]]:
    by_name: dict[str, set[Path]] = {}
    for path in list_videos(folder):
        for name in (path.relative_to(folder).as_posix(), path.name, path.stem):
            by_name.setdefault(name.casefold(), set()).add(path)
    return by_name


def read_events(table: Path, videos: Path) -> list[dict[str, Any]]:
    """A video is named by its path, its file name or its stem, in any letter case."""
    by_name = cache(partial(_videos_by_name, videos))  # a table of whole paths needs no folder
    events, splits = [], dict[Path, str]()
    for place, cells in read_table(table, list(_NAMES), _ALIASES):
        given = {name: cells[name] for name in (*_NAMES, "split", "domain") if cells.get(name)}
        record = validated(ClipRecord, {"id": "", **given}, place)
        direct, name = videos / record.video.replace("\\", "/"), record.video.replace("\\", "/")
        found = {direct} if direct.is_file() else by_name().get(name.casefold(), set())
        if len(found) != 1:
            fault = (
                f"fits {len(found)} files; give its folder too" if found else f"is not in {videos}"
            )
            raise InputError(f"{place}: the video {record.video!r} {fault}.")
        (path,) = found
        with blaming(place):
            duration_s = Clip(path).duration_s
        if record.start_s >= duration_s:
            raise InputError(
                f"{place}: it starts at {record.start_s:g} s, but {path.name} lasts "
                f"{duration_s:.1f} s. Write seconds or minutes:seconds."
            )
        if "split" in given and splits.setdefault(path, record.split) != record.split:
            raise InputError(f"{place}: {path.name} is in both splits. Give each video one.")
        events.append(record.model_dump(include=set(given)) | {"video": path})
    if not events:
        raise InputError(f"{table} has no events below its header.")
    return [
        event | ({"split": splits[event["video"]]} if event["video"] in splits else {})
        for event in events
    ]
