"""The page's plots of scores: by annotator, by epoch, and against the probabilities given."""

import numpy as np
import pandas as pd
from bokeh.models import AdaptiveTicker, ColumnDataSource, TapTool
from bokeh.models.annotations.geometry import Span
from bokeh.plotting import figure

from rashomon.comparison.seed_scores import task_of
from rashomon.reports import plots, text
from rashomon.spec.comparison import Comparison, Difference
from rashomon.tasks.metric import Unit

MOST_ANNOTATORS = 1000


def score_plots(comparison: Comparison) -> dict[str, figure]:
    """Those plots that the comparison has the numbers for."""
    found = {}
    if reliabilities(comparison):
        found["reliability"] = _reliability(comparison)
    annotators = ranked_annotators(comparison)
    if annotators is not None and comparison.headline:
        found["annotator-scores"] = _annotators(annotators, comparison.headline)
    for index, (key, (title, unit)) in enumerate(_curve_titles(comparison).items()):
        found[f"curve-{index}"] = _curves(comparison, key, title, unit)
    return found


def reliabilities(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """For `A` and `B`, if they gave probabilities: each bin's `confidence` and `observed`, in percent."""
    tables = {}
    for letter, profile in (("A", comparison.profile_a), ("B", comparison.profile_b)):
        if (bins := profile.reliability) is not None:
            tables[letter] = bins.assign(confidence=100 * bins["confidence"], observed=100 * bins["observed"])
    return tables


def ranked_annotators(comparison: Comparison) -> pd.DataFrame | None:
    """The tested annotators by rising `change`, with their `rank` and interval (`low`, `high`) as shown."""
    if comparison.annotators is None or comparison.headline is None:
        return None
    tested = comparison.annotators.dropna(subset="score_p").sort_values("score_change", kind="stable")
    if tested.empty:
        return None
    scale = text.scale(comparison.headline.unit)
    ranked = tested[["annotator", "held_out", "verdict"]].assign(
        rank=np.arange(1, len(tested) + 1),
        change=scale * tested["score_change"],
        low=scale * tested["score_low"],
        high=scale * tested["score_high"],
    )
    # Of a crowd, evenly spaced ranks draw the same curve. Whoever loses significantly is always drawn.
    stride = 1 + len(ranked) // MOST_ANNOTATORS
    return ranked[(ranked["rank"] % stride == 0) | (ranked["verdict"] == "worse")]


def change_title(found: Difference) -> str:
    """For an axis, such as `Change in f1 (points)`."""
    return "Change in " + text.heading(found.metric, found.unit, found.higher_is_better).replace(
        "%", "points"
    )


def _reliability(comparison: Comparison) -> figure:
    plot = plots.frame(
        "Probability given (%)",
        "Right in fact (%)",
        height=330,
        legend=True,
        x_range=(0, 102),
        y_range=(0, 102),
    )
    plot.line([0, 100], [0, 100], color=plots.GREY, line_dash="dashed")
    for letter, bins in reliabilities(comparison).items():
        source, colour = ColumnDataSource(dict(bins)), plots.SIDE_COLOURS[letter]
        plot.line("confidence", "observed", source=source, color=colour, line_width=2, legend_label=letter)
        dots = plot.scatter("confidence", "observed", source=source, color=colour, size=7)
        tooltips = [
            ("probability", "@confidence{0.0}%"),
            ("right", "@observed{0.0}%"),
            ("predictions", "@forecasts{0,0}"),
        ]
        plots.hover(plot, [dots], tooltips)
    return plot


def _annotators(ranked: pd.DataFrame, headline: Difference) -> figure:
    unit = {"percent": " (points)", "nats": " (nats)", "distance": ""}[headline.unit]
    plot = plots.frame("Annotators, ranked by change", f"B \N{MINUS SIGN} A{unit}", height=400, legend=True)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    plot.add_layout(Span(location=0, dimension="width"))
    source = ColumnDataSource(dict(ranked.assign(colour=ranked["verdict"].map(plots.VERDICT_COLOURS))))
    plot.segment("rank", "low", "rank", "high", source=source, color="colour", alpha=0.45)
    size = 8 if len(ranked) <= 60 else 5
    dots = plot.scatter(
        "rank", "change", source=source, name="points", color="colour", size=size, legend_field="verdict"
    )
    digits = "{+0.00}" if headline.unit == "percent" else "{+0.0000}"
    change = f"@change{digits} (@low{digits} to @high{digits})"
    plots.hover(plot, [dots], [("annotator", "@annotator"), ("change", change), ("ratings", "@held_out")])
    plot.add_tools(TapTool(renderers=[dots]))
    return plot


def _curve_titles(comparison: Comparison) -> dict[str, tuple[str, Unit]]:
    """The title and unit of each curve that some seed has: the models' headlines, and the loss."""
    titles: dict[str, tuple[str, Unit]] = {}
    for group in (comparison.a, comparison.b):
        metric = task_of(group).headline
        heading = text.heading(metric.name, metric.unit, higher_is_better=True)  # An axis has little room.
        titles[metric.key("validation")] = f"Validation {heading}", metric.unit
    titles["train/loss"] = "Training loss", "distance"

    seeds = [*comparison.a.seeds, *comparison.b.seeds]
    return {
        key: title for key, title in titles.items() if any(len(seed.curves.get(key, ())) for seed in seeds)
    }


def _curves(comparison: Comparison, key: str, title: str, unit: Unit) -> figure:
    plot = plots.frame("Epoch", title, height=280, legend=True)
    plot.xaxis.ticker = AdaptiveTicker(min_interval=1)
    for letter, group in (("A", comparison.a), ("B", comparison.b)):
        stored = [seed.curves.get(key, ()) for seed in group.seeds]
        curves = [text.scale(unit) * np.array(curve) for curve in stored if len(curve)]
        if not curves:
            continue
        colour = plots.SIDE_COLOURS[letter]
        seeds = {"epochs": [1 + np.arange(len(curve)) for curve in curves], "values": curves}
        plot.multi_line("epochs", "values", source=seeds, color=colour, alpha=0.25)

        shared_epochs = min(map(len, curves))
        mean = np.mean([curve[:shared_epochs] for curve in curves], axis=0)
        means = {"epoch": 1 + np.arange(shared_epochs), "mean": mean}
        plot.line("epoch", "mean", source=means, color=colour, line_width=2.5, legend_label=letter)
        dots = plot.scatter("epoch", "mean", source=means, color=colour, size=6)
        plots.hover(plot, [dots], [("epoch", "@epoch"), (f"mean of {letter}", "@mean{0.000}")])
    return plot
