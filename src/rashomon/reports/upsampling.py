"""The training labels before and after upsampling, and why each was chosen."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rashomon.reports import plots
from rashomon.reports.statements import broad_upsampling_note
from rashomon.spec.records import Selection


def label_distribution(
    labels: Sequence[str], before: np.ndarray, after: np.ndarray, selections: Sequence[Selection]
) -> str:
    """A self-contained page. `before` and `after` count the training rows that have each label."""
    reasons = {selection.label: selection.reason for selection in selections}
    table = pd.DataFrame({"label": labels, "before": before, "after": after})
    table = table.sort_values("before", ascending=False, kind="stable")
    is_selected = table["label"].isin(reasons)
    # A bar is grey up to `before`, blue from there to `selected`, and orange from there to `after`.
    table = table.assign(
        y=-np.arange(len(table)), selected=table["after"].where(is_selected, table["before"])
    )

    plot = plots.named_rows("Training rows", table["label"].tolist())
    plot.x_range.update(start=0)
    parts: list[tuple[str | float, str, str]] = [
        (0, "before", plots.GREY),
        ("before", "selected", plots.BLUE),
        ("selected", "after", plots.ORANGE),
    ]
    bars = [
        plot.hbar("y", 0.7, right, left, source=dict(table), color=colour, line_width=0)
        for left, right, colour in parts
    ]
    plots.hover(plot, bars, [("label", "@label"), ("before", "@before{0,0}"), ("after", "@after{0,0}")])

    chosen = [
        (row["label"], reasons[row["label"]], round(row["before"]), round(row["after"]))
        for row in table[is_selected].to_dict("records")
    ]
    caution = broad_upsampling_note(len(chosen), len(table))
    return plots.page("upsampling", {"labels": plot}, labels=len(table), chosen=chosen, caution=caution)
