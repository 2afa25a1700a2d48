"""The training labels before and after upsampling, and why each was chosen."""

from collections.abc import Sequence

import numpy as np

from rashomon.reports import plots
from rashomon.spec.records import Selection


def label_distribution(
    labels: Sequence[str], before: np.ndarray, after: np.ndarray, selections: Sequence[Selection]
) -> str:
    """A self-contained page. `before` and `after` count the training rows that have each label."""
    reasons = {selection.label: selection.reason for selection in selections}
    order = np.argsort(-before.astype(float), kind="stable")
    names = [labels[index] for index in order]
    before, after = before[order], after[order]
    data = {
        "y": -np.arange(len(names)),
        "label": names,
        "before": before,
        "after": after,
        "selected": np.where([name in reasons for name in names], after, before),
    }
    plot = plots.named_rows("Training rows", names, legend=True)
    plot.x_range.update(start=0)
    bars = [
        plot.hbar(
            "y",
            0.7,
            left=left,
            right=right,
            source=data,
            fill_color=colour,
            line_color=None,
            legend_label=key,
        )
        for left, right, colour, key in (
            (0, "before", plots.GREY, "before"),
            ("before", "selected", plots.BLUE, "added, selected"),
            ("selected", "after", plots.ORANGE, "added, other"),
        )
    ]
    plots.hover(plot, bars, [("label", "@label"), ("before", "@before{0,0}"), ("after", "@after{0,0}")])
    chosen = [
        (name, reasons[name], round(old), round(new))
        for name, old, new in zip(names, before.tolist(), after.tolist(), strict=True)
        if name in reasons
    ]
    return plots.page("upsampling", {"labels": plot}, labels=len(names), chosen=chosen)
