"""A comparison as the command line prints it."""

from collections.abc import Mapping, Sequence

from tabulate import tabulate

from rashomon.reports import findings, statements, text
from rashomon.reports.text import counted
from rashomon.spec.comparison import Comparison, Difference, Profile
from rashomon.spec.records import SeedGroup


def comparison_table(comparison: Comparison) -> str:
    """Plain text: the scores, what a reader must know, and last, where a terminal leaves it in view, the
    verdict."""
    sides = [
        f"A: {comparison.a.name} ({effort(comparison.a, comparison.profile_a)})",
        f"B: {comparison.b.name} ({effort(comparison.b, comparison.profile_b)})",
    ]
    sentences = [
        *(f"Mismatch: {mismatch}" for mismatch in statements.mismatches(comparison)),
        findings.trivial_scores(comparison),
        findings.fixed_and_broken(comparison),
        *findings.slice_notes(comparison),
        *statements.notes(comparison),
    ]
    blocks = [
        _lines(sides),
        _metrics(comparison),
        _parts(comparison),
        _lines(sentences),
        _lines([statements.summary(comparison)]),
    ]
    return "\n\n".join(filter(None, blocks))


def effort(group: SeedGroup, profile: Profile) -> str:
    """Such as `10 seeds, each of 1,240 optimizer steps and 91 s`."""
    seeds = counted(len(group.seeds), "seed")
    costs = []
    if profile.steps is not None:
        costs.append(counted(round(profile.steps), "optimizer step"))
    if profile.seconds is not None:
        costs.append(text.duration(profile.seconds))
    if not costs:
        return seeds
    each = " of" if len(group.seeds) == 1 else ", each of"
    return f"{seeds}{each} {text.listing(costs)}"


def _metrics(comparison: Comparison) -> str:
    if not comparison.metrics or comparison.basis is None:
        return ""
    rows = {
        text.heading(name, found.unit, found.higher_is_better): found
        for name, found in comparison.metrics.items()
    }
    if len(comparison.a.seeds) == len(comparison.b.seeds) == 1:
        how = (
            "Each is of one run.\nThe p value counts only the luck of texts. Below the first row, it is "
            "Holm-adjusted."
        )
    else:
        how = (
            "Each is a mean over seeds, with its standard deviation.\nThe p value counts the luck of both "
            "seeds and texts, and decides. The paper's p counts only seeds. Below the first row, both are "
            "Holm-adjusted."
        )
    table = _table(str(comparison.split), rows, comparison.alpha)
    return f"{table}\nScores are over {statements.rests_on(comparison.basis)}. {how}"


def _parts(comparison: Comparison) -> str:
    """Every slice, and the labels on which B is worse."""
    rows: dict[str, Difference] = {
        f"{comparison.metric}, {findings.slice_name(found)} ({findings.size(found)})": found
        for found in comparison.slices.values()
    }
    for label, found in comparison.labels.items():
        if found.verdict == "worse":
            rows[f"F1 of {label} ({findings.size(found)})"] = found
    return _table("", rows, comparison.alpha) if rows else ""


def _table(corner: str, scores: Mapping[str, Difference], alpha: float) -> str:
    headers = [corner, "A", "B", "B - A", f"{text.level(alpha)} interval", "p", "paper's p", "B is"]
    rows = [
        [
            text.printable(name),
            text.spread(found.a, unit=found.unit),
            text.spread(found.b, unit=found.unit),
            text.score(found.difference, found.unit, "+"),
            text.interval(found.interval, found.unit),
            text.p_value(found.verdict_p_holm),
            text.p_value(found.paper.p_holm),
            findings.verdict_word(found),
        ]
        for name, found in scores.items()
    ]
    return tabulate(rows, headers, disable_numparse=True, colalign=("left", *["right"] * 6, "left"))


def _lines(sentences: Sequence[str | None]) -> str:
    return "\n".join(text.printable(sentence) for sentence in sentences if sentence)
