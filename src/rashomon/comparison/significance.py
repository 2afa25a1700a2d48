"""From two models' decisions on the same examples to a verdict on each score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rashomon.reports.statements import statement
from rashomon.spec.comparison import Difference, Verdict
from rashomon.statistics import power
from rashomon.statistics.bootstrap import MIN_GROUPS, Resampling, Scorer, multi_bootstrap, tally
from rashomon.statistics.multiplicity import holm
from rashomon.statistics.seed_test import DECIMALS, MIN_SEEDS, seed_test
from rashomon.tasks import Answers, Task, attained_constrained, confusion


@dataclass(frozen=True, eq=False)
class Trial:
    """Two models on one held-out set."""

    task: Task
    targets: np.ndarray
    groups: np.ndarray
    """A number for each row. Rows that share one are resampled together."""
    a: Sequence[np.ndarray]
    b: Sequence[np.ndarray]
    """Each seed's decisions."""

    def counts(self, decisions: np.ndarray) -> np.ndarray:
        answers = Answers(self.targets, decisions)
        counts = confusion.label_counts(self.task, answers)
        if self.task.kind != "attained_constrained":
            return counts
        directions = attained_constrained.direction_counts(self.task, answers)
        return np.concatenate([counts, directions[:, 0], directions[:, 1]], axis=1)

    def scores(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        sums = {
            confusion.label_counts: counts[..., :3, :],
            attained_constrained.direction_counts: np.stack([counts[..., 3:6, :], counts[..., 6:, :]], -3),
        }
        return {m.name: m.value(sums[m.terms]) for m in self.task.metrics.values() if m.terms in sums}

    def where(self, rows: np.ndarray) -> "Trial":
        a, b = ([decisions[rows] for decisions in model] for model in (self.a, self.b))
        return Trial(self.task, self.targets[rows], self.groups[rows], a, b)


@dataclass(frozen=True, eq=False)
class Outcome:
    """One score: its value for each seed, and its resampled differences where there can be any."""

    a: np.ndarray
    b: np.ndarray
    resampling: Resampling | None


def measure(trial: Trial, score: Scorer, draws: int) -> list[Outcome]:
    names, groups = np.unique(trial.groups, return_inverse=True)
    a, b = (tally((trial.counts(d) for d in side), groups) for side in (trial.a, trial.b))
    a_scores, b_scores = score(a.totals).T, score(b.totals).T
    possible = len(names) >= MIN_GROUPS and min(len(trial.a), len(trial.b)) > 1
    resamplings = multi_bootstrap(a, b, score, draws) if possible else [None] * len(a_scores)
    return [Outcome(*parts) for parts in zip(a_scores, b_scores, resamplings, strict=True)]


def differences(family: Mapping[str, Outcome], alpha: float) -> dict[str, Difference]:
    """Test a family of scores. Holm's correction spans the family, for each of the two tests."""
    judged = corrected({name: _unadjusted(outcome, alpha) for name, outcome in family.items()}, alpha)
    for name, this in judged.items():
        if this.verdict == "inconclusive":
            # Holm's strictest level: in a family, the seeds must do for this score even if no other moves.
            this = replace(this, seeds_needed=_seeds_needed(family[name], alpha / len(family)))
        judged[name] = replace(this, statement=statement(this, alpha))
    return judged


def corrected(family: Mapping[str, Difference], alpha: float) -> dict[str, Difference]:
    """The family's adjusted p values, and the verdicts that follow from them."""
    by_seeds = _holm([found.p_value for found in family.values()])
    by_bootstrap = _holm([found.bootstrap_p for found in family.values()])
    adjusted = {
        name: replace(found, p_holm=seeds, bootstrap_p_holm=bootstrap)
        for (name, found), seeds, bootstrap in zip(family.items(), by_seeds, by_bootstrap, strict=True)
    }
    return {name: replace(found, verdict=verdict(found, alpha)) for name, found in adjusted.items()}


def verdict(found: Difference, alpha: float, *, adjusted: bool = True) -> Verdict:
    """`better` or `worse` needs enough seeds, and both tests to reject in the direction of the means."""
    p_values = (found.p_holm, found.bootstrap_p_holm) if adjusted else (found.p_value, found.bootstrap_p)
    if min(len(found.a), len(found.b)) < MIN_SEEDS or any(p is None or p > alpha for p in p_values):
        return "inconclusive"
    signs = np.sign([found.difference, found.effect_size or 0, sum(found.interval or ())])
    return "better" if (signs > 0).all() else "worse" if (signs < 0).all() else "inconclusive"


def _unadjusted(outcome: Outcome, alpha: float) -> Difference:
    a, b, resampling = outcome.a, outcome.b, outcome.resampling
    test, difference = seed_test(a, b, alpha), float((b.mean() - a.mean()).round(DECIMALS))
    enough_seeds = min(len(a), len(b)) >= MIN_SEEDS
    return Difference(
        a=tuple(a.tolist()),
        b=tuple(b.tolist()),
        difference=difference,
        test=test.name,
        why=test.why,
        p_value=test.p_value,
        p_holm=None,
        effect_size=test.effect_size,
        seed_interval=None if test.margin is None else (difference - test.margin, difference + test.margin),
        interval=resampling.interval(alpha) if resampling else None,
        bootstrap_p=resampling.p_value if resampling else None,
        bootstrap_p_holm=None,
        probability_b_wins=float(1 + np.sign((b[:, None] - a).round(DECIMALS)).mean()) / 2,
        detectable=_detectable(outcome, alpha) if enough_seeds else None,
        seeds_needed=None,
        verdict="inconclusive",
        statement="",
    )


def _detectable(outcome: Outcome, alpha: float) -> float | None:
    if outcome.resampling is None:
        return None
    # Scores that never vary say nothing about the noise of a model that differs.
    return round(power.detectable(outcome.a, outcome.b, outcome.resampling, alpha), DECIMALS) or None


def _seeds_needed(outcome: Outcome, alpha: float) -> int | None:
    needed = outcome.resampling and power.seeds_needed(outcome.a, outcome.b, outcome.resampling, alpha)
    return needed or (MIN_SEEDS if min(len(outcome.a), len(outcome.b)) < MIN_SEEDS else None)


def _holm(p_values: list[float | None]) -> list[float | None]:
    adjusted = holm(np.array([1.0 if p is None else p for p in p_values]))
    return [None if p is None else float(q) for p, q in zip(p_values, adjusted, strict=True)]
