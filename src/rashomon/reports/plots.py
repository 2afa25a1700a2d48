"""What all plots share: colours, a plain frame, and the self-contained page that holds them.

Bokeh reads TeX in titles and axis labels, so users' words never go there. Headings are HTML.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from bokeh.embed import json_item
from bokeh.models import HoverTool, PlainText, Plot
from bokeh.models.annotations.legends import Legend
from bokeh.palettes import Cividis256, interp_palette
from bokeh.plotting import figure
from bokeh.resources import Resources
from bokeh.themes import Theme

from rashomon.reports.page import render
from rashomon.reports.text import shortened

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
GREY, INK = "#9aa3ad", "#39424c"
SIDE_COLOURS = {"A": ORANGE, "B": BLUE}
VERDICT_COLOURS = {"worse": VERMILION, "inconclusive": GREY, "better": BLUE}
# The middle is grey, not white, so that a point whose correctness stayed the same is still seen.
DIVERGING = interp_palette(("#a33b00", "#ee8f33", "#aeb2b7", "#4fa0d8", "#084594"), 63)
SEQUENTIAL = Cividis256[235::-4]

ROW_HEIGHT = 24
LEGEND_COLUMNS = 3  # More would not fit on a phone.
TALLEST = 12_000  # Browsers refuse a canvas much taller.

_FONT = "Helvetica, Arial, sans-serif"  # With Bokeh's Helvetica alone, Firefox may fall back on a serif.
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
                "axis_label_text_font": _FONT,
                "major_label_text_font": _FONT,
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
            "ColorBar": {
                "title_text_font": _FONT,
                "major_label_text_font": _FONT,
                "title_text_font_style": "normal",
                "title_text_font_size": "12px",
                "padding": 4,
                "height": 8,
            },
            "Legend": {
                "label_text_font": _FONT,
                "border_line_color": None,
                "label_text_font_size": "12px",
                "margin": 0,
                "padding": 4,
            },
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
    height = 70 + min(ROW_HEIGHT * len(names), TALLEST)
    plot = frame(x, height=height, y_range=(0.5 - len(names), 0.5), **options)
    ticks = {-row: PlainText(text=shortened(name)) for row, name in enumerate(names)}
    plot.yaxis[0].update(ticker=list(ticks), major_label_overrides=ticks, major_tick_line_color=None)
    return plot


def hover(plot: figure, renderers: Sequence[Any], tooltips: Sequence[tuple[str, str]]) -> None:
    plot.add_tools(HoverTool(renderers=list(renderers), tooltips=list(tooltips), limit=3, visible=False))


def page(template: str, plots: Mapping[str, Plot], /, **context: Any) -> str:
    """The template with Bokeh and the plots inside it. Each plot fills the element `plot-NAME`."""
    for plot in plots.values():
        for legend in plot.above:
            if isinstance(legend, Legend) and len(legend.items) > LEGEND_COLUMNS:
                legend.ncols = LEGEND_COLUMNS

    uses_webgl = any(plot.output_backend == "webgl" for plot in plots.values())
    components: list[Any] = ["bokeh", "bokeh-gl"] if uses_webgl else ["bokeh"]
    bundles = Resources("inline", components=components, log_level="warn")
    items = {name: json_item(plot, theme=_THEME) for name, plot in plots.items()}
    return render(f"{template}.html", bokeh=bundles.render_js(), plots=items, **context)
