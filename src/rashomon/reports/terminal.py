"""A comparison as the command line prints it."""

from collections.abc import Mapping

from tabulate import tabulate

from rashomon.reports import text
from rashomon.reports.statements import counted, mismatches, notes, rests_on, summary
from rashomon.spec.comparison import Comparison, Difference


def comparison_table(comparison: Comparison) -> str:
    """Plain text: the scores, what a reader must know, and last the verdict."""
    sides = [
        f"{letter}: {group.name} ({counted(len(group.seeds), 'seed')})"
        for letter, group in (("A", comparison.a), ("B", comparison.b))
    ]
    sentences = [f"Mismatch: {mismatch}" for mismatch in mismatches(comparison)] + notes(comparison)
    scores = dict(comparison.metrics)
    scores |= {f"{comparison.metric}, {name}": found for name, found in comparison.slices.items()}
    scores |= {
        f"F1 of {name}": found for name, found in comparison.labels.items() if found.verdict == "worse"
    }
    parts = [
        "\n".join(map(text.printable, sides)),
        _table(scores, comparison) if scores else "",
        "\n".join(map(text.printable, sentences)),
        text.printable(summary(comparison)),
    ]
    return "\n\n".join(filter(None, parts))


def _table(scores: Mapping[str, Difference], comparison: Comparison) -> str:
    headers = [
        f"{comparison.split} (%)",
        "A",
        "B",
        "B - A",
        f"{text.level(comparison.alpha)} interval",
        "p",
        "p, seeds alone",
        "B is",
    ]
    rows = [
        [
            text.printable(name),
            text.spread(found.a),
            text.spread(found.b),
            text.points(found.difference, "+"),
            text.interval(found.interval),
            text.p_value(found.verdict_p_holm),
            text.p_value(found.paper.p_holm),
            found.verdict,
        ]
        for name, found in scores.items()
    ]
    table = tabulate(rows, headers, disable_numparse=True, colalign=("left", *["right"] * 6, "left"))
    assert comparison.basis is not None
    caption = f"Scores are over {rests_on(comparison.basis)}."
    return f"{table}\n{caption} Below the first row, p values are Holm-adjusted."
