"""Numbers as readers see them, and users' words made harmless for each kind of output."""

import json
import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence

from tabulate import tabulate

UNKNOWN = "n/a"

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the `\\` before them.
    "[": "{[}",
    "*": "{*}",
}


def points(value: float | None, sign: str = "") -> str:
    """A score from 0 to 1, or a difference of two, in percentage points."""
    return UNKNOWN if value is None else f"{100 * value:{sign}z.2f}"


def spread(scores: Sequence[float], between: str = " ± ") -> str:
    """The mean over seeds and, where there are several, their standard deviation."""
    mean = points(statistics.fmean(scores))
    return f"{mean}{between}{points(statistics.stdev(scores))}" if len(scores) > 1 else mean


def interval(bounds: tuple[float, float] | None) -> str:
    return UNKNOWN if bounds is None else " to ".join(points(bound, "+") for bound in bounds)


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def p_value(p: float | None) -> str:
    return UNKNOWN if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def setting(value: object, digits: int = 12) -> str:
    """A recipe's value, much as its YAML file would have it."""
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def printable(text: str) -> str:
    """One line, with control characters and changes of writing direction spelled out."""

    def shown(character: str) -> str:
        reorders = unicodedata.bidirectional(character) in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")
        controls = unicodedata.category(character) in ("Cc", "Cs")
        return ascii(character)[1:-1] if controls or reorders else character

    return "".join(map(shown, re.sub(r"[\t\n\r\u2028\u2029]+", " ", text)))


def markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, and `user_id` reads better unescaped.
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    return tabulate(list(rows), headers, tablefmt="github", disable_numparse=True)
