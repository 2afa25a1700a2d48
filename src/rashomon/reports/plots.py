"""What all plots share: colours, a plain frame, and the self-contained page that holds them.

Bokeh reads TeX in titles and axis labels, so users' words never go there. Headings are HTML.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.embed import json_item
from bokeh.models import HoverTool, PlainText, Plot
from bokeh.models.annotations.legends import Legend
from bokeh.plotting import figure
from bokeh.resources import Resources
from bokeh.themes import Theme

from rashomon.reports.page import render

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
GREY, INK = "#9aa3ad", "#39424c"

ROW_HEIGHT = 24
TALLEST = 12_000  # Browsers refuse a canvas much taller.
NAME_LENGTH = 40


_THEME = Theme(
    json={
        "attrs": {
            "Plot": {"outline_line_color": None, "sizing_mode": "stretch_width", "min_border_right": 14},
            "BasicTickFormatter": {"use_scientific": False},
            "Toolbar": {"logo": None},
            "Grid": {"grid_line_color": "#eef0f3"},
            "Axis": {
                "axis_line_color": GREY,
                "axis_label_text_color": INK,
                "axis_label_text_font_style": "normal",
                "major_label_text_color": INK,
                "major_tick_line_color": GREY,
                "minor_tick_line_color": None,
            },
            "Span": {"line_color": INK, "line_alpha": 0.7},
            "BoxAnnotation": {
                "fill_color": None,
                "line_color": "black",
                "line_dash": "dashed",
                "line_alpha": 0.9,
                "line_width": 1.5,
            },
            "Label": {
                "text_font_size": "11px",
                "text_color": INK,
                "background_fill_color": "#ffffffcc",
                "padding": 4,
            },
            "ColorBar": {
                "title_text_font_style": "normal",
                "title_text_font_size": "12px",
                "padding": 4,
                "height": 8,
            },
            "Legend": {"border_line_color": None, "label_text_font_size": "12px", "margin": 0, "padding": 4},
        }
    }
)


def frame(x: str, y: str = "", *, height: int = 300, legend: bool = False, **options: Any) -> figure:
    """An empty plot that fills its column."""
    options = {"tools": "", "toolbar_location": None} | options
    plot = figure(x_axis_label=x, y_axis_label=y, height=height, **options)
    if legend:
        plot.add_layout(Legend(orientation="horizontal", location="left", spacing=10), "above")
    return plot


def named_rows(x: str, names: Sequence[str], **options: Any) -> figure:
    """A plot with a row for each name, from the top. Row `i` is centred on `y = -i`."""
    height = 70 + min(ROW_HEIGHT * len(names), TALLEST) + 30 * options.get("legend", False)
    plot = frame(x, height=height, y_range=(0.5 - len(names), 0.5), **options)
    ticks = {-row: PlainText(text=shortened(name)) for row, name in enumerate(names)}
    plot.yaxis[0].update(ticker=list(ticks), major_label_overrides=ticks, major_tick_line_color=None)
    return plot


def shortened(name: str) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    name = " ".join(name.split())
    return name if len(name) <= NAME_LENGTH else f"{name[: NAME_LENGTH - 13]}…{name[-12:]}"


def hover(plot: figure, renderers: Sequence[Any], tooltips: Sequence[tuple[str, str]]) -> None:
    plot.add_tools(HoverTool(renderers=list(renderers), tooltips=list(tooltips), limit=3, visible=False))


def page(template: str, plots: Mapping[str, Plot], /, **context: Any) -> str:
    """The template with Bokeh and the plots inside it. Each plot fills the element `plot-NAME`."""
    webgl = any(plot.output_backend == "webgl" for plot in plots.values())
    bundles = Resources("inline", components=["bokeh", "bokeh-gl"] if webgl else ["bokeh"], log_level="warn")
    items = {name: json_item(plot, theme=_THEME) for name, plot in plots.items()}
    return render(f"{template}.html", bokeh=bundles.render_js(), plots=items, **context)
