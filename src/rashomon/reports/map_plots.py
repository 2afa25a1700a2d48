"""Data maps and Differential Data Maps. They are made empty: the page fills them as its filters say."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper, Node
from bokeh.models.annotations.geometry import BoxAnnotation, Span
from bokeh.models.annotations.labels import Label
from bokeh.models.annotations.legends import ColorBar
from bokeh.palettes import Cividis256, interp_palette
from bokeh.plotting import figure
from bokeh.transform import transform

from rashomon.reports import plots
from rashomon.reports.map_points import QUADRANTS
from rashomon.spec.comparison import Maps

# The middle is grey, not white, so that a point whose correctness stayed the same is still seen.
DIVERGING = interp_palette(("#a33b00", "#ee8f33", "#aeb2b7", "#4fa0d8", "#084594"), 63)
SEQUENTIAL = Cividis256[235::-4]
WEBGL_FROM = 2000
MOST_NAMED = 8

_TITLES = {"examples": "@text", "annotators": "Annotator @annotator", "labels": "@label"}
_DETAILS = {
    "examples": "@about",
    "annotators": "@examples{0,0} examples, entropy @entropy{0.00} bits",
    "labels": "@examples{0,0} examples",
}
_TOOLTIP = """<div style="max-width: 250px; padding: 2px 0 6px; overflow-wrap: anywhere; color: #1f262e">
<div style="font-weight: 600">{title}</div><div style="color: #59636e">{details}</div>
<div>confidence @confidence_a{{0.00}} → @confidence_b{{0.00}}</div>
<div>variability @variability_a{{0.00}} → @variability_b{{0.00}}</div>
<div>correctness @correctness_a{{0.00}} → @correctness_b{{0.00}}</div></div>"""


def map_tables(maps: Maps | None) -> dict[str, pd.DataFrame]:
    tables = {"examples": maps.examples, "annotators": maps.annotators, "labels": maps.labels} if maps else {}
    return {name: table for name, table in tables.items() if table is not None and len(table)}


def map_plots(maps: Maps, judged: bool) -> dict[str, figure]:
    """`judged`: whether there were seeds enough to tell what moved, and so to mute the rest."""
    found = {
        name: _differential(name, table, maps.noise.get(name), judged)
        for name, table in map_tables(maps).items()
    }
    widest = max(0.05, maps.examples[["variability_a", "variability_b"]].to_numpy().max(initial=0))
    for side in "ab":
        plot = _canvas("Variability", "Confidence", len(maps.examples), height=400)
        plot.x_range.update(start=-0.03 * widest, end=1.03 * widest)
        plot.y_range.update(start=-0.02, end=1.02)
        scale = LinearColorMapper(palette=SEQUENTIAL, low=0, high=1)
        axes = (f"variability_{side}", f"confidence_{side}")
        _points(plot, "examples", axes, {f"correctness_{side}": ("Correctness", scale)}, muted=False)
        found[f"examples-{side}"] = plot
    return found


def _differential(name: str, table: pd.DataFrame, noise: Mapping[str, float] | None, judged: bool) -> figure:
    plot = _canvas("Variability change, B \N{MINUS SIGN} A", "Confidence change", len(table), height=480)
    for axis, measure in ((plot.x_range, "variability"), (plot.y_range, "confidence")):
        axis.update(**_bounds(table[f"{measure}_change"], noise[measure] if noise else 0))
    plot.add_layout(Span(location=0, dimension="width"))
    plot.add_layout(Span(location=0, dimension="height"))
    if noise:
        x, y = noise["variability"], noise["confidence"]
        plot.add_layout(BoxAnnotation(left=-x, right=x, bottom=-y, top=y))
    for corner in QUADRANTS:
        plot.add_layout(_corner(corner))
    reach = max(0.01, float(table["correctness_change"].abs().max()))
    scales = {
        "correctness_change": (
            "Correctness change",
            LinearColorMapper(palette=DIVERGING, low=-reach, high=reach),
        )
    }
    if "entropy" in table:
        low, high = float(table["entropy"].min()), float(table["entropy"].max())
        scale = LinearColorMapper(palette=SEQUENTIAL, low=low, high=max(high, low + 0.01))
        scales["entropy"] = ("Entropy of the annotator's labels (bits)", scale)
    _points(plot, name, ("variability_change", "confidence_change"), scales, muted=judged)
    if name == "labels" and len(table) <= MOST_NAMED:
        _name_points(plot, table)
    return plot


def _canvas(x: str, y: str, count: int, height: int) -> figure:
    return plots.frame(
        x,
        y,
        height=height,
        x_range=(0, 1),
        y_range=(0, 1),
        tools="box_select,lasso_select,tap,box_zoom,pan,reset",
        active_drag="box_select",
        toolbar_location="above",
        output_backend="webgl" if count >= WEBGL_FROM else "canvas",
    )


def _bounds(changes: pd.Series, noise: float) -> dict[str, float]:
    """A range that holds the points and the noise, and leaves room for a count in every quadrant."""
    reach = max(changes.abs().max(), noise, 0.001)
    low, high = min(changes.min(), -noise, -reach / 4), max(changes.max(), noise, reach / 4)
    return {"start": float(low - 0.09 * (high - low)), "end": float(high + 0.09 * (high - low))}


def _corner(corner: Any) -> Label:
    vertical, horizontal = corner.split("_")
    x, y = (Node(target="frame", symbol=edge) for edge in (horizontal, vertical))
    return Label(x=x, y=y, anchor=corner, name=corner)


def _name_points(plot: figure, table: pd.DataFrame) -> None:
    x, y = table["variability_change"], table["confidence_change"]
    inward, offsets = np.where(x > 0, "right", "left").tolist(), np.where(x > 0, -8, 8)
    names = table["label"].map(plots.shortened).tolist()
    plot.text(x, y, names, x_offset=offsets, text_align=inward, text_baseline="middle", text_font_size="11px")


def _points(
    plot: figure,
    name: str,
    axes: tuple[str, str],
    scales: Mapping[str, tuple[str, LinearColorMapper]],
    muted: bool,
) -> None:
    """The points once for each colour scale, all but the first hidden."""
    look = ("size", "alpha") if muted else ("plain_size", "plain_alpha")
    source = ColumnDataSource({column: np.empty(0) for column in (*axes, *scales, *look)})
    renderers: list[Any] = []
    for index, (column, (title, scale)) in enumerate(scales.items()):
        points = plot.scatter(
            *axes,
            source=source,
            name="points",
            size=look[0],
            fill_alpha=look[1],
            fill_color=transform(column, scale),
            line_color=None,
            nonselection_fill_alpha=0.06,
            selection_fill_alpha=1,
        )
        bar = ColorBar(color_mapper=scale, title=title)
        plot.add_layout(bar, "below")
        for part in (points, bar):
            part.update(tags=[column], visible=index == 0)
        renderers.append(points)
    tooltip = _TOOLTIP.format(title=_TITLES[name], details=_DETAILS[name])
    plot.add_tools(HoverTool(renderers=renderers, tooltips=tooltip, limit=1, visible=False))
