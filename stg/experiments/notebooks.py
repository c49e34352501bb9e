"""Runs the experiments' notebooks through papermill."""

import logging
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import papermill
from nbclient.exceptions import DeadKernelError

from stg.data.errors import InputError
from stg.experiments import EXPERIMENTS
from stg.experiments.base import Experiment
from stg.experiments.params import folders, project_root
from stg.experiments.preflight import preflight
from stg.experiments.report import write_report


def run_notebook(
    name: str, profile: str = "quick", overrides: Mapping[str, Any] | None = None
) -> Path:
    """Returns the folder of its figures."""
    name = Path(name).stem.lstrip("0123456789_")
    if name not in EXPERIMENTS:
        raise InputError(f"There is no notebook {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    return _run({name: dict(overrides or {})}, profile, overrides or {})[0].out


def reproduce(profile: str = "quick", overrides: Mapping[str, Any] | None = None) -> Path:
    """Returns the report. A parameter of only some experiments goes to those alone."""
    overrides = overrides or {}
    known = {field for kind in EXPERIMENTS.values() for field in kind.model_fields}
    given = {
        name: {k: v for k, v in overrides.items() if k in kind.model_fields or k not in known}
        for name, kind in EXPERIMENTS.items()
    }
    return write_report(_run(given, profile, overrides), Path(profile).stem)


def _run(
    given: Mapping[str, dict[str, Any]], profile: str, overrides: Mapping[str, Any]
) -> Sequence[Experiment]:
    where = {name: str(path) for name, path in folders(profile, overrides).items()}
    experiments = [EXPERIMENTS[name].load(profile, **where | x) for name, x in given.items()]
    preflight([cell for x in experiments for cell in x.cells()], local=not experiments[0].ray)
    for experiment in experiments:
        started_s = time.monotonic()
        print(f"{experiment.name}: {experiment.title}", flush=True)
        _execute(experiment, {"profile": profile, "overrides": where | given[experiment.name]})
        print(f"{experiment.name}: done in {time.monotonic() - started_s:.0f} s", flush=True)
    return experiments


def _execute(experiment: Experiment, parameters: dict[str, Any]) -> None:
    source = project_root() / "notebooks" / f"{experiment.name}.ipynb"
    executed = experiment.runs_out / source.name
    executed.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            source,
            executed,
            parameters,
            cwd=project_root(),
            progress_bar=False,
            request_save_on_cell_execute=False,
            log_output=True,
            stderr_file=sys.stderr,  # the kernel's progress bars
            extra_arguments=["--IPKernelApp.log_level=ERROR"],
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(f"{source.name} stopped: {error.evalue} See {executed}.") from error
    except DeadKernelError as error:
        raise InputError(
            f"The kernel of {source.name} died, perhaps for lack of memory. Its finished answers "
            "are stored, so running it again resumes."
        ) from error
