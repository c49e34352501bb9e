"""JupyterLab widgets: explore runs, label clips, and answer a benchmark's questions."""

from stg.viz.widgets.annotator import Annotator
from stg.viz.widgets.explorer import Explorer
from stg.viz.widgets.quiz import Quiz

__all__ = ["Annotator", "Explorer", "Quiz"]
