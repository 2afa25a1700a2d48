"""The report's maps and score plots as files for a paper. They are drawn by matplotlib, with no browser."""

import logging
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from rashomon.reports import embedded, page_tables, plots, score_plots, statements, text
from rashomon.reports.findings import counted_texts
from rashomon.spec.comparison import Comparison, Difference, Maps

log = logging.getLogger(__name__)

COLUMN_WIDTH = 3.3
PAGE_WIDTH = 6.5
"""In inches, as in a two-column paper."""
MOST_ROWS = 50
"""Of labels or slices in one figure: what fits on a page."""
RASTER_FROM = 2000
"""With more points, a map's dots are one picture inside the vector file, which would else be slow to open."""

_STYLE = {
    # A label such as `$5 to $10` is no formula.
    "text.parse_math": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.dpi": 250,
    "pdf.fonttype": 42,  # TrueType. Publishers refuse matplotlib's default, Type 3.
    "svg.fonttype": "none",  # Text stays text, which can be edited, and in any script.
    "svg.hashsalt": "rashomon",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
"""So that the same comparison gives the same files."""


def draw_figures(
    comparison: Comparison, formats: Sequence[str], only: Collection[str] | None = None
) -> dict[str, bytes]:
    """The content of `figure-NAME.FORMAT`, for each figure that the comparison has the numbers for.

    Args:
        comparison: What to draw.
        formats: `pdf`, `svg` or both.
        only: The names of the figures to draw, such as `scores` and `map-examples`. By default, all.
    """
    files = {}
    with style.context(["default", _STYLE]), warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        for name, draw in _figures(comparison).items():
            if only is not None and name not in only:
                continue
            figure = draw()
            # The layout is found once. Left to `savefig`, it would draw each file twice.
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)
            for suffix in formats:
                content = BytesIO()
                figure.savefig(content, format=suffix, metadata=_UNDATED[suffix])
                files[f"figure-{name}.{suffix}"] = content.getvalue()
    if "pdf" in formats and any("missing from font" in str(complaint.message) for complaint in complaints):
        log.warning("The PDF figures' font lacks characters of some names. The SVG figures have them all.")
    return files


def _figures(comparison: Comparison) -> dict[str, Callable[[], Figure]]:
    figures: dict[str, Callable[[], Figure]] = {}
    if headline := comparison.headline:
        figures["scores"] = partial(_seed_scores, comparison)
        labels = page_tables.label_rows(comparison)
        figures["labels"] = partial(_intervals, labels, "Change in F1 (points)", comparison.alpha)
        if slices := page_tables.slice_rows(comparison):
            figures["slices"] = partial(
                _intervals, slices, score_plots.change_title(headline), comparison.alpha
            )
        if (annotators := score_plots.ranked_annotators(comparison)) is not None:
            figures["annotators"] = partial(_annotators, annotators, headline)
        if score_plots.reliabilities(comparison):
            figures["reliability"] = partial(_reliability, comparison)

    if maps := comparison.maps:
        figures["data-maps"] = partial(_own_maps, comparison, maps)
        tested = statements.maps_are_tested(comparison)
        for name, table in embedded.map_tables(maps).items():
            figures[f"map-{name}"] = partial(_differential_map, name, table, maps.noise.get(name), tested)
    return figures


