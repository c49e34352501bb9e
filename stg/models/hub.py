"""Finds a checkpoint, by hub id or folder, and names its exact revision. No torch is imported."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from stg.data.digest import digest, file_digest
from stg.data.errors import SetupError

_FILES = ("*.json", "*.txt", "*.jinja", "*.model", "*.safetensors", "*.py")


def revision_of(model: str, revision: str | None = None) -> str:
    """A hub model's commit, or a digest of a folder's files."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return config_path(model, revision).parent.name
    files = sorted(path for pattern in _FILES for path in folder.glob(pattern))
    return digest({path.name: file_digest(path) for path in files})


@cache
def config_path(model: str, revision: str | None = None) -> Path:
    """A model that is already downloaded keeps its revision, and needs no network."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder / "config.json"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "config.json", revision=revision)
        found = isinstance(cached, str) and cached
        return Path(found or hf_hub_download(model, "config.json", revision=revision))
    except Exception as error:
        raise _unavailable(model, error) from error


@cache
def checkpoint_folder(model: str, revision: str | None = None) -> Path:
    """The checkpoint's folder, downloaded if need be."""
    folder = config_path(model, revision).parent
    if not Path(model).expanduser().is_dir() and not _whole(folder).exists():
        _snapshot(model, folder.name)
        with suppress(OSError):  # a shared hub cache may be read-only
            _whole(folder).touch()
    return folder


def weight_bytes(model: str, revision: str | None = None) -> int:
    folder = config_path(model, revision).parent
    if Path(model).expanduser().is_dir() or _whole(folder).exists():
        return sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    files = _snapshot(model, folder.name, dry_run=True)
    return sum(x.file_size for x in files if x.filename.endswith(".safetensors"))


def _whole(folder: Path) -> Path:
    """Marks a finished download. Only the hub could otherwise say that no file is lacking."""
    return folder / ".stg-whole"


def _snapshot(model: str, commit: str, **options: Any) -> Any:
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(model, revision=commit, allow_patterns=list(_FILES), **options)
    except Exception as error:
        raise _unavailable(model, error) from error


def _unavailable(model: str, error: Exception) -> SetupError:
    cause = str(error).strip().split("\n")[0]
    return SetupError(
        f"The model {model} is not a folder and cannot be downloaded ({cause}) "
        "Check its name and the network, or give the folder of a copy."
    )
