"""Where an experiment's parameters come from: its file, then a profile, then the user."""

import ast
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from stg.data.digest import digest
from stg.data.errors import InputError
from stg.data.files import read_text
from stg.data.load import dataset_tasks
from stg.data.settings import parse_yaml
from stg.methods.prompt import Prompt

_MERGED = ("settings", "gram")


def project_root() -> Path:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "params" / "profiles").is_dir():
            return folder
    raise InputError("Experiments run inside a clone of stg, where params/ and notebooks/ are.")


def read_params(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form `name: value`.")
    return values


def read_profile(profile: str, sections: Collection[str]) -> dict[str, dict[str, Any]]:
    """Parameters by experiment; those under `all` go to each."""
    folder = project_root() / "params" / "profiles"
    path = Path(profile) if profile.endswith((".yaml", ".yml")) else folder / f"{profile}.yaml"
    if not path.is_file():
        known = ", ".join(sorted(x.stem for x in folder.glob("*.yaml")))
        raise InputError(f"There is no profile {profile!r}. Use {known} or a YAML file.")
    values = read_params(path)
    for name, section in values.items():
        if name not in ("all", *sections) or not isinstance(section, dict | None):
            raise InputError(f"{path}: {name} is not a section. Use all, {', '.join(sections)}.")
    return {name: section or {} for name, section in values.items()}


def merged(fields: Collection[str], *layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. `model`, `dataset` and the settings of `prompt` are short forms."""
    values: dict[str, Any] = {name: {} for name in _MERGED}
    for name, value in (item for layer in layers for item in layer.items()):
        head, _, rest = name.partition(".")
        if head in _MERGED and (rest or isinstance(value, dict)):
            values[head] = values[head] | ({rest: value} if rest else value)
        elif name == "model":
            values["models"] = value
        elif name == "dataset":
            values["knowshow" if "pgr" in dataset_tasks(str(value)) else "anyground"] = value
        elif name not in fields and name in Prompt.model_fields:
            values["settings"] = values["settings"] | {name: value}
        else:
            values[name] = value
    return values


def folders(profile: str, overrides: Mapping[str, Any]) -> dict[str, Path]:
    """New parameters get folders of their own, so that a profile's figures stay as they are."""
    root, name = project_root(), Path(profile).stem
    if not overrides:
        return {"out": root / "figures" / name, "runs_out": root / "runs" / name}
    folder = root / "runs" / f"{name}-{digest(repr(sorted(overrides.items())))[:6]}"
    return {"out": folder / "figures", "runs_out": folder}


def notebook_parameters(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What the parameters cell, and the one that papermill adds after it, have assigned.

    The cells' source is read because a misspelt name is otherwise just one more variable.
    """
    names: list[str] = []
    for source in namespace["In"]:
        if source.startswith("# Parameters"):
            nodes = [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Name)]
            found = [x.id for x in nodes if isinstance(x.ctx, ast.Store)]
            names = [*names, *found] if source.startswith("# Parameters\n") else found
    return {name: namespace[name] for name in names if namespace[name] is not ...}
