"""Writes a comparison out: one self-contained, interactive page, and its tables."""

from pathlib import Path

from rashomon.reports import plots
from rashomon.reports.exports import write_tables
from rashomon.reports.map_plots import map_plots, map_tables
from rashomon.reports.map_points import TEXT_LENGTH, hardest, map_points
from rashomon.reports.score_plots import score_plots, scored_annotators
from rashomon.reports.statements import mismatches, notes, rests_on, summary
from rashomon.spec.comparison import Comparison
from rashomon.statistics.verdict import MIN_SEEDS

LISTED = 10
COMPARISON_FILES = ("report.html", "examples.csv", "annotators.csv", "labels.csv", "metrics.csv")


def write_comparison(comparison: Comparison, folder: Path) -> list[Path]:
    """Write those of `COMPARISON_FILES` that apply. `folder` is a scratch folder, never the user's."""
    tables = write_tables(comparison, folder)
    (folder / "report.html").write_text(_report(comparison), encoding="utf-8", errors="replace")
    return [folder / "report.html", *tables]


def _report(comparison: Comparison) -> str:
    maps, tables = comparison.maps, map_tables(comparison.maps)
    judged = min(len(comparison.a.seeds), len(comparison.b.seeds)) >= MIN_SEEDS
    return plots.page(
        "comparison",
        {**score_plots(comparison), **(map_plots(maps, judged) if maps and tables else {})},
        comparison=comparison,
        summary=summary(comparison),
        mismatches=mismatches(comparison),
        notes=notes(comparison),
        rests_on=rests_on(comparison.basis) if comparison.basis else None,
        tables=tables,
        judged=judged,
        points={name: map_points(name, table) for name, table in tables.items()},
        served=scored_annotators(comparison),
        hardest=hardest(tables["examples"], LISTED) if tables else None,
        listed=LISTED,
        text_length=TEXT_LENGTH,
    )
