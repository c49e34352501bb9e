"""One self-contained page with every figure, table and setting."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd
import yaml

from stg.data.files import read_text, write_text
from stg.experiments.base import Experiment


def write_report(experiments: Sequence[Experiment], profile: str) -> Path:
    sections = []
    for experiment in experiments:
        results = []
        for path in sorted(experiment.out.glob(f"{experiment.name}*.csv")):
            picture = path.with_suffix(".png")
            png = base64.b64encode(picture.read_bytes()).decode() if picture.exists() else None
            table = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
            results.append({"name": path.name, "png": png, "table": table})
        settings = experiment.model_dump(mode="json", exclude={"out", "runs_out"}, fallback=repr)
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        sections.append({"experiment": experiment, "results": results, "settings": text})
    template = jinja2.Template(read_text(Path(__file__).with_suffix(".html")), autoescape=True)
    path = experiments[0].out / "report.html"
    write_text(path, template.render(profile=profile, sections=sections))
    return path
