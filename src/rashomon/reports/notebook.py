"""A comparison as a notebook shows it: the answer and the score table, with no script and no plot."""

from rashomon.reports import findings, statements
from rashomon.reports.page import render
from rashomon.spec.comparison import Comparison


def comparison_html(comparison: Comparison) -> str:
    sentences = [
        *statements.mismatches(comparison),
        findings.trivial_scores(comparison),
        findings.fixed_and_broken(comparison),
        findings.slice_verdicts(comparison),
        *statements.notes(comparison),
    ]
    return render(
        "notebook.html",
        comparison=comparison,
        headline=statements.headline(comparison),
        sentences=list(filter(None, sentences)),
        verdict_word=findings.verdict_word,
    )
