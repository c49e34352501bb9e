"""Know-Show's experiments: its Tables 2 to 9 and Figure 7."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pandas as pd
from IPython.display import Image
from pydantic import Field, PositiveInt

from stg.data.types import KNOWSHOW_TASKS, Sample, Task
from stg.experiments.base import Experiment, Several, model_label
from stg.experiments.tables import all_metrics, means, sample_table, task_panels
from stg.methods.prompt import Style
from stg.metrics.evidence import evidence_shares
from stg.runs.run import Run
from stg.runs.runner import Cell
from stg.viz.charts import Panel, caption
from stg.viz.overlay import Overlay, evidence_sheet
from stg.viz.published import knowshow_panel

_ACCURACY = "accuracy (%)"


class _Scenarios(Experiment):
    tasks: Several[Task] = Field(list(KNOWSHOW_TASKS))
    pooled: bool = False  # one point for all scenarios together, where there are few queries

    def panels(self, samples: pd.DataFrame, x: str, joined: bool = False) -> list[Panel]:
        samples = samples[samples.task.isin(KNOWSHOW_TASKS)]
        groups = (
            [("Know-Show, all scenarios", samples)]
            if self.pooled
            else samples.groupby("scenario", sort=False)
        )
        return [Panel(means(rows, [x]), x, str(name), _ACCURACY, joined) for name, rows in groups]


class KnowShow(_Scenarios):
    name = "knowshow"
    title = "Know-Show: grounded reasoning"

    def cells(self) -> Iterator[Cell]:
        for label, method in self.methods():
            yield from self.grid(label, method)
        yield from self.grid(
            f"{model_label(self.models[0])} + GRAM", self.prompt(self.models[0], gram={})
        )

    def figure(self, runs: Sequence[Run]) -> Image:
        spatial = [run for run in runs if run.dataset.task != "tgr"]
        panels = []
        for iou in (0.25, 0.5) if spatial else ():
            table = means(sample_table(spatial, metric=f"correct@{iou}"), ["scenario"])
            panels.append(Panel(table, "scenario", f"Right time and boxes, IoU {iou}", _ACCURACY))
        if temporal := [run for run in runs if run.dataset.task == "tgr"]:
            tables = [
                sample_table(temporal, metric=f"correct@{x}s").assign(within=f"{x} s")
                for x in (2, 4, 6)
            ]
            panels.append(
                Panel(
                    means(pd.concat(tables), ["within"]),
                    "within",
                    "TGR: right action and time",
                    _ACCURACY,
                    True,
                )
            )
        return self.show([*panels, knowshow_panel(2), knowshow_panel(5, 0.5), knowshow_panel(3)])

    def table(self, runs: Sequence[Run]) -> pd.DataFrame:
        return self.save_table(all_metrics(runs), "table")


class GramAblation(_Scenarios):
    name = "gram"
    title = "GRAM: what does each part add?"

    variants: dict[str, dict[str, Any] | None]  # by label: GRAM's settings, or null for none

    def cells(self) -> Iterator[Cell]:
        for model in self.models:
            for variant, gram in self.variants.items():
                yield from self.grid(model_label(model), self.prompt(model, gram), variant=variant)

    def figure(self, runs: Sequence[Run]) -> Image:
        return self.show([*self.panels(sample_table(runs), "variant"), knowshow_panel(4)])

    def shares(self, runs: Sequence[Run]) -> Image:
        """How often the chosen tokens fall inside the truth, against chance."""
        keys = ["method", "variant", "task", "id"]
        rows = [
            run.manifest["labels"] | {"id": sample.query.id} | shares
            for run, sample, trace in _traces(runs)
            if (shares := evidence_shares(sample, trace))
        ]
        names = {
            "in_window": "In the true window",
            "in_window_and_box": "In the true window and box",
        }
        columns = [*keys, *names, *(f"chance_{x}" for x in names)]
        scored = sample_table(runs).drop(columns="in_window", errors="ignore")
        samples = scored.merge(pd.DataFrame(rows, columns=columns), on=keys)
        panels = []
        for name, title in names.items():
            chosen = samples.assign(share=100 * samples[name])
            chance = samples.assign(share=100 * samples[f"chance_{name}"], method="chance")
            table = means(pd.concat([chosen, chance]), ["variant"], "share")
            panels.append(Panel(table, "variant", title, "inserted tokens (%)"))
        return self.show(panels, "shares", "GRAM: does the evidence point at the truth?")

    def evidence(self, runs: Sequence[Run]) -> Image:
        """The first question that has evidence, and each variant's last step on it."""
        traces = [x for x in _traces(runs) if x[2]["steps"]]
        first, sample = traces[0][:2] if traces else (runs[0], runs[0].samples[0])
        steps = [
            (f"{run.manifest['labels']['variant']}, step {len(trace['steps'])}", trace["steps"][-1])
            for run, other, trace in traces
            if other.query == sample.query
        ]
        note = caption(pd.DataFrame({"synthetic": [first.dataset.synthetic]}))
        note += "Yellow: inserted tokens. Blue: true boxes." if steps else "Nothing was inserted."
        figure = evidence_sheet(
            sample.query.text, Overlay(sample.query.clip, truth=sample.truth), steps, note
        )
        rows = [
            [name, step["text"], time_s, *region]
            for name, step in steps
            for time_s, region in zip(step["times_s"], step["regions_xyxy"], strict=True)
        ]
        table = pd.DataFrame(rows, columns=["step", "text", "time_s", "x0", "y0", "x1", "y1"])
        return self.save(figure, table, "evidence")


