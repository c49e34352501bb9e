"""What the widgets share. Users' text goes only into escaped HTML: a Label would typeset `$x$`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ipywidgets as w
import jinja2

from stg.data.errors import InputError
from stg.data.files import read_text
from stg.viz import style

_SOURCE = read_text(Path(__file__).with_name("views.html"))
views: Any = jinja2.Template(_SOURCE, autoescape=True).make_module({"style": style})


def row(*children: w.Widget) -> w.HBox:
    return w.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def sized(width: str = "auto") -> dict[str, Any]:
    """Keywords for a control whose description is never cut."""
    return {"layout": {"width": width}, "style": {"description_width": "initial"}}


class Panel(w.VBox):
    """A widget whose faults show in a line of their own, where a callback's would go unseen."""

    def __init__(self) -> None:
        super().__init__()
        self.message, self._filling = w.HTML(), False

    def say(self, text: str, fault: bool = False) -> None:
        self.message.value = views.message(text, fault)

    def guarded(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except Exception as error:
            known = isinstance(error, InputError | OSError)
            self.say(str(error) if known else f"{type(error).__name__}: {error}", fault=True)

    def button(self, text: str, action: Callable[[], Any], **options: Any) -> w.Button:
        button = w.Button(description=text, layout={"width": "auto"}, **options)
        button.on_click(lambda _: self.guarded(action))
        return button

    def watch(self, action: Callable[[], Any], *controls: w.Widget) -> None:
        for control in controls:
            control.observe(lambda _: None if self._filling else self.guarded(action), "value")

    @contextmanager
    def filling(self) -> Iterator[None]:
        """Controls set in here call nothing."""
        before, self._filling = self._filling, True
        try:
            yield
        finally:
            self._filling = before
