"""Finds the JSON-like objects in a reply, however they are wrapped, broken or cut off.

A reply is cut into flat, short objects first, and each is repaired alone. So one bad row costs
only itself, and the time taken is linear in the reply's length.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import json_repair

_LONGEST_FIELD = 400
_KEY = re.compile(
    r"""(?:["']([A-Za-z][\w -]{0,40})["']|(?<![\w"'])([A-Za-z]\w{0,40}))\s{0,9}[:=]"""
)
_NESTED_BOX = re.compile(
    r"""\{\s{0,40}["']?b?box(?:_2d)?["']?\s{0,9}:\s{0,9}(\[[^\]{}]{0,99}\])\s{0,40}\}"""
)
_BARE_CLOCK = re.compile(r"^\s*(\d+(?::\d\d){1,2}(?:\.\d+)?)")
_TOKEN_ROW = re.compile(
    r"<TEMP-(\d{3})>\s?:\s?\[<WIDTH-(\d{3})><HEIGHT-(\d{3})><WIDTH-(\d{3})><HEIGHT-(\d{3})>\]"
)
_LAST_TOKEN = 99


def find_rows(text: str) -> Iterator[dict[str, Any]]:
    for step, *corners in _TOKEN_ROW.findall(text):  # LLaVA-ST writes special tokens
        yield {"frame": int(step), "box": [int(value) / _LAST_TOKEN for value in corners]}
    text = re.sub(r"(?<=[\"'a-z]:)\s?" + _NESTED_BOX.pattern, r" \1", text)
    pieces = re.split(r"[{}]", text)
    for number, piece in enumerate(pieces, 1):
        keys, row = list(_KEY.finditer(piece)), dict[str, Any]()
        for key, following in zip(keys, [*keys[1:], None], strict=False):
            name = re.sub(r"[ -]", "_", (key[1] or key[2]).lower())
            if name in row:  # a dropped brace, or a key said twice
                yield row
                row = {}
            value = piece[key.end() : following.start() if following else None][:_LONGEST_FIELD]
            row[name] = _value(value, may_be_cut=number == len(pieces) and not following)
        if row:
            yield row


def _value(text: str, may_be_cut: bool) -> Any:
    text = text.strip()
    if text.startswith("["):
        if "]" not in text:  # its last number may have lost digits
            return None
        text = "[" + text[: text.index("]") + 1].lstrip("[ \n")
    elif may_be_cut and text[-1:].isdigit():
        return None
    text = _BARE_CLOCK.sub(r'"\1"', text).rstrip(", \n")
    try:
        return json.loads(text)
    except ValueError:
        pass
    if text.count("[") > 2:
        return None
    try:
        repaired = json_repair.loads(f'{{"value": {text}}}', skip_json_loads=True)
    except (ValueError, RecursionError):
        return None
    return repaired.get("value") if isinstance(repaired, dict) else None
