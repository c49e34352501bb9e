"""AnyGroundBench's four experiments, and the comparison of all adaptation operators."""

from collections.abc import Iterator, Sequence

import pandas as pd
from IPython.display import Image
from pydantic import NonNegativeInt

from stg.data.errors import InputError
from stg.experiments.base import Experiment, Several, model_label
from stg.experiments.tables import all_metrics, means, paired, sample_table, task_panels
from stg.methods.base import Method
from stg.methods.composite import leaves, with_settings
from stg.methods.retrieval import Retrieving
from stg.runs.run import Run
from stg.runs.runner import Cell
from stg.viz.charts import Panel
from stg.viz.published import anyground_panel


class Shots(Experiment):
    name = "shots"
    title = "Do more examples help?"

    shots: Several[NonNegativeInt]

    def cells(self) -> Iterator[Cell]:
        for shots in self.shots:
            for label, method in self.models_and_learners(shots):
                yield from self.grid(label, method, shots=shots)

    def models_and_learners(self, shots: int) -> Iterator[tuple[str, Method]]:
        """An operator that learns from examples has no zero-shot point."""
        for model in self.models:
            yield model_label(model), self.prompt(model, shots=shots)
        for label, method in self.other_methods():
            if shots or not any(isinstance(x, Retrieving) and x.shots for x in leaves(method)):
                yield label, with_settings(method, {"shots": shots})

    def figure(self, runs: Sequence[Run]) -> Image:
        return self.show(task_panels(sample_table(runs, self.iou), "shots", joined=True))


class Main(Shots):
    name = "main"
    title = "AnyGroundBench: models, domains and tasks"

    def figure(self, runs: Sequence[Run]) -> Image:
        by_shots = sample_table(runs, self.iou).groupby("shots")
        panels = [
            x for n, rows in by_shots for x in task_panels(rows, "domain", suffix=f", {n}-shot")
        ]
        return self.show([*panels, anyground_panel()])

    def table(self, runs: Sequence[Run]) -> pd.DataFrame:
        return self.save_table(all_metrics(runs), "table")


class Retrieval(Experiment):
    name = "retrieval"
    title = "Which examples should be retrieved?"

    retrievals: Several[str]

    def cells(self) -> Iterator[Cell]:
        for retrieval in self.retrievals:
            for label, method in self.methods(retrieval=retrieval):
                yield from self.grid(label, method, retrieval=retrieval)

    def figure(self, runs: Sequence[Run]) -> Image:
        return self.show(task_panels(sample_table(runs, self.iou), "retrieval"))


class Sensitivity(Experiment):
    name = "sensitivity"
    title = "Short events and small targets"

    def cells(self) -> Iterator[Cell]:
        for label, method in self.methods():
            yield from self.grid(label, method)

    def figure(self, runs: Sequence[Run]) -> Image:
        samples = sample_table(runs, self.iou)
        by_duration = task_panels(
            samples[samples.task != "svg"], "duration_bin", True, " by event length"
        )
        by_area = task_panels(
            samples[samples.task != "tvg"], "area_bin", True, " by share of the frame"
        )
        return self.show(by_duration + by_area)


class Operators(Experiment):
    name = "operators"
    title = "Adaptation operators: accuracy"

    reference: str  # the operator that paired differences are taken from

    def cells(self) -> Iterator[Cell]:
        if self.reference not in self.operators:
            raise InputError(
                f"reference is {self.reference!r}. Use one of {', '.join(self.operators)}."
            )
        for label, method in self.other_methods():
            yield from self.grid(label, method)

    def figure(self, runs: Sequence[Run]) -> Image:
        samples = sample_table(runs, self.iou)
        differences = means(paired(samples, self.reference), ["task"], "difference")
        metric = f"IoU@{self.iou:g}" if self.iou else "mean IoU"
        return self.show(
            [
                Panel(means(samples, ["task"]), "task", "Accuracy", f"{metric} (%)"),
                Panel(differences, "task", f"Paired difference from {self.reference}", "points"),
            ]
        )

    def seconds(self, runs: Sequence[Run]) -> Image:
        table = means(sample_table(runs), ["task"], "seconds")
        panel = Panel(table, "task", "Time to compute an answer", "seconds per query", log=True)
        return self.show([panel], "seconds", "Adaptation operators: cost")
