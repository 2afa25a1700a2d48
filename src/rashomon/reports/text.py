"""Numbers as readers see them, and users' words made harmless for each kind of output."""

from __future__ import annotations

import json
import re
import statistics
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from rashomon.tasks.metric import Unit

UNKNOWN = "n/a"

_LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as arguments of the `\\` before them.
    "[": "{[}",
    "*": "{*}",
}
_DIRECTION_OVERRIDES = ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")


def scale(unit: Unit) -> int:
    """What a stored score is multiplied by to be shown."""
    return 100 if unit == "percent" else 1


def score(value: float | None, unit: Unit, sign: str = "") -> str:
    """A score, or a difference of two, without its unit. With `sign="+"`, a rise has a plus.

    >>> score(0.61234, "percent"), score(-0.0162, "distance", "+")
    ('61.23', '-0.0162')
    """
    if value is None:
        return UNKNOWN
    decimals = 2 if unit == "percent" else 4
    return f"{scale(unit) * value:{sign}z.{decimals}f}"


def amount(value: float, unit: Unit) -> str:
    """A score with its unit, for a sentence: `61.23%`, `0.8100 nats` or `0.1580`."""
    return score(value, unit) + {"percent": "%", "nats": " nats", "distance": ""}[unit]


def change(difference: float, unit: Unit, sign: str = "+") -> str:
    """A difference with its unit, for a sentence: `+1.20 points`, `-0.0300 nats` or `-0.0162`."""
    return score(difference, unit, sign) + {"percent": " points", "nats": " nats", "distance": ""}[unit]


def heading(name: str, unit: Unit, higher_is_better: bool) -> str:
    """A metric's name, with what a reader needs to read its numbers.

    >>> heading("f1", "percent", True), heading("cross_entropy", "nats", False)
    ('f1 (%)', 'cross_entropy (nats, lower is better)')
    """
    remarks = {"percent": ["%"], "nats": ["nats"], "distance": []}[unit]
    if not higher_is_better:
        remarks.append("lower is better")
    return f"{name} ({', '.join(remarks)})" if remarks else name


def spread(scores: Sequence[float], between: str = " ± ", unit: Unit = "percent") -> str:
    """The mean over seeds and, where there are several, their standard deviation."""
    mean = score(statistics.fmean(scores), unit)
    if len(scores) == 1:
        return mean
    return f"{mean}{between}{score(statistics.stdev(scores), unit)}"


def interval(bounds: tuple[float, float] | None, unit: Unit = "percent") -> str:
    if bounds is None:
        return UNKNOWN
    return " to ".join(score(bound, unit, "+") for bound in bounds)


def level(alpha: float) -> str:
    """The confidence level of an interval, such as `95%`."""
    return f"{100 * (1 - alpha):g}%"


def p_value(p: float | None) -> str:
    if p is None:
        return UNKNOWN
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_clause(p: float) -> str:
    """For a sentence: `p = 0.042` or `p < 0.001`."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def percent(share: float) -> str:
    """A share of some rows, in whole percent. A few rows are never rounded to none."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def setting(value: object, digits: int = 12) -> str:
    """A recipe's value, much as its YAML file would have it."""
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def shortened(name: str, length: int = 40) -> str:
    """A name that fits in a plot. It is cut in the middle, since long names often differ only at the end."""
    name = " ".join(printable(name).split())
    if len(name) <= length:
        return name
    tail = length // 3
    return f"{name[: length - tail - 1]}…{name[-tail:]}"


def printable(text: str) -> str:
    """One line, with control characters and changes of writing direction spelled out."""

    def shown(character: str) -> str:
        reorders = unicodedata.bidirectional(character) in _DIRECTION_OVERRIDES
        controls = unicodedata.category(character) in ("Cc", "Cs")
        breaks_xml = character in "\ufffe\uffff"
        return ascii(character)[1:-1] if controls or reorders or breaks_xml else character

    return "".join(map(shown, re.sub(r"[\t\n\r\u2028\u2029]+", " ", text)))


def markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, and `user_id` reads better unescaped.
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    escaped = printable(text).translate(str.maketrans(_LATEX_ESCAPES))
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    return tabulate(list(rows), headers, tablefmt="github", disable_numparse=True)
