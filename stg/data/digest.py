"""Content digests, from which every cache key is made."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stg.data.cache import feature_cache
from stg.data.clip import Clip
from stg.data.errors import InputError
from stg.data.types import Query, Sample


def digest(*values: Any) -> str:
    """A digest of JSON values, arrays and dataclasses. Ids and paths do not enter it."""
    text = json.dumps(values, default=_content, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes, read again only once the file has been touched."""
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    return _file_digest(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=2**16)
def _file_digest(path: Path, version: tuple[int, ...]) -> str:
    def read(_: list[int]) -> list[Any]:
        with path.open("rb") as file:
            return [np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)]

    return feature_cache().fetch([f"sha256 {path.resolve()} {version}"], read)[0].tobytes().hex()


def _content(value: Any) -> Any:
    match value:
        case Clip():
            span_s = [value.file_start_s, value.file_end_s, value.declared_duration_s]
            return [file_digest(value.path), span_s, value.declared_size_wh]
        case Query():
            return [value.task, value.text, value.clip, value.window, value.options]
        case Sample():
            return [value.query, value.truth]
        case np.ndarray() | np.generic():
            return value.tolist()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"a {type(value).__name__} has no content digest")
