"""Writes a comparison out: one self-contained, interactive page, its tables, and what goes into a paper."""

from pathlib import Path

from rashomon.reports import embedded, findings, page_tables, plots, statements
from rashomon.reports.exports import TABLES, write_tables
from rashomon.reports.map_plots import map_plots
from rashomon.reports.methods import methods_paragraph, score_table
from rashomon.reports.score_plots import score_plots
from rashomon.reports.terminal import effort
from rashomon.reports.typesetting import LANGUAGES
from rashomon.spec.comparison import Comparison
from rashomon.spec.results import REPORT_FILE

FIGURES = (
    "scores",
    "labels",
    "slices",
    "annotators",
    "reliability",
    "data-maps",
    "map-examples",
    "map-annotators",
    "map-labels",
)
FIGURE_FORMATS = ("pdf", "svg")
COMPARISON_FILES = (
    REPORT_FILE,
    *(f"{table}.csv" for table in TABLES),
    *(f"{name}.{language.suffix}" for name in ("table-scores", "methods") for language in LANGUAGES),
    *(f"figure-{figure}.{suffix}" for figure in FIGURES for suffix in FIGURE_FORMATS),
)
"""Every file that a comparison may put in an `--out` folder."""


def write_comparison(comparison: Comparison, folder: Path) -> list[Path]:
    """Write the page and the CSV files. `folder` is a scratch folder, never the user's."""
    page = folder / REPORT_FILE
    page.write_text(_page(comparison), encoding="utf-8", errors="replace")
    return [page, *write_tables(comparison, folder)]


def write_for_a_paper(comparison: Comparison, folder: Path) -> list[Path]:
    """Write the score table, the methods paragraph and the figures, also into a scratch folder."""
    from rashomon.reports.figures import draw_figures  # Only `--out` pays for importing matplotlib.

    files = draw_figures(comparison, FIGURE_FORMATS)
    paragraph = methods_paragraph(comparison)
    for language in LANGUAGES:
        files[f"methods.{language.suffix}"] = f"{language.escape(paragraph)}\n".encode()
        if comparison.metrics:
            files[f"table-scores.{language.suffix}"] = score_table(comparison, language).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _page(comparison: Comparison) -> str:
    maps = comparison.maps
    map_tables = embedded.map_tables(maps)
    maps_are_tested = statements.maps_are_tested(comparison)

    figures = score_plots(comparison)
    rows: dict[str, embedded.Embedded] = {}
    if maps and map_tables:
        figures |= map_plots(maps, maps_are_tested)
        rows |= {name: embedded.map_points(name, maps) for name in map_tables}
    if comparison.held_out is not None:
        rows["held-out"] = embedded.held_out_rows(comparison.held_out)
    if comparison.annotators is not None and comparison.headline:
        rows["annotator-scores"] = embedded.annotator_rows(comparison.annotators, comparison.headline.unit)

    return plots.page(
        "comparison",
        figures,
        comparison=comparison,
        rows=rows,
        map_tables=map_tables,
        maps_are_tested=maps_are_tested,
        methods=methods_paragraph(comparison),
        effort=effort,
        # The templates ask these modules for their sentences and tables.
        statements=statements,
        findings=findings,
        tables=page_tables,
    )
