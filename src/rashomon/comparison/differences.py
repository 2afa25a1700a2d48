"""From held-out answers to a verdict on each metric and label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from rashomon.comparison.held_out import HeldOut
from rashomon.spec.comparison import Difference, PaperResult, Verdict
from rashomon.statistics.paper import paper_test, probability_of_winning
from rashomon.statistics.variance import Measurement
from rashomon.statistics.verdict import advise, directions, holm, t_tests, too_few_seeds
from rashomon.tasks import Metric, confusion

VERDICTS: Mapping[int, Verdict] = {1: "better", -1: "worse", 0: "inconclusive"}


def metric_differences(held_out: HeldOut, alpha: float) -> dict[str, Difference]:
    """The headline is the one test chosen in advance, and stands alone. The other metrics are a family."""
    task = held_out.task
    allowed = [
        {metric.name for metric in task.reported_metrics(side[0])} for side in (held_out.a, held_out.b)
    ]
    metrics = [metric for metric in task.metrics.values() if all(metric.name in names for names in allowed)]
    measured = _measure_metrics(held_out, metrics)

    rows = len(held_out.rows)
    headline = difference(held_out, measured[task.headline.name], task.headline, rows, alpha)
    others = {
        metric.name: difference(held_out, measured[metric.name], metric, rows, alpha, len(metrics) - 1)
        for metric in metrics
        if metric is not task.headline
    }
    return corrected({task.headline.name: headline}, alpha) | corrected(others, alpha)


def label_differences(held_out: HeldOut, alpha: float) -> dict[str, Difference]:
    """Each label's F1. It rests on the texts that have the label, however many others there are."""
    task = held_out.task
    gold = task.present(held_out.targets)  # (rows, labels)
    texts = np.array([len(np.unique(held_out.units[has_label])) for has_label in gold.T])
    measured = held_out.measure(confusion.label_counts, confusion.f1).resting_on(texts)
    f1 = task.metric("f1")
    family = {
        label: difference(held_out, measured.take([index]), f1, gold[:, index].sum(), alpha, len(texts))
        for index, label in enumerate(task.scored_labels)
    }
    return corrected(family, alpha)


def difference(
    held_out: HeldOut, measured: Measurement, metric: Metric, rows: int, alpha: float, family_size: int = 1
) -> Difference:
    """One score, tested as if it stood alone. Pass its family, even of one, to `corrected`."""
    a, b = measured.a[:, 0], measured.b[:, 0]
    change = float(measured.difference[0])
    tests = t_tests(measured)
    p_value = _known(tests.p_values[0])
    low, high = possible(tests.intervals(alpha), metric)[0].tolist()
    untested: Literal["few_seeds", "few_texts"] | None = None
    if p_value is None:
        untested = "few_seeds" if too_few_seeds(measured) else "few_texts"

    # At Holm's strictest level, the advice holds for this score even if no other of its family moves.
    advice = advise(measured, alpha / family_size)
    paper = paper_test(a, b, alpha)
    paper_interval = None if paper.margin is None else (change - paper.margin, change + paper.margin)
    return Difference(
        metric=metric.name,
        unit=metric.unit,
        higher_is_better=metric.higher_is_better,
        a=tuple(a.tolist()),
        b=tuple(b.tolist()),
        difference=change,
        rows=int(rows),
        texts=int(measured.texts[0]),
        texts_are_groups=held_out.is_grouped,
        verdict=_verdict(metric.sign * change, p_value, alpha),
        untested=untested,
        interval=None if untested else (low, high),
        verdict_p=p_value,
        verdict_p_holm=p_value,
        # Scores that never vary say nothing about the noise of a model that differs.
        detectable=_known(tests.detectable(alpha)[0].round(12)) or None,
        seeds_needed=advice.seeds,
        texts_needed=advice.texts,
        needs_both=advice.needs_both,
        probability_b_wins=probability_of_winning(metric.sign * a, metric.sign * b),
        paper=PaperResult(
            test=paper.name,
            reason=paper.reason,
            reason_p=paper.reason_p,
            p_value=paper.p_value,
            p_holm=paper.p_value,
            effect_size=paper.effect_size,
            interval=paper_interval,
        ),
    )


def corrected(family: Mapping[str, Difference], alpha: float) -> dict[str, Difference]:
    """Holm's correction over a family of scores, and the verdicts that follow from it."""
    verdict_p = holm(np.array([found.verdict_p for found in family.values()], dtype=float))
    paper_p = holm(np.array([found.paper.p_value for found in family.values()], dtype=float))
    adjusted = {}
    for index, (name, found) in enumerate(family.items()):
        p_holm = _known(verdict_p[index])
        verdict = _verdict(found.gain, p_holm, alpha)
        paper = replace(found.paper, p_holm=_known(paper_p[index]))
        adjusted[name] = replace(found, verdict=verdict, verdict_p_holm=p_holm, paper=paper)
        if verdict != "inconclusive":
            adjusted[name] = replace(adjusted[name], seeds_needed=None, texts_needed=None, needs_both=False)
    return adjusted


def possible(intervals: np.ndarray, metric: Metric) -> np.ndarray:
    """On very few texts an interval may run past 100 points, which no change in a percentage can."""
    return intervals.clip(-1, 1) if metric.unit == "percent" else intervals


def _measure_metrics(held_out: HeldOut, metrics: Sequence[Metric]) -> dict[str, Measurement]:
    """Metrics that share their terms, as F1 and accuracy do, are measured in one pass."""
    by_terms = defaultdict(list)
    for metric in metrics:
        by_terms[metric.terms].append(metric)

    measured: dict[str, Measurement] = {}
    for terms, sharing in by_terms.items():

        def score(sums: np.ndarray, sharing: Sequence[Metric] = sharing) -> np.ndarray:
            return np.stack([metric.value(sums) for metric in sharing], axis=-1)

        together = held_out.measure(terms, score)
        measured |= {metric.name: together.take([index]) for index, metric in enumerate(sharing)}
    return measured


def _verdict(gain: float, p_value: float | None, alpha: float) -> Verdict:
    return VERDICTS[directions(np.array(gain), np.array(p_value, dtype=float), alpha).item()]


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
