"""Findings as plain sentences. A point is 0.01."""

from collections.abc import Mapping
from statistics import fmean

from rashomon.spec.comparison import Basis, Difference, Verdict
from rashomon.statistics.bootstrap import MIN_GROUPS
from rashomon.statistics.seed_test import MIN_SEEDS


def statement(found: Difference, alpha: float) -> str:
    return f"{claim(found.verdict, 'A', 'B')}: {grounds(found, alpha)}."


def claim(verdict: Verdict, a: str, b: str) -> str:
    if verdict == "inconclusive":
        return f"{b} is not shown to be better or worse than {a}"
    return f"{b} is {verdict} than {a}"


def rests_on(basis: Basis) -> str:
    """The scored rows, such as `300 rows of 60 new texts`."""
    rows = counted(basis.scored_rows, "row" if basis.whole else "shared row")
    if basis.counts_seen:
        return f"{rows}, {percent(basis.seen_rows / basis.shared_rows)} of them texts seen in training"
    if basis.new_texts == basis.scored_rows:
        return counted(basis.new_texts, "new text" if basis.whole else "shared new text")
    return f"{rows} of {counted(basis.new_texts, 'new text')}"


def seen_caution(shares: Mapping[str, float], at_most: bool = False) -> str:
    """The caption of scores that rest on seen texts, from each split's share of them. Else empty."""
    parts = [f"{percent(share)} of {split} rows" for split, share in shares.items() if share]
    if not parts:
        return ""
    bound = "up to " if at_most else ""
    return f"These scores include texts seen in training, in {bound}{' and '.join(parts)}."


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def grounds(found: Difference, alpha: float) -> str:
    if sorted(found.a) == sorted(found.b) and found.interval in (None, (0, 0)):
        alike = f"their scores are identical, at {fmean(found.a):.3f}"
        return alike if len(found.a) >= MIN_SEEDS else f"{alike}; {_obstacle(found)}"
    figures = [points(found.difference)]
    if found.interval:
        low, high = found.interval
        figures[0] += f", {100 * (1 - alpha):g}% interval {100 * low:+.2f} to {100 * high:+.2f}"
    if found.p_holm is not None and found.bootstrap_p_holm is not None:
        adjusted = (found.p_holm, found.bootstrap_p_holm) != (found.p_value, found.bootstrap_p)
        figures.append("Holm-adjusted " * adjusted + p_values(found.p_holm, found.bootstrap_p_holm))
    text = f"{fmean(found.b):.3f} against {fmean(found.a):.3f} ({'; '.join(figures)})"
    return f"{text}; {_obstacle(found)}" if found.verdict == "inconclusive" else text


def points(difference: float) -> str:
    return f"{100 * difference + 0:+.2f} points"


def p_values(by_seeds: float, by_bootstrap: float) -> str:
    return f"p = {by_seeds:.2g} over seeds and {by_bootstrap:.2g} over seeds and texts"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _obstacle(found: Difference) -> str:
    """Why there is no verdict, and what would give one."""
    if (fewest := min(len(found.a), len(found.b))) < MIN_SEEDS:
        return (
            f"{counted(fewest, 'seed')} cannot give a verdict, so train at least {found.seeds_needed} a side"
        )
    if found.interval is None:
        return f"a verdict needs at least {MIN_GROUPS} independent texts"
    if found.seeds_needed:
        return f"about {found.seeds_needed} seeds a side would settle a difference of this size"
    if found.difference == 0:
        return "the means are equal"
    return "more seeds alone are unlikely to settle a difference this small on these texts"
