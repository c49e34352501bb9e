"""The explorer: stored runs, their scores under filters, and each sample on its video."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from stg.data.errors import InputError
from stg.data.files import write_csv
from stg.data.types import Floats, Interval, Sample
from stg.runs.run import Run, load_run
from stg.viz import charts
from stg.viz.browse import ORDERS, View, find_runs, summarise_selection
from stg.viz.overlay import Overlay, evidence_by_time
from stg.viz.style import EVIDENCE, GREY, PREDICTED, TRUE, save_figure
from stg.viz.widgets.parts import Panel, row, sized, views
from stg.viz.widgets.player import Player, ticks

_FILTERS = {
    "domain": "domain",
    "task": "task",
    "duration_bin": "duration",
    "area_bin": "box size",
    "status": "status",
    "outcome": "outcome",
}
_LISTED = 500


class Explorer(Panel):
    def __init__(self, folder: Path | str = "runs") -> None:
        super().__init__()
        self._folder = Path(folder)
        self._paths, self._load = find_runs(self._folder), cache(load_run)
        if not self._paths:
            raise InputError(
                f"{self._folder.absolute()} holds no run. "
                "`make reproduce` and `stg run --out` write them."
            )
        self._table, self._evidence = pd.DataFrame(), dict[float, Floats]()
        self._search = w.Text(placeholder="Find runs, such as: exemplar stvg", **sized("98%"))
        self.runs = w.SelectMultiple(options=list(self._paths), rows=5, **sized("98%"))
        self.filters = {
            k: w.Dropdown(description=x, options=["all"], **sized()) for k, x in _FILTERS.items()
        }
        self.iou = w.FloatSlider(
            0.3, min=0.05, max=0.95, step=0.05, description="IoU", **sized("260px")
        )
        self.delta = w.FloatSlider(
            2, min=0.5, max=10, step=0.5, description="time tolerance (s)", **sized("320px")
        )
        self.order = w.Dropdown(options=ORDERS, description="sort", **sized())
        self.samples = w.Select(rows=8, **sized("98%"))
        self.step = w.Dropdown(description="GRAM step", **sized("98%"))
        self.scores, self.heading, self.details, self.player = (
            w.HTML(),
            w.HTML(),
            w.HTML(),
            Player(),
        )
        side = [self.order, self.samples, self.step, self.details]
        saving = [
            self.button("Save figure", self.save_figure),
            self.button("Save clip", self.save_clip),
        ]
        self.children = [
            self._search,
            self.runs,
            row(*self.filters.values()),
            row(self.iou, self.delta, *saving),
            self.message,
            self.scores,
            w.HBox(
                [
                    w.VBox([self.heading, self.player], layout={"flex": "0 1 655px"}),
                    w.VBox(side, layout={"flex": "1 1 260px"}),
                ],
                layout={"flex_flow": "row wrap"},
            ),
        ]
        self.watch(self._find, self._search)
        self.watch(self._choose_runs, self.runs)
        self.watch(self._refresh, *self.filters.values(), self.iou, self.delta, self.order)
        self.watch(self._open_sample, self.samples)
        self.watch(self._show_step, self.step)
        names = list(self._paths)
        self.runs.value = (next((x for x in names if "exemplar, stvg" in x), names[0]),)

    @property
    def _runs(self) -> dict[str, Run]:
        return {name: self._load(self._paths[name]) for name in self.runs.value}

    def _find(self) -> None:
        words, chosen = self._search.value.lower().split(), self.runs.value
        with self.filling():
            self.runs.options = [
                x for x in self._paths if x in chosen or all(word in x.lower() for word in words)
            ]
            self.runs.value = chosen

    def _choose_runs(self) -> None:
        self.say("Ctrl-click or Cmd-click a second run to compare the two.")
        if not self.runs.value:
            return
        table = View().select(self._runs)
        with self.filling():
            for column, control in self.filters.items():
                levels = {*table.reindex(columns=[column])[column].dropna()} - {""}
                levels |= {"right", "wrong time", "wrong place"} if column == "outcome" else set()
                kept, control.options = control.value, ["all", *sorted(levels)]
                control.value = kept if kept in levels else "all"
        self._refresh()

    def _refresh(self) -> None:
        if not (runs := self._runs):
            return
        filters = {k: x.value for k, x in self.filters.items() if x.value != "all"}
        view = View(round(self.iou.value, 2), self.delta.value, filters, self.order.value)
        self._table = table = view.select(runs)
        summary = summarise_selection(table, runs)
        note = charts.caption(summary) if len(table) else "No sample passes these filters."
        note += f"The list has the first {_LISTED} of {len(table)} samples." * (
            len(table) > _LISTED
        )
        self.scores.value = views.scores(summary.to_dict("records"), note)
        options = [
            (
                f"{x.score:.2f}  {x.outcome}  {x.id}"
                + f"  ({x.gain:+.2f})  {x.run}" * (len(runs) > 1),
                (x.run, x.id),
            )
            for x in table.head(_LISTED).itertuples()
        ]
        kept, keys = self.samples.value, [key for _, key in options]
        with self.filling():
            self.samples.options = options
            stays = kept in keys and self.order.value == ORDERS[0]
            self.samples.value = kept if stays else next(iter(keys), None)
        self._open_sample()

    def _current(self) -> tuple[Run, Sample, Overlay]:
        if self.samples.value is None:
            raise InputError("Choose a sample first.")
        name, id_ = self.samples.value
        run = self._load(self._paths[name])
        sample = next(x for x in run.samples if x.query.id == id_)
        found = run.outcomes.get(id_)
        return (
            run,
            sample,
            Overlay(sample.query.clip, None if isinstance(found, str) else found, sample.truth),
        )

    def _details(self) -> dict[str, Any]:
        run, sample, _ = self._current()
        result = run.results.get(sample.query.id)
        return (
            {"reply": result.answer.reply, "error": result.error, **result.answer.details}
            if result
            else {}
        )

    def _open_sample(self) -> None:
        self.step.layout.display = "none"
        if self.samples.value is None:
            self.heading.value = self.details.value = ""
            self.player.load(None)
            return
        (run, sample, overlay), details = self._current(), self._details()
        judged = self._table[
            (self._table.run == self.samples.value[0]) & (self._table.id == sample.query.id)
        ].iloc[0]
        scores = [
            f"{x} {judged[x]:.2f}" for x in ("tiou", "siou", "viou") if pd.notna(judged.get(x))
        ]
        self.heading.value = views.heading(
            sample.query.text, [sample.query.id, judged.outcome, *scores]
        )
        texts = {x.query.id: x.query.text for x in run.dataset.train or run.dataset.test}
        self.details.value = views.sections(
            {
                "Error": details.get("error"),
                "Raw reply": details.get("reply"),
                "True action": getattr(sample.truth, "action", None),
                "Demonstrations": "\n".join(
                    f"{x}: {texts.get(x, '')}" for x in details.get("examples", [])
                ),
                "Prompt": details.get("prompt"),
            }
        )
        steps = details.get("gram", {}).get("steps", [])
        with self.filling():
            self.step.options = [
                ("none", None),
                *((f"{i + 1}: {x['text'][-70:]}", i) for i, x in enumerate(steps)),
            ]
            self.step.index = 0
        self.step.layout.display = None if steps else "none"
        spans = overlay.true_spans + overlay.predicted_spans
        marks_s = [t for span in spans for t in np.linspace(*span, 50)] + [
            t for x in steps for t in x["times_s"]
        ]
        self.player.load(sample.query.clip, marks_s=marks_s)
        self._show_step()

    def _show_step(self) -> None:
        (*_, overlay), details = self._current(), self._details()
        chosen = self.step.value
        evidence = {} if chosen is None else evidence_by_time(details["gram"]["steps"][chosen])

        def boxes_at(time_s: float) -> dict[str, Floats]:
            near = [x for at_s, x in evidence.items() if abs(at_s - time_s) < 0.25]
            return overlay.boxes_at(time_s) | {EVIDENCE: np.vstack([np.zeros((0, 4)), *near])}

        lanes: list[Any] = [
            ("true", TRUE, overlay.true_spans),
            ("predicted", PREDICTED, overlay.predicted_spans),
        ]
        lanes += [("frames seen", GREY, ticks(details.get("frame_times_s", [])))]
        lanes += [("evidence", EVIDENCE, ticks(list(evidence)))] * bool(evidence)
        self.player.show(
            boxes_at, lanes, next(iter([*evidence, *(sum(x) / 2 for x in overlay.true_spans), 0.0]))
        )

    def save_figure(self) -> None:
        """The filtered scores by domain with their CSV, and the open sample's contact sheet."""
        (_, sample, overlay), stem = self._current(), self._new_stem()
        summary = summarise_selection(self._table, self._runs, ["domain"])
        chosen = ", ".join(x.value for x in self.filters.values() if x.value != "all")
        panel = charts.Panel(summary, "domain", chosen, f"{', '.join(summary.metric.unique())} (%)")
        write_csv(stem.with_suffix(".csv"), summary)
        save_figure(charts.chart("Scores by domain", [panel]), stem)
        save_figure(overlay.contact_sheet(sample.query.text), stem.with_name(f"{stem.name}-sample"))
        self.say(f"Saved {stem}.png and {stem.name}-sample.png, with PDFs and a CSV.")

    def save_clip(self) -> None:
        (*_, overlay), path = self._current(), self._new_stem().with_suffix(".mp4")
        spans = overlay.true_spans + overlay.predicted_spans
        overlay.write_mp4(path, Interval(np.min(spans) - 2, np.max(spans) + 2) if spans else None)
        self.say(f"Saved {path}.")

    def _new_stem(self) -> Path:
        folder = self._folder / "saved"
        taken = [int(x[0]) for path in folder.glob("view-*") if (x := re.search(r"\d+", path.name))]
        return folder / f"view-{max(taken, default=0) + 1}"
