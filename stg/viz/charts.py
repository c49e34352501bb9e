"""Score figures: panels of points with their intervals, n and the blind prior."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from stg.viz.style import COLOURS, GREY, MARKERS, styled

_PANEL_WH, _COLUMNS = (3.7, 2.7), 3


@dataclass(frozen=True, eq=False)
class Panel:
    """`table` has `x`, method and value, and may have low, high, n and prior."""

    table: pd.DataFrame
    x: str
    title: str
    y: str
    joined: bool = False  # x is ordered, so lines join the points
    published: bool = False
    log: bool = False


def chart(title: str, panels: Sequence[Panel]) -> Figure:
    """Published panels stand apart, on grey, with a legend of their own."""
    groups = [[x for x in panels if x.published == flag] for flag in (False, True)]
    groups = [group for group in groups if group]
    row_counts = [math.ceil(len(x) / _COLUMNS) for x in groups]
    shapes = [(n, math.ceil(len(x) / n)) for x, n in zip(groups, row_counts, strict=True)]
    beside = len(panels) <= _COLUMNS
    columns = max(2, len(panels) if beside else max(shape[1] for shape in shapes))
    spans = [len(x) * columns / len(panels) if beside else columns for x in groups]
    heights = [
        rows * _PANEL_WH[1] + 0.2 * math.ceil((len(_methods(x)) + 1) / _legend_columns(x, span))
        for x, (rows, _), span in zip(groups, shapes, spans, strict=True)
    ]
    with styled():
        figure = Figure((columns * _PANEL_WH[0], (max if beside else sum)(heights) + 0.9))
        figure.suptitle(title, fontweight="bold")
        if beside:
            parts = figure.subfigures(1, len(groups), squeeze=False, width_ratios=spans)
        else:
            parts = figure.subfigures(len(groups), 1, squeeze=False, height_ratios=heights)
        for part, group, shape, span in zip(parts.ravel(), groups, shapes, spans, strict=True):
            _draw_group(part, group, shape, span)
        figure.supxlabel(textwrap.fill(caption(source_table(panels)), 62 * columns), color=GREY)
    return figure


def source_table(panels: Sequence[Panel]) -> pd.DataFrame:
    """All that a figure shows, as one table."""
    tables = [
        x.table.assign(panel=x.title, source="published" if x.published else "measured")
        for x in panels
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[list(dict.fromkeys(["panel", "source", *table.dropna(axis=1, how="all")]))]


def caption(table: pd.DataFrame) -> str:
    """What a reader must know before trusting these rows."""

    def listed(column: str) -> list[str]:
        return [str(x) for x in table[column].dropna().unique()] if column in table else []

    notes = ["Synthetic demo, not comparable with a paper's data"] * ("True" in listed("synthetic"))
    notes += ["Bars: 95% intervals, resampled by video"] * bool(listed("low"))
    notes += [f"Protocol: {', '.join(x)}" for x in [listed("protocol")] if x]
    notes += [f"Coverage: {', '.join(x)} queries of each task" for x in [listed("coverage")] if x]
    failed = [x for x in ("unreadable", "error", "missing") if x in table and table[x].sum()]
    notes += [f"Counted as misses: some answers are {' or '.join(failed)} (see the CSV)"] * bool(
        failed
    )
    return "".join(f"{note}. " for note in notes)


def _methods(panels: Sequence[Panel]) -> list[str]:
    return list(dict.fromkeys(name for panel in panels for name in panel.table.method))


def _legend_columns(panels: Sequence[Panel], span: float) -> int:
    extra = 7 if panels[0].published else 18  # characters of the marker, and of n
    return max(1, int(span * 54 / (max(map(len, _methods(panels)), default=0) + extra)))


def _draw_group(part: SubFigure, panels: list[Panel], shape: tuple[int, int], span: float) -> None:
    looks: dict[str, dict] = {
        name: {"color": COLOURS[i % len(COLOURS)], "marker": MARKERS[i % len(MARKERS)], "ms": 4.5}
        for i, name in enumerate(_methods(panels))
    }
    axes = part.subplots(*shape, squeeze=False).ravel()
    for ax, panel in zip(axes, panels, strict=False):
        _draw_panel(ax, panel, looks)
    for y in {x.y for x in panels if not x.log}:  # one measure has one scale
        alike = [ax for ax, panel in zip(axes, panels, strict=False) if panel.y == y]
        for ax in alike:
            ax.set_ylim(top=max(other.get_ylim()[1] for other in alike))
    for ax in axes[len(panels) :]:
        ax.set_visible(False)
    if panels[0].published:
        part.set_facecolor("#F0F0F0")
    rows, handles = pd.concat([panel.table for panel in panels]), []
    for name, look in looks.items():
        counts = rows[rows.method == name].get("n", pd.Series()).dropna()
        sizes = " to ".join(f"{x:.0f}" for x in sorted({*counts.agg(["min", "max"]).dropna()}))
        handles.append(
            Line2D([], [], ls="", label=f"{name} (n = {sizes})" if sizes else name, **look)
        )
    if "prior" in rows and rows.prior.notna().any():
        handles.append(Line2D([], [], color=GREY, label="blind prior, same queries"))
    if handles:
        part.legend(
            handles=handles, loc="outside lower center", ncols=_legend_columns(panels, span)
        )


def _draw_panel(ax: Axes, panel: Panel, looks: dict[str, dict]) -> None:
    table = panel.table.reindex(columns=[panel.x, "method", "value", "low", "high", "prior"])
    levels = list(panel.table[panel.x].drop_duplicates().pipe(_in_order))
    series = list(table.groupby("method", sort=False))
    step = min(0.12, (0.3 if panel.joined else 0.8) / max(1, len(series)))
    for index, (name, rows) in enumerate(series):
        x = np.array([levels.index(level) for level in rows[panel.x]], float)
        rows, x = rows.iloc[np.argsort(x)], np.sort(x) + (index - (len(series) - 1) / 2) * step
        ax.vlines(x, rows.low, rows.high, color=looks[name]["color"], lw=1, alpha=0.7)
        ax.plot(x, rows.value, ls="-" if panel.joined else "", lw=1.2, clip_on=False, **looks[name])
        ax.hlines(rows.prior, x - 0.06, x + 0.06, color=GREY, lw=1.5, zorder=1.5, clip_on=False)
    names = [
        textwrap.fill(
            str(x).replace("_", " "), 48 // max(1, len(levels)) + 3, break_long_words=False
        )
        for x in levels
    ]
    ax.set_xticks(range(len(levels)), names, fontsize=8)
    title = f"Published: {panel.title}" if panel.published else panel.title
    ax.set(
        xlim=(-0.5, max(1, len(levels)) - 0.5),
        xlabel=panel.x.replace("_", " "),
        ylabel=panel.y,
        title=title,
    )
    ax.grid(axis="y")
    if table.empty:
        ax.text(0.5, 0.5, "Nothing to show", ha="center", transform=ax.transAxes)
    if panel.log:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.tick_params(axis="y", which="minor", labelleft=False)
    elif table[["value", "low"]].min().min() < 0:
        ax.axhline(0, color="black", lw=0.8)
    else:
        ax.set_ylim(0, max(5, ax.get_ylim()[1]))


def _in_order(levels: pd.Series) -> pd.Series:
    """Numbers and bins have an order of their own; names keep the one they came in."""
    return (
        levels.sort_values() if levels.dtype.kind in "if" or levels.dtype == "category" else levels
    )
