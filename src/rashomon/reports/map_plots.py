"""Data maps and Differential Data Maps for the page.

They are made empty. `templates/maps.js` fills them as the filters say, and sets their ranges.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from bokeh.core.properties import value
from bokeh.models import ColumnDataSource, HoverTool, LinearColorMapper
from bokeh.models.annotations.geometry import BoxAnnotation, Span
from bokeh.models.annotations.legends import ColorBar
from bokeh.plotting import figure
from bokeh.transform import transform

from rashomon.reports import plots
from rashomon.reports.embedded import map_tables
from rashomon.spec.comparison import Maps

WEBGL_FROM = 2000
"""With fewer points the plain canvas is as quick, and the page can do without Bokeh's WebGL bundle."""

_TOOLTIP = """<div style="max-width: 250px; padding: 2px 0 6px; overflow-wrap: anywhere; color: #1f262e">
<div style="font-weight: 600">@title</div><div style="color: #59636e">@about</div>
<div>confidence @confidence_a{0.0}% → @confidence_b{0.0}%</div>
<div>variability @variability_a{0.0}% → @variability_b{0.0}%</div>
<div>correctness @correctness_a{0.0}% → @correctness_b{0.0}%</div></div>"""


@dataclass(frozen=True)
class _Colouring:
    column: str
    title: str
    scale: LinearColorMapper


def map_plots(maps: Maps, tested: bool) -> dict[str, figure]:
    """`tested` says whether there were seeds enough to tell what moved, and so to make the rest pale."""
    found = {}
    for name, table in map_tables(maps).items():
        found[name] = _differential_map(name, table, maps.noise.get(name), tested)
    for side in "ab":
        found[f"examples-{side}"] = _own_map(side, len(maps.examples))
    return found


def _own_map(side: str, points: int) -> figure:
    plot = _canvas("Variability (%)", "Confidence (%)", points, height=400)
    scale = LinearColorMapper(palette=plots.SEQUENTIAL, low=0, high=100)
    colouring = _Colouring(f"correctness_{side}", "Correctness (%)", scale)
    _add_points(plot, f"variability_{side}", f"confidence_{side}", [colouring], pales=False)
    return plot


def _differential_map(
    name: str, table: pd.DataFrame, noise: Mapping[str, float] | None, tested: bool
) -> figure:
    plot = _canvas("Change in variability (points)", "Change in confidence (points)", len(table), height=460)
    plot.add_layout(Span(location=0, dimension="width"))
    plot.add_layout(Span(location=0, dimension="height"))
    if noise:
        x, y = 100 * noise["variability"], 100 * noise["confidence"]
        plot.add_layout(BoxAnnotation(left=-x, right=x, bottom=-y, top=y, name="noise"))

    scale = LinearColorMapper(palette=plots.DIVERGING, low=-100, high=100)
    colourings = [_Colouring("correctness_change", "Change in correctness (points)", scale)]
    if name == "annotators":
        low, high = float(table["entropy"].min()), float(table["entropy"].max())
        scale = LinearColorMapper(palette=plots.SEQUENTIAL, low=low, high=max(high, low + 0.01))
        colourings.append(_Colouring("entropy", "Entropy of the annotator's labels (bits)", scale))
    _add_points(plot, "variability_change", "confidence_change", colourings, pales=tested)

    if name == "labels":
        # Each name stands at (x, y), with a line from its point if it could not stand beside it.
        names = ColumnDataSource({column: [] for column in ("x", "y", "text", "x0", "y0", "x1", "y1")})
        plot.segment("x0", "y0", "x1", "y1", source=names, color=plots.GREY, level="underlay")
        plot.text(
            "x",
            "y",
            "text",
            source=names,
            name="names",
            text_align="center",
            text_baseline="middle",
            text_font=value("sans-serif"),
            text_font_size="11px",
            text_color=plots.INK,
        )
    return plot


def _canvas(x_title: str, y_title: str, points: int, height: int) -> figure:
    return plots.frame(
        x_title,
        y_title,
        height=height,
        x_range=(0, 1),
        y_range=(0, 1),
        tools="box_select,lasso_select,tap,box_zoom,pan,reset",
        active_drag="box_select",
        toolbar_location="above",
        output_backend="webgl" if points >= WEBGL_FROM else "canvas",
    )


def _add_points(plot: figure, x: str, y: str, colourings: list[_Colouring], pales: bool) -> None:
    """The points are drawn once for each colouring, with all but the first hidden."""
    size, alpha = ("size", "alpha") if pales else ("plain_size", "plain_alpha")
    columns = [x, y, size, alpha, *(colouring.column for colouring in colourings)]
    source = ColumnDataSource({column: np.empty(0) for column in columns})
    hover = HoverTool(renderers=[], tooltips=_TOOLTIP, limit=1, visible=False)
    for colouring in colourings:
        points = plot.scatter(
            x,
            y,
            source=source,
            name="points",
            size=size,
            fill_alpha=alpha,
            fill_color=transform(colouring.column, colouring.scale),
            line_color=None,
            nonselection_fill_alpha=0.06,
            selection_fill_alpha=1,
        )
        bar = ColorBar(color_mapper=colouring.scale, title=colouring.title)
        plot.add_layout(bar, "below")
        for part in (points, bar):
            part.update(tags=[colouring.column], visible=colouring is colourings[0])
        hover.update(renderers=[*hover.renderers, points])
    plot.add_tools(hover)
