"""Spatio-temporal video grounding: given a video and a sentence, when and where?

Each public name is imported on first use, so that `import stg` costs nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "data.types": ("Dataset", "Interval", "Prediction", "Query", "Sample", "Tube"),
    "data.clip": ("Clip",),
    "data.errors": ("InputError",),
    "data.video": ("frame_times", "read_frames"),
    "data.load": ("load_dataset",),
    "data.audit": ("audit",),
    "methods.base": ("Method", "Predictor"),
    "methods.retrieval": ("Retriever", "Retrieving"),
    "methods.registry": ("make_method",),
    "runs.commands": ("run", "save_frames", "score"),
    "runs.runner": ("Cell", "run_cells"),
    "runs.run": ("Run", "load_run"),
    "viz.ground": ("ground",),
    "viz.widgets": ("Annotator", "Explorer", "Quiz"),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stg' has no attribute {name!r}")
    return getattr(import_module(f"stg.{_MODULES[name]}"), name)
