"""A policy applied to a challenger. `reports/ruling.py` puts each check into words."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.seed_scores import (
    collapses,
    has_probabilities,
    is_scored,
    seed_scores,
    task_of,
    trained_on_text,
    unknown_training,
)
from rashomon.data.seen import count_texts
from rashomon.spec.comparison import Check, Comparison, Difference, Merits, Ruling
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.policy import Policy
from rashomon.spec.records import SLICE_PREFIX, SeedGroup
from rashomon.statistics.variance import DECIMALS


def judge(policy: Policy, challenger: SeedGroup, champion: SeedGroup | None) -> Ruling:
    """Every check, whether it passes or not. `champion` is None where there is none yet."""
    _check_names(policy, challenger)
    is_gated = is_scored(challenger, policy.split)
    checks = [Check("seeds", len(challenger.seeds) >= policy.min_seeds), Check("predictions", is_gated)]
    if unknown_training(challenger) == "registered_encoder":
        checks.append(Check("known training", False))  # Its encoder may have memorised any held-out text.

    merits = None
    if is_gated:
        seen = trained_on_text(challenger, challenger.corpus.splits[policy.split].rows)
        merits = _merits(policy, challenger, seen)
        collapsed = [collapse.seed for collapse in merits.collapses]
        mostly_sound = 2 * len(collapsed) <= len(challenger.seeds)
        checks.append(Check("not collapsed", mostly_sound and merits.served_seed not in collapsed))
        if champion is None and not policy.count_seen_texts:
            checks.append(Check("new texts", merits.new_texts >= policy.min_new_texts))
        checks += _floors(policy, challenger, None if policy.count_seen_texts else ~seen)

    comparison = None
    if champion is not None:
        comparison = compare_groups(
            champion,
            challenger,
            metric=policy.metric,
            alpha=policy.alpha,
            split=policy.split,
            count_seen=policy.count_seen_texts,
        )
        checks += _against_champion(policy, comparison)
    return Ruling(policy, challenger, merits, comparison, tuple(checks))


def _check_names(policy: Policy, challenger: SeedGroup) -> None:
    task = task_of(challenger)
    graded = has_probabilities(challenger)
    metrics = [name for name, metric in task.metrics.items() if graded or not metric.needs_probabilities]
    columns = [
        column.removeprefix(SLICE_PREFIX)
        for column in challenger.corpus.splits["train"].rows
        if column.startswith(SLICE_PREFIX)
    ]

    def require(kind: str, name: str, known: list[str], cure: str = "") -> None:
        if name not in known:
            advice = nearest(name, known) if known else cure
            raise UserError(f"{challenger.name} lacks the policy's {kind} {name!r}. {advice}")

    for name in filter(None, (policy.metric, *policy.floors, *policy.protected_metrics)):
        require("metric", name, metrics)
    for name in policy.protected_labels:
        require("label", name, list(task.scored_labels))
    for name in policy.protected_slices:
        require("slice column", name.partition("=")[0], columns, "Name it in the recipe's data.slices.")


def _merits(policy: Policy, group: SeedGroup, seen: np.ndarray) -> Merits:
    rows = group.corpus.splits[policy.split].rows
    choosing_split = "validation" if is_scored(group, "validation") else policy.split
    headline = task_of(group).headline
    scores = seed_scores(group, choosing_split, headline.name)
    by_seed = {seed.seed: score for seed, score in zip(group.seeds, scores, strict=True)}
    return Merits(
        rows=len(rows),
        seen_rows=int(seen.sum()),
        new_texts=count_texts(rows["text"][~seen]),
        collapse_split=choosing_split,
        collapses=collapses(group, choosing_split),
        served_seed=headline.best(by_seed),
    )


def _floors(policy: Policy, group: SeedGroup, rows: np.ndarray | None) -> Iterator[Check]:
    for name, floor in policy.floors.items():
        if rows is not None and not rows.any():
            yield Check("floor", False, name)  # No rows would give a distance of 0, which is no merit.
            continue
        score = round(fmean(seed_scores(group, policy.split, name, rows)), DECIMALS)
        higher_is_better = task_of(group).metric(name).higher_is_better
        yield Check("floor", score >= floor if higher_is_better else score <= floor, name, score=score)


def _against_champion(policy: Policy, comparison: Comparison) -> Iterator[Check]:
    basis = comparison.basis
    yield Check("same data", basis is not None)
    if basis is None:
        return
    if policy.count_seen_texts:
        # Seen texts may count, but the held-out ratings themselves must still be held out.
        rated_by_champion, rated_by_challenger = basis.rated_by
        yield Check("held out", rated_by_challenger <= rated_by_champion)
    else:
        has_enough = basis.new_texts >= policy.min_new_texts
        yield Check("new texts", has_enough)
        if not has_enough:
            return

    headline = comparison.metrics[comparison.metric]
    yield Check("better", headline.verdict == "better")
    yield Check("gain", headline.gain >= policy.min_gain)
    # A score that the policy names is tested on its own, since a correction would only hide harm.
    for name in policy.protected_metrics:
        found = comparison.metrics.get(name)
        yield Check("protected metric", _is_unharmed(found, policy.alpha), name, difference=found)
    for name in policy.protected_labels:
        found = comparison.labels[name]
        yield Check("protected label", _is_unharmed(found, policy.alpha), name, difference=found)
    for name in policy.protected_slices:
        of_column = [key for key, one in comparison.slices.items() if one.column == name]
        for key in of_column or [name]:
            found = comparison.slices.get(key)
            yield Check("protected slice", _is_unharmed(found, policy.alpha), key, difference=found)


def _is_unharmed(found: Difference | None, alpha: float) -> bool:
    """With too little data for a test, any fall may be harm."""
    if found is None:
        return False
    return found.gain >= 0 or (found.verdict_p is not None and found.verdict_p > alpha)
