"""The labelling widget: events, boxes drawn with the mouse, tracking and review."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import ipywidgets as w

from stg.annotate.automatic import Assistant
from stg.annotate.project import Project
from stg.data.errors import InputError
from stg.data.files import validated
from stg.data.records import from_record
from stg.data.types import Floats, Interval
from stg.data.video import list_videos
from stg.viz.overlay import Overlay
from stg.viz.style import GREY, PREDICTED, TRUE
from stg.viz.widgets.parts import Panel, row, sized, views
from stg.viz.widgets.player import Player, ticks

_MARGIN_S = 10  # of video, on each side of an event


class Annotator(Panel):
    def __init__(
        self, dataset: Path | str, videos: Path | str | None = None, **settings: Any
    ) -> None:
        """`videos` adds a folder to the project. Other keywords are those of `stg annotate`."""
        super().__init__()
        self.project, reviewers = Project(dataset), settings.pop("reviewers", None)
        self._assistant = validated(Assistant, settings, "Settings of the annotator")
        if videos or reviewers:
            self.project.configure(list_videos(Path(videos)) if videos else (), reviewers)
        if not (names := self.project.videos()):
            raise InputError(
                f"{self.project.path} has no videos yet. Name their folder as `videos`."
            )
        self.worker: threading.Thread | None = None
        self._cancelled = threading.Event()

        self.video = w.Dropdown(options=names, description="video", **sized("98%"))
        self.event = w.Select(rows=5, **sized("98%"))
        self.query = w.Text(
            description="query",
            placeholder="What happens?",
            continuous_update=False,
            **sized("98%"),
        )
        self.start, self.end = (
            w.FloatText(description=x, step=0.1, **sized("140px")) for x in ("start (s)", "end (s)")
        )
        self.split = w.Dropdown(options=["train", "test"], description="split", **sized())
        self.mode = w.RadioButtons(
            options=["track from it", "keep it as a key frame"],
            description="After a box is drawn:",
            **sized(),
        )
        self.reviewer = w.Text(description="reviewer", placeholder="your name", **sized("200px"))
        self.progress = w.FloatProgress(max=1, layout={"width": "150px"})
        self._cancel = self.button("Cancel", self._cancelled.set, disabled=True)
        self.heading, self.player = (
            w.HTML(),
            Player(lambda *box: self.guarded(lambda: self.draw(*box))),
        )
        side = [
            self.video,
            self.event,
            self.query,
            row(
                self.start,
                self.button(
                    "Start here", lambda: setattr(self.start, "value", round(self.player.time_s, 3))
                ),
            ),
            row(
                self.end,
                self.button(
                    "End here", lambda: setattr(self.end, "value", round(self.player.time_s, 3))
                ),
            ),
            row(
                self.button("Add event", self.add),
                self.button("Delete event", self.delete),
                self.split,
            ),
            self.mode,
            row(
                self.button("Propose a box", self.propose),
                self.button("Remove this box", lambda: self.draw(self.player.time_s, None)),
            ),
            row(self.progress, self._cancel, self.button("Undo", self.undo)),
            row(self.reviewer, self.button("Approve", self.approve, button_style="success")),
        ]
        left = w.VBox([self.heading, self.player], layout={"flex": "0 1 655px"})
        self.children = [
            w.HBox(
                [left, w.VBox(side, layout={"flex": "1 1 300px"})], layout={"flex_flow": "row wrap"}
            ),
            self.message,
        ]
        self.watch(self._list_events, self.video)
        self.watch(lambda: self._list_events(self.event.value, keep=True), self.event)
        self.watch(self._save_fields, self.query, self.start, self.end, self.split)
        self.guarded(self._list_events)

    def add(self) -> None:
        if self.event.value is None:
            if not self.query.value.strip():
                raise InputError("Type the query first.")
            self._list_events(self.project.add([{"video": self.video.value, **self._fields()}])[0])
            self.say("Saved. Now drag a box around the target on the event's first frame.")
        else:
            self._list_events(None, keep=True)

    def draw(self, time_s: float, box_xyxy: Floats | None) -> None:
        id_ = self._idle_event()
        if box_xyxy is not None and not self.start.value - 0.05 <= time_s <= self.end.value + 0.05:
            raise InputError("This frame is outside the event. Move into it, or change its times.")
        self.project.put_boxes(id_, {time_s: box_xyxy}, "manual")
        self._saved()
        if box_xyxy is not None and self.mode.index == 0:
            self._start(
                self._assistant.follow(self.project, id_, time_s, box_xyxy, "semi-automatic")
            )

    def propose(self) -> None:
        self._start(self._assistant.propose(self.project, self._idle_event()))

    def approve(self) -> None:
        self.project.approve(self._idle_event(), self.reviewer.value)
        self._saved()

    def delete(self) -> None:
        self.project.delete(self._idle_event())
        self._list_events()
        self.say("Deleted. Undo brings it back.")

    def undo(self) -> None:
        self._check_idle()
        id_ = self.project.undo()[0]
        with self.filling():
            self.video.value = self.project.rows().get(id_, {}).get("video", self.video.value)
        self._list_events(id_, time_s=self.player.time_s)
        self.say("Undone.")

    def _check_idle(self) -> None:
        if not self._cancel.disabled:
            raise InputError("Tracking is under way. Wait for it, or cancel it.")

    def _idle_event(self) -> str:
        self._check_idle()
        if self.event.value is None:
            raise InputError("Type a query, set its times and press Add event first.")
        return self.event.value

    def _fields(self) -> dict[str, Any]:
        return {
            "query": self.query.value.strip(),
            "start_s": self.start.value,
            "end_s": self.end.value,
        }

    def _save_fields(self) -> None:
        if self.event.value is not None:
            self.project.change(self.event.value, split=self.split.value, **self._fields())
            self._saved()

    def _saved(self) -> None:
        self._list_events(self.event.value, keep=True, time_s=self.player.time_s)
        self.say("Saved.")

    def _start(self, steps: Iterator[float]) -> None:
        def follow() -> None:
            with closing(cast(Generator, steps)):
                for self.progress.value in steps:
                    if self._cancelled.is_set():
                        break
            self._saved()

        def work() -> None:
            self.guarded(follow)
            self._cancel.disabled = True

        self._cancelled.clear()
        self.progress.value, self._cancel.disabled = 0, False
        self.say("Tracking. On a CPU this takes a few seconds a frame.")
        self.worker = threading.Thread(target=work, daemon=True)
        self.worker.start()

    def _list_events(
        self, id_: str | None = None, keep: bool = False, time_s: float | None = None
    ) -> None:
        """Shows this event or, unless `keep` asks for a new one, the video's first."""
        rows = {k: x for k, x in self.project.rows().items() if x["video"] == self.video.value}
        id_ = id_ if id_ in rows or keep else next(iter(rows), None)
        clip = self.project.clip(self.video.value)
        shown = rows.get(id_ or "") or {
            "query": "",
            "start_s": 0.0,
            "end_s": round(clip.duration_s, 3),
        }
        with self.filling():
            options = [
                (f"{x['start_s']:.1f} to {x['end_s']:.1f} s: {x['query']}", k)
                for k, x in rows.items()
            ]
            self.event.options = [*options, ("(a new event)", None)]
            self.event.index = list(rows).index(id_) if id_ in rows else len(rows)
            self.query.value, self.start.value, self.end.value = (
                shown[x] for x in ("query", "start_s", "end_s")
            )
            self.split.value, self.split.disabled = shown.get("split", "test"), id_ is None
        boxes, approvals = shown.get("boxes") or [], shown.get("approved_by", [])
        facts = [f"{len(boxes)} boxes", shown.get("made"), shown.get("label_status")]
        facts += [
            f"approved by {', '.join(approvals)} "
            f"({len(approvals)} of {self.project.settings.reviewers})"
        ] * bool(approvals)
        title = shown["query"] or "Type a query, set its start and end, and press Add event."
        self.heading.value = views.heading(title, [x for x in facts if x and id_])
        keys_s, tracked_s = (
            [x["time_s"] for x in boxes if bool(x.get("tracked")) == flag] for flag in (False, True)
        )
        window = Interval(max(0, shown["start_s"] - _MARGIN_S), shown["end_s"] + _MARGIN_S)
        self.player.load(clip, window, [shown["start_s"], shown["end_s"], *keys_s])
        overlay = Overlay(clip, from_record(shown))
        lanes: list[Any] = [
            ("event", PREDICTED, overlay.predicted_spans if id_ else []),
            ("key frames", TRUE, ticks(keys_s)),
            ("tracked", GREY, ticks(tracked_s)),
        ]
        self.player.show(overlay.boxes_at, lanes, shown["start_s"] if time_s is None else time_s)