def _traces(runs: Sequence[Run]) -> Iterator[tuple[Run, Sample, dict[str, Any]]]:
    for run in runs:
        for sample in run.samples:
            result = run.results.get(sample.query.id)
            if result and (trace := result.answer.details.get("gram")):
                yield run, sample, trace


class Styles(_Scenarios):
    name = "styles"
    title = "Know-Show: prompt styles"

    styles: Several[Style]

    def cells(self) -> Iterator[Cell]:
        for style in self.styles:
            for label, method in self.methods(style=style):
                yield from self.grid(label, method, style=style)

    def figure(self, runs: Sequence[Run]) -> Image:
        return self.show(
            [*self.panels(sample_table(runs), "style"), knowshow_panel(6), knowshow_panel(7)]
        )

    def seconds(self, runs: Sequence[Run]) -> Image:
        table = means(sample_table(runs), ["style"], "seconds")
        panel = Panel(table, "style", "Time to compute an answer", "seconds per question")
        return self.show([panel], "seconds", "Know-Show: what each style costs")


class _Sweep(_Scenarios):
    """One frame setting, for GRAM on Know-Show and for the operators on AnyGroundBench."""

    setting: ClassVar[str]
    published: ClassVar[int]

    values: Several[PositiveInt]
    operator_values: Several[PositiveInt]
    operator_tasks: Several[Task] = Field(default=["stvg"])

    def cells(self) -> Iterator[Cell]:
        for varied in ({self.setting: x} for x in self.values):
            for model in self.models:
                method = self.prompt(model, {}, **varied)
                yield from self.grid(f"{model_label(model)} + GRAM", method, (), **varied)
        for varied in ({self.setting: x} for x in self.operator_values):
            for label, method in self.other_methods(**varied):
                yield from self.grid(label, method, self.operator_tasks, **varied)

    def figure(self, runs: Sequence[Run]) -> Image:
        samples = sample_table(runs, self.iou)
        operators = task_panels(samples, self.setting, True, " on AnyGroundBench")
        return self.show(
            [*self.panels(samples, self.setting, True), *operators, knowshow_panel(self.published)]
        )


class Resolution(_Sweep):
    name = "resolution"
    title = "Does a sharper frame help?"
    setting = "long_side"
    published = 8


class Frames(_Sweep):
    name = "frames"
    title = "Do more frames help?"
    setting = "frames"
    published = 9
