"""Markdown and LaTeX behind one interface, so that a table for a paper is written once for both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rashomon.reports import text
from rashomon.reports.descriptions import literal

TableLines = Sequence[Sequence[str]]
"""A table's headings and then its rows, each cell already in the language at hand."""


@dataclass(frozen=True)
class Language:
    suffix: str
    escape: Callable[[str], str]
    """Makes any words, users' included, come out as they are."""
    figures: Callable[[str], str]
    """The same for numbers, whose minus signs are not hyphens."""
    bold: Callable[[str], str]
    table: Callable[[TableLines, str], str]
    """From a grid and its caption to a whole file."""
    plus_minus: str
    up: str
    down: str
    dagger: str


def _markdown_table(grid: TableLines, caption: str) -> str:
    return f"{text.markdown_table(grid[0], grid[1:])}\n\n{caption}\n"


def _latex_table(grid: TableLines, caption: str) -> str:
    headings, *rows = (" & ".join(line) + r" \\" for line in grid)
    lines = [
        r"% Needs \usepackage{booktabs}. Names outside the Latin alphabet need XeLaTeX or LuaLaTeX.",
        r"\begin{table}",
        r"\centering",
        r"\small",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{'l' * len(grid[0])}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


MARKDOWN = Language(
    suffix="md",
    escape=text.markdown,
    figures=text.markdown,
    bold=lambda content: f"**{content}**",
    table=_markdown_table,
    plus_minus=" ± ",
    up="↑",
    down="↓",
    dagger="†",
)
LATEX = Language(
    suffix="tex",
    escape=text.latex,
    figures=lambda numbers: text.latex(numbers).replace("-", "$-$"),
    bold=lambda content: rf"\textbf{{{content}}}",
    table=_latex_table,
    plus_minus=r" $\pm$ ",
    up=r"$\uparrow$",
    down=r"$\downarrow$",
    dagger=r"$\dagger$",
)
LANGUAGES = (MARKDOWN, LATEX)
"""Those that files are written in."""
MLFLOW_MARKDOWN = replace(MARKDOWN, escape=literal, figures=literal)
