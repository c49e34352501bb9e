"""What the two benchmarks hold, and what can be scored on them without looking."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd
import seaborn as sns
from IPython.display import Image
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from stg.data.audit import audit
from stg.data.load import load_dataset
from stg.data.types import KNOWSHOW_TASKS
from stg.experiments.base import Experiment
from stg.experiments.tables import means, sample_table
from stg.methods.prior import Prior
from stg.metrics.score import describe_samples
from stg.runs.run import Run
from stg.runs.runner import Cell
from stg.viz.charts import Panel, caption
from stg.viz.published import knowshow_panel
from stg.viz.style import COLOURS, GREY, styled


class Datasets(Experiment):
    name = "datasets"
    title = "AnyGroundBench: queries, event lengths and target sizes"

    option_seed: int = 0

    def cells(self) -> Iterator[Cell]:
        cells = [
            replace(x, limit=None)
            for x in self.grid("prior", Prior(), KNOWSHOW_TASKS, options="as released")
        ]
        shuffled = {**cells[-1].labels, "options": "shuffled"}
        yield from (*cells, replace(cells[-1], shuffle_options=self.option_seed, labels=shuffled))

    def statistics(self) -> Image:
        data = load_dataset(self.dataset("stvg"), "stvg", self.videos)
        splits = {"train": data.train, "test": data.test}
        table = pd.concat(
            describe_samples(samples).assign(
                id=[x.query.id for x in samples], split=split, synthetic=data.synthetic
            )
            for split, samples in splits.items()
            if samples
        ).reset_index(drop=True)
        test, palette = table[table.split == "test"], list(COLOURS[: table.split.nunique()])
        with styled():
            figure = Figure((11.1, 3.2))
            counts, lengths, areas = figure.subplots(1, 3)
            sns.countplot(table, y="domain", hue="split", palette=palette, saturation=1, ax=counts)
            counts.set(xlabel="queries", ylabel="")
            sns.move_legend(counts, "lower center", bbox_to_anchor=(0.5, 0.97), ncols=2, title=None)
            for ax, values, label, edges in (
                (lengths, test.duration_s, "event length (s)", (1, 3)),
                (areas, 100 * test.box_area, "target's share of the frame (%)", (2.6, 10)),
            ):
                sns.histplot(values[values > 0], log_scale=True, bins=16, color=palette[-1], ax=ax)
                ax.vlines(edges, 0, 1, GREY, "--", transform=ax.get_xaxis_transform())
                ax.set(xlabel=label, ylabel=f"test queries (n = {values.count()})")
                ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                ax.xaxis.set_major_formatter("{x:g}")
                ax.tick_params(axis="x", which="minor", labelbottom=False)
            figure.suptitle(self.title, fontweight="bold")
            coverage = f"{len(test)} of {data.full_size or len(test)}"
            figure.supxlabel(
                f"{caption(test.assign(coverage=coverage))}Dashed: the sensitivity bins.",
                color=GREY,
            )
        return self.save(figure, table)

    def findings(self) -> pd.DataFrame:
        """The audit of both benchmarks. Its CSV has every id."""
        tables = {x: audit(x, self.videos) for x in (self.dataset("stvg"), self.dataset("pgr"))}
        table = pd.concat(x.assign(dataset=name) for name, x in tables.items())
        self.save_table(table, "audit")
        return table.value_counts(["dataset", "task", "finding"], sort=False).to_frame()

    def priors(self, runs: Sequence[Run]) -> Image:
        accuracy = means(sample_table(runs[:-1]), ["scenario"]).drop(columns="prior")
        actions = means(sample_table(runs[-2:], metric="action_right"), ["options"]).drop(
            columns="prior"
        )
        panels = [
            Panel(accuracy, "scenario", "One fixed box and time", "accuracy (%)"),
            Panel(actions, "options", "TGR: an option chosen by its place", "right action (%)"),
            knowshow_panel(2),
        ]
        return self.show(panels, "prior", "Know-Show without looking at the video")