def _blank(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _names(comparison: Comparison) -> dict[str, str]:
    return {"A": text.shortened(comparison.a.name, 28), "B": text.shortened(comparison.b.name, 28)}


def _seed_scores(comparison: Comparison) -> Figure:
    """A panel for each metric, with a dot for each seed and a bar at their mean."""
    figure = _blank(COLUMN_WIDTH, 0.9 * len(comparison.metrics))
    panels = figure.subplots(len(comparison.metrics), squeeze=False)[:, 0]
    for axes, (name, found) in zip(panels, comparison.metrics.items(), strict=True):
        for row, (letter, scores) in enumerate({"A": found.a, "B": found.b}.items()):
            shown = text.scale(found.unit) * np.array(scores)
            heights = page_tables.seed_heights(len(scores)) - row
            axes.scatter(shown, heights, s=14, color=plots.SIDE_COLOURS[letter], alpha=0.7, linewidths=0)
            axes.vlines(shown.mean(), -row - 0.4, -row + 0.4, color=plots.INK)
        axes.set_yticks([0, -1], list(_names(comparison).values()))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set_xlabel(text.printable(text.heading(name, found.unit, found.higher_is_better)))
    return figure


def _intervals(rows: Sequence[page_tables.ScoreRow], title: str, alpha: float) -> Figure:
    """A row for each label or slice. Of too many, those that change most."""
    largest = sorted(range(len(rows)), key=lambda index: -abs(rows[index].found.difference))
    drawn = [rows[index] for index in sorted(largest[:MOST_ROWS])]
    figure = _blank(0.8 * PAGE_WIDTH, 0.95 + 0.16 * len(drawn))
    axes = figure.subplots()
    for place, row in enumerate(drawn):
        scale = text.scale(row.found.unit)
        colour = plots.VERDICT_COLOURS[row.found.verdict]
        axes.plot(scale * row.found.difference, -place, "o", color=colour, markersize=4)
        if row.found.interval:
            axes.plot(scale * np.array(row.found.interval), [-place, -place], color=colour)
    names = [f"{text.shortened(row.name)} ({counted_texts(row.found, row.found.texts)})" for row in drawn]
    axes.set_yticks(-np.arange(len(drawn)), names)
    axes.set_ylim(0.4 - len(drawn), 0.6)
    axes.axvline(0, color=plots.INK, linewidth=0.7)
    figure.supxlabel(f"{text.printable(title)}, with its {text.level(alpha)} interval", size=8)
    if len(drawn) < len(rows):
        axes.set_title(f"The {len(drawn)} largest changes of {len(rows):,}")
    _verdict_legend(figure)
    return figure


def _annotators(ranked: pd.DataFrame, headline: Difference) -> Figure:
    figure = _blank(COLUMN_WIDTH, 2.8)
    axes = figure.subplots()
    colours = ranked["verdict"].map(plots.VERDICT_COLOURS).tolist()
    axes.vlines(ranked["rank"], ranked["low"], ranked["high"], colors=colours, linewidth=0.6, alpha=0.5)
    axes.scatter(ranked["rank"], ranked["change"], c=colours, s=8, linewidths=0, zorder=3)
    axes.axhline(0, color=plots.INK, linewidth=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_xlabel("Annotators, ranked by change")
    axes.set_ylabel(text.printable(score_plots.change_title(headline)).replace(" (", "\n("))
    _verdict_legend(figure)
    return figure


def _verdict_legend(figure: Figure) -> None:
    marks = [
        Line2D([], [], color=colour, marker="o", markersize=4) for colour in plots.VERDICT_COLOURS.values()
    ]
    figure.legend(marks, list(plots.VERDICT_COLOURS), loc="outside upper center", ncols=3)


def _reliability(comparison: Comparison) -> Figure:
    figure = _blank(COLUMN_WIDTH, 3.1)
    axes = figure.subplots()
    axes.plot([0, 100], [0, 100], color=plots.GREY, linestyle="dashed", linewidth=0.8)
    for letter, bins in score_plots.reliabilities(comparison).items():
        # The letter comes first, since a legend leaves out any name that starts with an underscore.
        name = f"{letter}: {_names(comparison)[letter]}"
        colour = plots.SIDE_COLOURS[letter]
        axes.plot(bins["confidence"], bins["observed"], "o-", color=colour, markersize=3.5, label=name)
    axes.set(xlabel="Probability given (%)", ylabel="Right in fact (%)")
    axes.legend(loc="upper left")
    return figure


def _own_maps(comparison: Comparison, maps: Maps) -> Figure:
    figure = _blank(PAGE_WIDTH, 3)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    # In the examples' own order: drawing those that moved on top would favour them here.
    points = embedded.in_drawing_order(maps.examples).sort_index()
    for axes, (letter, name) in zip(panels, _names(comparison).items(), strict=True):
        side = letter.lower()
        dots = axes.scatter(
            100 * points[f"variability_{side}"],
            100 * points[f"confidence_{side}"],
            c=100 * points[f"correctness_{side}"],
            cmap=ListedColormap(plots.SEQUENTIAL),
            vmin=0,
            vmax=100,
            s=_dot_size(len(points)),
            alpha=0.7,
            linewidths=0,
            rasterized=len(points) >= RASTER_FROM,
        )
        axes.set(title=name, xlabel="Variability (%)", ylim=(-2, 102))
    panels[0].set_ylabel("Confidence (%)")
    figure.colorbar(dots, ax=panels, label="Correctness (%)")
    _say_if_thinned(figure, len(points), len(maps.examples))
    return figure


def _differential_map(
    name: str, table: pd.DataFrame, noise: Mapping[str, float] | None, tested: bool
) -> Figure:
    points = embedded.in_drawing_order(table)
    if name == "labels":
        figure = _blank(0.85 * PAGE_WIDTH, max(3.6, 1.2 + 0.135 * min(len(table), MOST_ROWS)))
        axes = figure.subplots()
        _name_labels(axes, points.tail(MOST_ROWS))
    else:
        figure = _blank(COLUMN_WIDTH, 3.6)
        axes = figure.subplots()

    opacity: Any = np.where(points["moved"], 0.9, 0.3) if tested else 0.8
    reach = max(1, 100 * table["correctness_change"].abs().max())
    dots = axes.scatter(
        100 * points["variability_change"],
        100 * points["confidence_change"],
        c=100 * points["correctness_change"],
        cmap=ListedColormap(plots.DIVERGING),
        vmin=-reach,
        vmax=reach,
        s=_dot_size(len(points)),
        alpha=opacity,
        linewidths=0,
        rasterized=len(points) >= RASTER_FROM,
    )
    axes.axhline(0, color=plots.INK, linewidth=0.6)
    axes.axvline(0, color=plots.INK, linewidth=0.6)
    if noise:
        x, y = 100 * noise["variability"], 100 * noise["confidence"]
        axes.add_patch(Rectangle((-x, -y), 2 * x, 2 * y, fill=False, linestyle="dashed", linewidth=0.8))
    axes.margins(0.08)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(xlabel="Change in variability (points)", ylabel="Change in confidence (points)")
    figure.colorbar(dots, ax=axes, location="bottom", aspect=35, label="Change in correctness (points)")
    _say_if_thinned(figure, len(points), len(table))
    return figure


def _name_labels(axes: Axes, labels: pd.DataFrame) -> None:
    """Beside their points, names would overprint. They stand in a column, each with a line to its point."""
    from_the_bottom = labels.sort_values("confidence_change").to_dict("records")
    for place, row in enumerate(from_the_bottom):
        axes.annotate(
            text.shortened(row["label"]),
            (100 * row["variability_change"], 100 * row["confidence_change"]),
            xytext=(1.03, (place + 0.5) / len(labels)),
            textcoords="axes fraction",
            verticalalignment="center",
            size=7,
            arrowprops={"arrowstyle": "-", "color": plots.GREY, "linewidth": 0.4, "relpos": (0, 0.5)},
            zorder=0.5,
        )


def _dot_size(points: int) -> float:
    if points > 10_000:
        return 2
    return 5 if points > 500 else 22


def _say_if_thinned(figure: Figure, shown: int, total: int) -> None:
    if shown < total:
        figure.suptitle(f"A sample of {shown:,} of the {total:,} points", size=8)
