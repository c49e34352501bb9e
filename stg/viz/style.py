"""One look for every figure and overlay."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from stg.data.files import replacing

# Okabe and Ito's colour-blind safe palette. Markers repeat with another period.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP"
TRUE, PREDICTED, EVIDENCE, GREY = "#56B4E9", "#E69F00", "#F0E442", "#777777"

_RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "figure.titlesize": 11,
    "figure.labelsize": 7.5,
    "figure.dpi": 130,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E3E3E3",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a query may hold dollar signs
}


def styled() -> AbstractContextManager[None]:
    return mpl.rc_context(_RC)


def save_figure(figure: Figure, path: Path, suffixes: tuple[str, ...] = (".png", ".pdf")) -> None:
    with styled():
        for suffix in suffixes:
            with replacing(path.with_name(path.name + suffix)) as temporary:
                figure.savefig(temporary, format=suffix[1:])
            figure.set_layout_engine("none")  # one layout serves every format
