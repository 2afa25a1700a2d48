"""Plots of a comparison's scores: by seed, by label, by epoch and by annotator."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from bokeh.models import AdaptiveTicker, BasicTicker
from bokeh.models.annotations.geometry import Span
from bokeh.plotting import figure

from rashomon.reports import plots, text
from rashomon.spec.comparison import Comparison, Difference

SIDES = {"A": plots.ORANGE, "B": plots.BLUE}
VERDICTS = {"inconclusive": plots.GREY, "better": plots.BLUE, "worse": plots.VERMILION}
CURVES = {"validation/f1": ("Validation f1 (%)", 100), "train/loss": ("Training loss", 1)}
MOST_RANKS = 2000


def score_plots(comparison: Comparison) -> dict[str, figure]:
    """Those plots that the comparison has the numbers for."""
    found = {
        f"seeds-{index}": _seeds(difference, comparison)
        for index, difference in enumerate(comparison.metrics.values())
    }
    if comparison.labels:
        found["label-scores"] = _intervals(comparison.labels)
    for key in CURVES:
        if any(len(seed.curves.get(key, ())) for seed in (*comparison.a.seeds, *comparison.b.seeds)):
            found[f"curve-{key.replace('/', '-')}"] = _curves(comparison, key)
    if (annotators := scored_annotators(comparison)) is not None:
        found["served"] = _served(annotators)
    return found


def scored_annotators(comparison: Comparison) -> pd.DataFrame | None:
    """The annotators with held-out ratings, from the one who loses most."""
    scored = comparison.annotators
    return None if scored is None else scored.rename(columns={"verdict": "served"})


def _seeds(difference: Difference, comparison: Comparison) -> figure:
    plot = plots.named_rows("", list(SIDES))
    plot.height = 110
    plot.xaxis.ticker = BasicTicker(desired_num_ticks=5)
    sides = zip((comparison.a, comparison.b), (difference.a, difference.b), SIDES.values(), strict=True)
    for row, (group, scores, colour) in enumerate(sides):
        percent = 100 * np.array(scores)
        # Equal scores would hide each other, so each seed has its own height within the row.
        heights = np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1] - row
        seeds = [seed.seed for seed in group.seeds]
        data = {"score": percent, "y": heights, "seed": seeds}
        plot.segment(percent.mean(), -row - 0.38, percent.mean(), -row + 0.38, color=plots.INK, line_width=2)
        dots = plot.scatter("score", "y", source=data, size=8, color=colour, fill_alpha=0.55)
        plots.hover(plot, [dots], [("seed", "@seed"), ("score", "@score{0.00}")])
    return plot


def _intervals(labels: Mapping[str, Difference]) -> figure:
    names = sorted(labels, key=lambda name: -labels[name].difference)
    ranked = [labels[name] for name in names]
    bounds = 100 * np.array([found.interval or (found.difference,) * 2 for found in ranked])
    data = {
        "y": -np.arange(len(names)),
        "label": names,
        "change": [100 * found.difference for found in ranked],
        "low": bounds[:, 0],
        "high": bounds[:, 1],
        "interval": [text.interval(found.interval) for found in ranked],
        "verdict": [found.verdict for found in ranked],
        "colour": [VERDICTS[found.verdict] for found in ranked],
    }
    plot = plots.named_rows("Change in F1 (points)", names)
    plot.segment(0, 0.5, 0, 0.5 - len(names), color=plots.INK)
    plot.segment("low", "y", "high", "y", source=data, color="colour", line_width=2)
    dots = plot.scatter("change", "y", source=data, color="colour", size=8)
    tooltips = [("label", "@label"), ("change", "@change{+0.00} (@interval)"), ("B is", "@verdict")]
    plots.hover(plot, [dots], tooltips)
    return plot


def _curves(comparison: Comparison, key: str) -> figure:
    title, scale = CURVES[key]
    plot = plots.frame("Epoch", title, height=260, legend=True)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    for (letter, colour), group in zip(SIDES.items(), (comparison.a, comparison.b), strict=True):
        curves = [scale * np.array(seed.curves[key]) for seed in group.seeds if len(seed.curves.get(key, ()))]
        if not curves:
            continue
        seeds = {"epochs": [1 + np.arange(len(curve)) for curve in curves], "values": curves}
        plot.multi_line("epochs", "values", source=seeds, color=colour, alpha=0.25)
        shared = min(map(len, curves))
        mean = {"epoch": 1 + np.arange(shared), "mean": np.mean([curve[:shared] for curve in curves], axis=0)}
        plot.line("epoch", "mean", source=mean, color=colour, line_width=2.5, legend_label=letter)
        dots = plot.scatter("epoch", "mean", source=mean, color=colour, size=6)
        plots.hover(plot, [dots], [("epoch", "@epoch"), (f"mean of {letter}", "@mean{0.000}")])
    return plot


def _served(annotators: pd.DataFrame) -> figure:
    plot = plots.frame(
        "Annotators, ranked by change (%)", "Change in agreement (points)", legend=True, x_range=(0, 100)
    )
    annotators = annotators.sort_values("score_change", kind="stable")
    ranked = annotators.assign(
        rank=100 * (np.arange(len(annotators)) + 0.5) / len(annotators),
        change=100 * annotators["score_change"],
    ).iloc[:: 1 + len(annotators) // MOST_RANKS]
    for verdict, colour in VERDICTS.items():
        rows = ranked.loc[ranked["served"] == verdict, ["rank", "change", "annotator", "held_out"]]
        if len(rows):
            bars = plot.vbar(
                "rank", 100 / len(ranked), "change", source=dict(rows), color=colour, legend_label=verdict
            )
            tooltips = [("annotator", "@annotator"), ("change", "@change{+0.0}"), ("ratings", "@held_out")]
            plots.hover(plot, [bars], tooltips)
    plot.add_layout(Span(location=0, dimension="width"))
    return plot
