"""Settings that users give by name, in a file or on the command line."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import yaml
from pydantic import BaseModel, ConfigDict

from stg.data.errors import InputError

_WORDS = {"true": True, "false": False, "null": None, "none": None, "~": None, "": None}


class Settings(BaseModel):
    """Frozen, validated settings. An unknown name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Fields that cannot change an answer, such as a batch size. Those of base classes add up.
    neutral: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        """All that decides the answers, as JSON. Extend it to add a model's revision."""
        neutral = {name for base in type(self).__mro__ for name in vars(base).get("neutral", ())}
        values = self.model_dump(mode="json", exclude=neutral)
        for name in values:
            if isinstance(nested := getattr(self, name), Settings):
                values[name] = {"class": type(nested).__name__, **nested.identity()}
        return values


def parse_yaml(text: str, place: object) -> Any:
    """Scalars other than true, false and null stay text, for the setting's own type to read.

    YAML alone would turn the revision 007 into 7, and the domain `no` into false.
    """

    def convert(node: yaml.Node | None) -> Any:
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value]
            if twice := [key for key in keys if keys.count(key) > 1]:
                raise InputError(f"{place}: {twice[0]} is given twice. Keep one.")
            return {key.value: convert(value) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            return [convert(member) for member in node.value]
        if node is None or getattr(node, "style", None):
            return node and node.value
        return _WORDS.get(node.value.lower(), node.value)

    try:
        return convert(yaml.compose(text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{place} is not valid YAML: {' '.join(str(error).split())}") from error


def split_assignments(line: str) -> list[str]:
    """Splits before each `name=`, so a list or a path may hold spaces, with or without quotes."""
    parts = re.split(r"\s+(?=[A-Za-z_][\w.]*=)", line.strip())
    return [re.sub(r"""^([^=]*)=(["'])(.*)\2$""", r"\1=\3", x) for x in parts if x]


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not KEY=VALUE. Quote a value that has spaces.")
        structured = text.lstrip().startswith(("[", "{"))
        values[name.strip()] = (
            parse_yaml(text, name) if structured else _WORDS.get(text.lower(), text)
        )
    return values
