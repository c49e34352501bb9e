"""The result store: answers by content key, as JSON lines that are only ever appended.

Each writer has files of its own, so processes and machines that share the folder need no locks,
and stores merge by copying. Of two answers with one key, the earlier is the answer.
"""

import json
import os
import time
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from stg.data.cache import cache_dir
from stg.data.errors import SetupError
from stg.data.records import from_record, to_record
from stg.methods.base import Answer
from stg.methods.dialect import Dialect

FORMAT = 1


@dataclass(frozen=True)
class Result:
    """An answer and what it cost to compute, or why there is none."""

    answer: Answer = field(default_factory=Answer)
    seconds: float = 0.0
    error: str | None = None

    def to_json(self) -> dict[str, Any]:
        answer = self.answer
        return {
            "format": FORMAT,
            "seconds": self.seconds,
            "error": self.error,
            "prediction": answer.prediction and to_record(answer.prediction),
            "reply": answer.reply,
            "dialect": answer.dialect and asdict(answer.dialect),
            "details": dict(answer.details),
        }

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> "Result":
        check_format(row["format"], "An answer")
        prediction = None if row["prediction"] is None else from_record(row["prediction"])
        dialect = row["dialect"] and Dialect(**row["dialect"])
        return cls(
            Answer(prediction, row["reply"], dialect, row["details"]), row["seconds"], row["error"]
        )


def check_format(version: int, what: object) -> None:
    if version > FORMAT:
        raise SetupError(f"{what} has format {version}, from a newer stg. Upgrade stg.")


class Store:
    """A shelf holds the answers of one method with one set of settings."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_dir() / "answers"
        self._file_name = f"{uuid.uuid4().hex}.jsonl"

    def read(self, shelf: str) -> dict[str, Result]:
        rows = []
        for path in (self.folder / shelf).glob("*.jsonl"):
            for line in path.read_bytes().splitlines():
                try:
                    rows.append(json.loads(line))
                except ValueError:  # torn by a kill or a full disk, so it was never finished
                    continue
        rows.sort(key=lambda row: row["stored_at"], reverse=True)
        return {row["key"]: Result.from_json(row) for row in rows}

    def add(self, shelf: str, key: str, result: Result) -> None:
        line = json.dumps({"key": key, "stored_at": time.time(), **result.to_json()})
        try:
            (self.folder / shelf).mkdir(parents=True, exist_ok=True)
            with (self.folder / shelf / self._file_name).open("a", encoding="utf-8") as file:
                file.write(line + "\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self._file_name = f"{uuid.uuid4().hex}.jsonl"  # nothing may follow a torn line
            raise storage_fault(error) from error


def storage_fault(error: Exception) -> SetupError:
    return SetupError(
        f"Cannot write to {cache_dir()}: {error}. Finished answers are kept. "
        "Free some space, or set STG_CACHE to another folder, and run again."
    )
