"""A person answers a benchmark's questions, with the truth hidden. The answers are a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import ipywidgets as w

from stg.data.errors import InputError
from stg.data.load import spread
from stg.data.types import ENTITIES, Floats, Interval, Prediction, Query, Tube
from stg.methods.base import Answer
from stg.runs.run import Run, load_run, open_dataset
from stg.runs.runner import available
from stg.runs.store import Result
from stg.viz.overlay import Overlay
from stg.viz.style import PREDICTED
from stg.viz.widgets.parts import Panel, row, sized, views
from stg.viz.widgets.player import Player


class Quiz(Panel):
    def __init__(
        self,
        dataset: str,
        task: str,
        out: Path | str,
        limit: int | None = 50,
        videos: Path | str | None = None,
    ) -> None:
        """Each answer is saved to the run `out` at once. Opening it again resumes."""
        super().__init__()
        self._out, self._data = Path(out), open_dataset(dataset, task, videos, None)
        self._samples, self._results = spread(available(self._data), limit), dict[str, Result]()
        self._manifest = {"method": "human", "videos": videos and str(Path(videos).absolute())}
        if (self._out / "manifest.json").exists():
            before = load_run(self._out)
            if (before.manifest["method"], before.dataset.spec, before.dataset.task) != (
                "human",
                self._data.spec,
                task,
            ):
                raise InputError(f"{out} holds another run. Choose a new folder.")
            self._results = dict(before.results)
            ids = {x.query.id for x in self._samples} | self._results.keys()
            self._samples = [x for x in self._data.test if x.query.id in ids]
        self._undo: list[dict[str, Result]] = []
        self.number = w.BoundedIntText(
            1, min=1, max=len(self._samples), description="question", **sized("140px")
        )
        self.entity = w.ToggleButtons(options=ENTITIES.get(self._data.task, ()))
        self.action = w.Dropdown(description="action", **sized("400px"))
        draws = task not in ("tvg", "tgr")
        self.heading, self.player = (
            w.HTML(),
            Player((lambda *box: self.guarded(lambda: self.draw(*box))) if draws else None),
        )
        controls = {
            "tgr": [
                self.action,
                self.button("It starts here", lambda: self._answer(time_s=self.player.time_s)),
            ],
            "svg": [],
            **dict.fromkeys(ENTITIES, (self.entity,)),
        }.get(
            self._data.task,
            [
                self.button("Start here", lambda: self._mark(0)),
                self.button("End here", lambda: self._mark(1)),
            ],
        )
        following = self.button(
            "Next", lambda: setattr(self.number, "value", self.number.value + 1)
        )
        self.children = [
            self.heading,
            self.player,
            row(*controls),
            row(self.number, following, self.button("Undo", self.undo)),
            self.message,
        ]
        self.watch(self._open, self.number)
        self.watch(lambda: self._answer(action=self.action.value), self.action)
        with self.filling():
            self.number.value = next(
                (i + 1 for i, x in enumerate(self._samples) if x.query.id not in self._results), 1
            )
        self.guarded(self._open)

    @property
    def run(self) -> Run:
        """A question that has no answer counts as a miss."""
        return Run(
            self._data, self._samples, dict(self._results), self._data.protocol, self._manifest
        )

    @property
    def _query(self) -> Query:
        return self._samples[self.number.value - 1].query

    @property
    def _prediction(self) -> Prediction:
        result = self._results.get(self._query.id)
        return (result and result.answer.prediction) or Prediction()

    def draw(self, time_s: float, box_xyxy: Floats) -> None:
        if self.entity.options:
            boxes = {**self._prediction.entities_xyxy, self.entity.value: tuple(box_xyxy.round(1))}
            self._answer(time_s=time_s, entities_xyxy=boxes)
        else:
            tube = self._prediction.tube or Tube.of([], [])
            keys = dict(zip(tube.times_s, tube.boxes_xyxy, strict=True)) | {
                time_s: box_xyxy.round(1)
            }
            self._answer(tube=Tube.of(sorted(keys), [keys[x] for x in sorted(keys)]))

    def undo(self) -> None:
        if not self._undo:
            raise InputError("There is nothing to undo.")
        self._results = self._undo.pop()
        self._save()

    def _mark(self, end: int) -> None:
        ends_s = list(self._prediction.interval or (0.0, self._query.clip.duration_s))
        ends_s[end] = self.player.time_s
        self._answer(interval=Interval(*sorted(ends_s)))

    def _answer(self, **fields: Any) -> None:
        self._undo.append(dict(self._results))
        self._results[self._query.id] = Result(Answer(replace(self._prediction, **fields)))
        self._save()

    def _save(self) -> None:
        self.run.save(self._out)
        self._show()
        self.say("Saved.")

    def _open(self) -> None:
        self.player.load(self._query.clip, self._query.window)
        self._show(0.0)
        self.say("")

    def _show(self, time_s: float | None = None) -> None:
        with self.filling():
            self.action.options = self._query.options
            self.action.value = self._prediction.action
        answered = sum(x.query.id in self._results for x in self._samples)
        self.heading.value = views.heading(
            self._query.text, [f"{answered} of {len(self._samples)} answered"]
        )
        overlay = Overlay(self._query.clip, self._prediction)
        self.player.show(
            overlay.boxes_at, [("your answer", PREDICTED, overlay.predicted_spans)], time_s
        )
