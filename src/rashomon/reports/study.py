"""A study's results as a paper's table, in Markdown, CSV and LaTeX."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from rashomon.reports import text
from rashomon.reports.statements import counted, difference_fields, seen_caution
from rashomon.spec.cells import as_text
from rashomon.spec.comparison import Difference


@dataclass(frozen=True)
class StudyCell:
    scores: tuple[float, ...]
    """One for each seed."""
    against_baseline: Difference | None
    """None in the baseline's own row."""
    seen_share: float = 0.0
    """Of the scored rows, those whose text this model trained on."""


Cells = Mapping[tuple[str, str, str], StudyCell]


@dataclass(frozen=True)
class _Markup:
    escape: Callable[[str], str]
    plus_minus: str
    bold: str
    marks: Mapping[str, str]


_MARKDOWN = _Markup(text.markdown, " ± ", "**{}**", {"better": " ↑", "worse": " ↓"})
_LATEX = _Markup(
    text.latex, r" $\pm$ ", r"\textbf{{{}}}", {"better": r" $\uparrow$", "worse": r" $\downarrow$"}
)


def study_tables(
    rows: Sequence[str], columns: Sequence[str], baseline: str, cells: Cells, split: str
) -> dict[str, str]:
    """File names and their content. `cells` is keyed by row, column and metric, and may have gaps."""
    headers, *body = _grid(rows, columns, cells, _MARKDOWN)
    markdown = f"{text.markdown_table(headers, body)}\n\n{_legend(baseline, cells, split, _MARKDOWN)}\n"
    latex = _latex(_grid(rows, columns, cells, _LATEX), _legend(baseline, cells, split, _LATEX))
    return {"table.md": markdown, "table.csv": _csv(cells, split), "table.tex": latex}


def _grid(rows: Sequence[str], columns: Sequence[str], cells: Cells, markup: _Markup) -> list[list[str]]:
    metrics = list(dict.fromkeys(metric for _, _, metric in cells))
    grid = [["Model"], *([markup.escape(row)] for row in rows)]
    for column in columns:
        for metric in metrics:
            found = [cells.get((row, column, metric)) for row in rows]
            best = max((statistics.fmean(cell.scores) for cell in found if cell), default=0.0)
            heading = column if column and len(metrics) == 1 else f"{column} {metric}".strip()
            entries = [markup.escape(heading), *(_entry(cell, best, markup) for cell in found)]
            for line, entry in zip(grid, entries, strict=True):
                line.append(entry)
    return grid


def _entry(cell: StudyCell | None, best: float, markup: _Markup) -> str:
    if cell is None:
        return text.UNKNOWN
    entry = text.spread(cell.scores, markup.plus_minus)
    if text.points(statistics.fmean(cell.scores)) == text.points(best):
        entry = markup.bold.format(entry)
    return entry + (markup.marks.get(cell.against_baseline.verdict, "") if cell.against_baseline else "")


def _legend(baseline: str, cells: Cells, split: str, markup: _Markup) -> str:
    metrics = ", ".join(dict.fromkeys(metric for _, _, metric in cells))
    counts = [len(cell.scores) for cell in cells.values()] or [0]
    seeds = counted(max(counts), "seed")
    seeds = seeds if min(counts) == max(counts) else f"{min(counts)} to {seeds}"
    summary = f"mean{markup.plus_minus}standard deviation over {seeds}" if max(counts) > 1 else seeds
    legend = (
        f"{split.title()} scores ({markup.escape(metrics)}) in percent: {summary}. "
        "The best of each column is bold."
        f"{markup.marks['better']} and{markup.marks['worse']} mark scores significantly better and worse "
        f"than those of {markup.escape(baseline)}, by a t test over seeds and texts, "
        "with Holm's correction over the rows."
    )
    shares = {cell.seen_share for cell in cells.values()}
    caution = seen_caution({split: max(shares, default=0.0)}, at_most=len(shares) > 1)
    return f"{legend} {markup.escape(caution)}".strip()


def _latex(grid: list[list[str]], caption: str) -> str:
    headers, *body = (" & ".join(line) + r" \\" for line in grid)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{'l' * len(grid[0])}}}",
            *(r"\toprule", headers, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def _fields(cell: StudyCell) -> dict[str, object]:
    return difference_fields(cell.against_baseline, 0.05) if cell.against_baseline else {}


def _csv(cells: Cells, split: str) -> str:
    tested = ("difference", "test", "p_value", "p_holm", "bootstrap_p", "verdict")
    records = [
        [*key, len(cell.scores), statistics.fmean(cell.scores)]
        + [statistics.stdev(cell.scores) if len(cell.scores) > 1 else None]
        + [_fields(cell).get(name) for name in tested]
        for key, cell in cells.items()
    ]
    frame = pd.DataFrame(records, columns=["model", "column", "metric", "seeds", "mean", "std", *tested])
    frame = frame.assign(split=split, seen_share=[cell.seen_share for cell in cells.values()])
    return as_text(frame).to_csv(index=False, lineterminator="\n", float_format="%.6g")
