"""Reading the files that people type or save, and writing files whole or not at all."""

import csv
import io
import json
import math
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from stg.data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_json(path: Path) -> Any:
    return _parse_json(read_text(path), str(path))


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place for messages."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def read_json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    return ((place, _parse_json(line, place)) for place, line in read_lines(path))


def _parse_json(text: str, place: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            keys = [key for key, _ in pairs]
            raise InputError(f"{place}: {max(keys, key=keys.count)!r} is given twice. Keep one.")
        return entries

    try:
        return json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON: {error}.") from error


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows below the first one that names the required columns, each after its place."""
    text = read_text(path)
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            names = ([re.sub(r"\W+", "_", x.lower()).strip("_") for x in row] for row in rows)
            headers = ([(aliases or {}).get(name, name) for name in row] for row in names)
            header = next((row for row in headers if set(required) <= set(row)), None)
            if header is None:
                continue
            if twice := [name for name in required if header.count(name) > 1]:
                raise InputError(f"{path} has two columns for {twice[0]}. Keep one.")
            for row in rows:
                place, cells = f"{path}, row {rows.line_num}", [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise InputError(f"{place} has too many cells. Quote text with {delimiter!r}.")
                if any(cells):
                    yield place, dict(zip(header, cells + [""] * len(header), strict=False))
        except csv.Error as error:
            raise InputError(f"{path}, row {rows.line_num}: {error}. Check its quotes.") from error
        return
    raise InputError(f"{path} needs a header row with the columns {', '.join(required)}.")


_SECONDS = re.compile(
    r"(-?)((?:\d+:){0,2})((?:\d+(?:[.,]\d*)?|\.\d+)(?:e[+-]?\d\d?)?)\s*(?:s|secs?|seconds?)?", re.I
)


def parse_seconds(value: object) -> float:
    """Seconds from a number, or text such as "7.5", "7,5 s", "01:07.5" or "0:01:07"."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e9:
        return float(value)
    match = _SECONDS.fullmatch(value.strip()) if isinstance(value, str) else None
    if not match or len(match[0]) > 32:
        raise ValueError(f"{value!r} is not a time; write seconds, MM:SS or H:MM:SS")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[2] + match[3]):
        raise ValueError(f"the comma in {value!r} may mark thousands or decimals; write a point")
    parts = [*match[2].split(":")[:-1], match[3].replace(",", ".")]
    seconds = math.fsum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
    return -seconds if match[1] else seconds


Seconds = Annotated[float, BeforeValidator(parse_seconds)]


def validated(model: type[Model], values: Any, place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_describe(model, fault) for fault in error.errors()[:5]]
        raise InputError(f"{place}: {'; '.join(faults)}.") from None


def _describe(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = f" (known: {', '.join(sorted(model.model_fields))})" if "." not in name else ""
        return f"unknown name {name!r}{known}"
    if fault["type"] == "missing":
        return f"{name} is missing"
    if fault["type"] == "value_error":
        return f"{name}: {fault['ctx']['error']}".removeprefix(": ")
    return f"{name}: {fault['msg']}, not {str(fault['input'])[:60]!r}".removeprefix(": ")


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Report a record that lacks its format's keys or types as a fault of the file."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing.") from error
    except (TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{place} does not follow the format: {error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n")


def write_json_lines(path: Path, rows: Sequence[Any]) -> None:
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    write_text(path, table.to_csv(index=False, float_format="%.12g", lineterminator="\n"))
