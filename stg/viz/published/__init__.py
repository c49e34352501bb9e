"""The papers' numbers, as printed. They are drawn apart from measured ones, never merged.

knowshow.csv: Tables 2 to 9 of Know-Show (arXiv 2512.05513), with their faults.
anyground.csv: AnyGroundBench's STVG scores (arXiv 2607.02269) as a co-author's repository quotes
them (github.com/Fujiry0/stvg-agent at e2fcadf8), and that repository's own method. They are
second-hand, and their shot count is not stated.
"""

from pathlib import Path

import pandas as pd

from stg.viz.charts import Panel

_HERE = Path(__file__).parent


def knowshow_panel(table: int, iou: float = 0.25) -> Panel:
    """A table's accuracies: by scenario, or by time tolerance for Table 3."""
    rows = pd.read_csv(_HERE / "knowshow.csv", dtype={"row_label": str}).query("table == @table")
    spatial = (rows.metric == "Acc_SGR") & (rows.iou_threshold == iou)
    rows = rows[spatial | (rows.metric == "Acc_TGR")].rename(columns={"row_label": "method"})
    rows["method"] = rows.method.str.replace(r" \((Ours|\d+)\)", "", regex=True).replace(
        "Long-VA", "LongVA"
    )
    title = f"Know-Show, Table {table}"
    if table == 3:
        rows = rows.assign(within=[f"{x:g} s" for x in rows.delta_s])
        return Panel(rows, "within", f"{title}: TGR", "accuracy (%)", published=True)
    return Panel(rows, "scenario", f"{title}: IoU {iou:g}", "accuracy (%)", published=True)


def anyground_panel() -> Panel:
    rows = pd.read_csv(_HERE / "anyground.csv")
    rows = rows.assign(method=rows.model, value=rows["vIoU@0.3"])[["method", "domain", "value"]]
    rows = rows.sort_values("domain", kind="stable")
    title = "AnyGroundBench STVG, as quoted by a co-author"
    return Panel(rows, "domain", title, "vIoU@0.3 (%)", published=True)
