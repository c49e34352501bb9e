"""A labelling project: a `clips:` dataset whose every edit is saved at once and can be undone.

The dataset file is the only record of the labels, and is read again before each edit, so two
reviewers can share it. Beside it are the project's settings and the history that undo uses.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from pydantic import PositiveInt

from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.files import read_json, read_json_lines, validated, write_json, write_json_lines
from stg.data.readers.clips import ClipRecord
from stg.data.records import read_records
from stg.data.settings import Settings
from stg.data.types import Floats

Row = dict[str, Any]
Mode = Literal["automatic", "semi-automatic", "manual"]
_SAME_FRAME_S = 1e-3


class ProjectSettings(Settings):
    format: Literal[1] = 1
    reviewers: PositiveInt = 1  # approvals that a tube needs
    videos: tuple[str, ...] = ()  # those that the widget offers, relative to the dataset


class Project:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser().absolute()
        if self.path.suffix != ".jsonl":
            raise InputError(f"{path} must be a .jsonl file, such as lab/dataset.jsonl.")
        self._settings_path = self.path.with_suffix(".project.json")
        self._history = self.path.with_suffix(".history")

    @property
    def settings(self) -> ProjectSettings:
        path = self._settings_path
        return validated(ProjectSettings, read_json(path) if path.exists() else {}, str(path))

    def configure(self, videos: Sequence[Path] = (), reviewers: int | None = None) -> None:
        with self._editing() as rows:
            known = self.settings
            names = tuple(sorted({*known.videos, *map(self.name_of, videos)}))
            changed = ProjectSettings(reviewers=reviewers or known.reviewers, videos=names)
            write_json(self._settings_path, changed.model_dump())
            for row in rows.values():
                if row.get("made") and changed.reviewers != known.reviewers:
                    self._set_status(row)

    def rows(self) -> dict[str, Row]:
        """By id. Fields that stg does not know are kept."""
        if not self.path.exists():
            return {}
        records = zip(read_json_lines(self.path), read_records(self.path, ClipRecord), strict=True)
        return {
            x.id: raw | x.model_dump(exclude_unset=True, mode="json")
            for (_, raw), (_, x) in records
        }

    def videos(self) -> list[str]:
        return sorted({*self.settings.videos, *(row["video"] for row in self.rows().values())})

    def name_of(self, video: Path) -> str:
        return Path(os.path.relpath(video.resolve(), self.path.parent.resolve())).as_posix()

    def clip(self, video: str) -> Clip:
        return Clip(self.path.parent / video.replace("\\", "/"))

    def add(self, events: Sequence[Row]) -> list[str]:
        """Events (video, query, start_s, end_s) that are already there keep their labels."""
        with self._editing() as rows:
            known, ids = {_event_key(row): id_ for id_, row in rows.items()}, []
            splits = {row["video"]: row.get("split", "test") for row in rows.values()}
            for event in events:
                if (key := _event_key(event)) not in known:
                    names = (f"{Path(event['video']).stem}-{number}" for number in count(1))
                    known[key] = id_ = next(name for name in names if name not in rows)
                    # Examples are needed before a test is: two videos train, then one tests.
                    turn = "test" if len(splits) % 3 == 2 else "train"
                    split = splits.setdefault(event["video"], event.get("split") or turn)
                    rows[id_] = {"id": id_, **event, "split": split, "added_as": list(key)}
                ids.append(known[key])
        return ids

    def change(self, id_: str, **fields: Any) -> None:
        """New text or times need a new review. A new split holds for the whole video."""
        with self._editing() as rows:
            row = _find(rows, id_)
            if split := fields.pop("split", None):
                for other in rows.values():
                    if other["video"] == row["video"]:
                        other["split"] = split
            if any(row.get(name) != value for name, value in fields.items()):
                row |= fields
                self._set_status(row, approved_by=[])

    def put_boxes(
        self,
        id_: str,
        boxes: Mapping[float, Floats | None],
        mode: Mode,
        models: Sequence[str] = (),
    ) -> None:
        """Boxes by time; None removes one. Those that no model made are key frames.

        A new run of tracking replaces the tracked boxes in its span, and never a key frame.
        """
        with self._editing() as rows:
            row, times_s = _find(rows, id_), np.array(list(boxes))
            kept = [x for x in row.get("boxes") or [] if not _replaced(x, times_s, bool(models))]
            taken_s = np.array([x["time_s"] for x in kept])
            new = [
                {"time_s": round(float(time_s), 4), "xyxy": np.round(box, 1).tolist()}
                | ({"tracked": True} if models else {})
                for time_s, box in boxes.items()
                if box is not None and not (abs(taken_s - time_s) < _SAME_FRAME_S).any()
            ]
            row["boxes"] = sorted(kept + new, key=lambda box: box["time_s"])
            tracked = [bool(box.get("tracked")) for box in row["boxes"]]
            row["models"] = sorted({*row.get("models", []), *models}) if any(tracked) else []
            row["made"] = (
                "manual"
                if not any(tracked)
                else mode
                if all(tracked) and models
                else "semi-automatic"
            )
            self._set_status(row, approved_by=[])

    def approve(self, id_: str, reviewer: str) -> None:
        if not (name := " ".join(reviewer.split())):
            raise InputError("Type your name as the reviewer first.")
        with self._editing() as rows:
            row = _find(rows, id_)
            names = {x.casefold(): x for x in [name, *row.get("approved_by", [])]}
            self._set_status(row, approved_by=sorted(names.values()))

    def delete(self, id_: str) -> None:
        with self._editing() as rows:
            rows.pop(id_, None)

    def undo(self) -> list[str]:
        """Takes back the latest edit, also one from before a restart. Returns its ids."""
        with self._editing(remember=False) as rows:
            if not (steps := sorted(self._history.glob("*.json"))):
                raise InputError("There is nothing to undo.")
            before = read_json(steps[-1])
            for id_, row in before.items():
                if row:
                    rows[id_] = row
                else:
                    rows.pop(id_, None)
        steps[-1].unlink()
        return list(before)

    def _set_status(self, row: Row, **fields: Any) -> None:
        row |= fields
        approved = len(row.get("approved_by", [])) >= self.settings.reviewers
        waiting = "model-labelled" if row.get("models") else "awaiting review"
        row["label_status"] = "approved" if approved else waiting

    @contextmanager
    def _editing(self, remember: bool = True) -> Iterator[dict[str, Row]]:
        self._history.mkdir(parents=True, exist_ok=True)
        with FileLock(self._history / "lock"):
            rows = deepcopy(before := self.rows())
            yield rows
            changed = [id_ for id_ in before | rows if before.get(id_) != rows.get(id_)]
            for id_ in changed:
                if id_ in rows:
                    validated(ClipRecord, rows[id_], id_)
            if changed and remember:
                step = 1 + max((int(x.stem) for x in self._history.glob("*.json")), default=0)
                write_json(self._history / f"{step:08}.json", {x: before.get(x) for x in changed})
            if changed or not self.path.exists():
                write_json_lines(self.path, list(rows.values()))


def _event_key(row: Row) -> tuple:
    """How an event was first given, so that importing its table again does not repeat it."""
    return tuple(row.get("added_as") or (row["video"], row["query"], row["start_s"], row["end_s"]))


def _find(rows: dict[str, Row], id_: str) -> Row:
    if id_ not in rows:
        raise InputError(f"There is no event {id_!r}. Choose or add one.")
    return rows[id_]


def _replaced(box: Row, times_s: Floats, by_model: bool) -> bool:
    if by_model:
        inside = times_s.min() - _SAME_FRAME_S < box["time_s"] < times_s.max() + _SAME_FRAME_S
        return inside and bool(box.get("tracked"))
    return bool((abs(times_s - box["time_s"]) < _SAME_FRAME_S).any())
