"""Methods by name."""

import importlib
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from stg.data.errors import InputError
from stg.data.files import read_text, validated
from stg.methods.base import Method

METHODS = {
    "prompt": "stg.methods.prompt:Prompt",
    "gram": "stg.methods.prompt:GramPrompt",
    "prior": "stg.methods.prior:Prior",
    "exemplar": "stg.methods.exemplar.method:Exemplar",
    "probe": "stg.methods.probe:Probe",
    "zoom": "stg.methods.composite:Zoom",
    "compose": "stg.methods.composite:Compose",
    "lora": "stg.methods.lora:Lora",
}
MethodLike = str | type[Method] | Method


def method_class(name: str) -> type[Method]:
    """One of ours, or a user's own as `file.py:Class` or `module:Class`."""
    source, _, attribute = METHODS.get(name, name).rpartition(":")
    if not source:
        raise InputError(f"There is no method {name!r}. Use {', '.join(METHODS)} or FILE.py:Class.")
    if source.endswith(".py"):
        found = _run_file(source, read_text(Path(source))).get(attribute)
    else:
        try:
            found = getattr(importlib.import_module(source), attribute, None)
        except ModuleNotFoundError as error:
            raise InputError(f"The method {name!r} cannot be imported: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{source} has no subclass of stg.Method named {attribute!r}.")
    return found


@cache
def _run_file(path: str, _version: str) -> dict[str, Any]:
    return runpy.run_path(path)


def method_name(method: Method) -> str:
    path = f"{type(method).__module__}:{type(method).__name__}"
    return next((name for name, ours in METHODS.items() if ours == path), type(method).__name__)


def make_method(method: MethodLike, /, **settings: Any) -> Method:
    """A method with these settings. Dotted names, such as `gram.tokens`, reach nested ones."""
    if isinstance(method, Method):
        kind, values = (
            type(method),
            {name: getattr(method, name) for name in method.model_fields_set},
        )
    else:
        kind, values = method_class(method) if isinstance(method, str) else method, {}
    for name, value in sorted(settings.items()):
        *path, last = name.split(".")
        level = values
        for step in path:
            inner = level.get(step) or {}
            level[step] = level = {"method": inner} if isinstance(inner, str) else dict(inner)
        level[last] = value
    return validated(
        kind, values, f"Settings of {method if isinstance(method, str) else kind.__name__}"
    )
