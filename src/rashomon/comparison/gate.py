"""A policy applied to a challenger: every check, with its figures, whether it passes or not."""

from collections.abc import Iterator, Sequence

import numpy as np

from rashomon.comparison.compare import compare_groups
from rashomon.comparison.held_out import unknown_training
from rashomon.comparison.seed_scores import (
    collapses,
    describe_collapses,
    is_scored,
    mean_score,
    seed_scores,
    task_of,
)
from rashomon.comparison.significance import verdict
from rashomon.data.seen import count_texts, seen_in_training
from rashomon.reports.statements import counted, p_values, percent, points
from rashomon.spec.comparison import Basis, Check, Comparison, Difference, Ruling
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.policy import Policy
from rashomon.spec.records import SeedGroup
from rashomon.statistics.seed_test import DECIMALS


def compare_under(
    policy: Policy, champion: SeedGroup, challenger: SeedGroup, maps: bool = True
) -> Comparison:
    """The comparison that the policy asks for."""
    return compare_groups(
        champion,
        challenger,
        metric=policy.metric,
        alpha=policy.alpha,
        split=policy.split,
        count_seen=policy.count_seen_texts,
        maps=maps,
    )


def judge(policy: Policy, challenger: SeedGroup, comparison: Comparison | None) -> Ruling:
    """`comparison` has the champion as A and the challenger as B, and was made with the policy's metric,
    alpha and split. It is None where there is no champion yet."""
    _check_names(policy, challenger)
    checks = list(_own_merits(policy, challenger, is_first=comparison is None))
    if comparison is not None:
        basis = comparison.basis
        if basis and basis.seen_rows and basis.counts_seen != policy.count_seen_texts:
            # Only the policy says whether seen texts count, whatever the recipes asked about.
            comparison = compare_under(policy, comparison.a, challenger, maps=False)
        checks += _against_champion(policy, comparison)
    return Ruling(tuple(checks))


def _check_names(policy: Policy, challenger: SeedGroup) -> None:
    task = task_of(challenger)
    metrics = policy.metric, *policy.floors, *policy.protected_metrics
    wanted = ("metric", metrics, task.metrics), ("label", policy.protected_labels, task.scored_labels)
    for kind, names, known in wanted:
        for name in names:
            if name not in known:
                raise UserError(
                    f"{challenger.name} lacks the policy's {kind} {name!r}. {nearest(name, known)}"
                )


def _own_merits(policy: Policy, group: SeedGroup, is_first: bool) -> Iterator[Check]:
    seeds = f"{group.name} has {counted(len(group.seeds), 'seed')}; the policy asks for {policy.min_seeds}."
    yield Check("seeds", len(group.seeds) >= policy.min_seeds, seeds)
    scored = is_scored(group, policy.split)
    detail = f"{group.name} has {'' if scored else 'no '}predictions for a labelled {policy.split} split."
    if not scored and is_scored(group, "validation"):
        detail += " A policy with `split: validation` gates on validation instead."
    yield Check("predictions", scored, detail)
    if not scored:
        return
    yield _not_collapsed(group, "validation" if is_scored(group, "validation") else policy.split)
    rows = group.corpus.splits[policy.split].rows
    seen = seen_in_training(rows, group.corpus)
    if is_first and not policy.count_seen_texts:
        account = (
            f"{group.name} trained on the texts of {seen.sum():,} of its "
            f"{counted(len(rows), f'{policy.split} row')}"
        )
        yield _enough_new_texts(policy, count_texts(rows["text"][~seen]), account, [group])
    yield from _floors(policy, group, seen)


def _floors(policy: Policy, group: SeedGroup, seen: np.ndarray) -> Iterator[Check]:
    counts_seen = policy.count_seen_texts and seen.any()
    rows = np.ones_like(seen) if counts_seen else ~seen
    where = f"with {percent(seen.mean())} of texts seen in training" if counts_seen else "on new texts"
    for metric, floor in policy.floors.items():
        score = mean_score(group, policy.split, metric, rows) or 0.0
        detail = f"Mean {policy.split} {metric} {where} is {score:.4f}; the floor is {floor:g}."
        yield Check(f"floor {metric}", round(score, DECIMALS) >= floor, detail)


def _not_collapsed(group: SeedGroup, split: str) -> Check:
    headline = task_of(group).headline
    collapsed, scores = collapses(group, split), seed_scores(group, split, headline.name)
    served = headline.best({seed.seed: score for seed, score in zip(group.seeds, scores, strict=True)})
    detail = describe_collapses(group, split) or f"No seed gives every {split} example the same answer."
    if collapsed:
        detail += f" The served seed, {served}, is {'' if served in collapsed else 'not '}among them."
    return Check("not collapsed", served not in collapsed and 2 * len(collapsed) <= len(group.seeds), detail)


def _against_champion(policy: Policy, comparison: Comparison) -> Iterator[Check]:
    champion, challenger, basis = comparison.a, comparison.b, comparison.basis
    if basis is None or comparison.split not in (None, policy.split):
        why = f"{challenger.name} and {champion.name} cannot be scored on the same {policy.split} examples."
        yield Check("same data", False, " ".join([why, comparison.summary, *comparison.mismatches]))
        return
    if (comparison.metric, comparison.alpha) != (policy.metric, policy.alpha):
        raise ValueError("The comparison must be made with the policy's metric and alpha.")
    rows = counted(basis.shared_rows, f"{policy.split} row")
    same = f"Both hold out {rows} with the same gold labels."
    yield Check("same data", True, " ".join([same, *comparison.mismatches]))
    if policy.count_seen_texts:
        yield _no_more_leaked(policy, comparison, basis)
    else:
        account = (
            f"Of the {rows} that both hold out, {challenger.name} trained on the texts of "
            f"{basis.seen_by[1]:,} and {champion.name} on those of {basis.seen_by[0]:,}"
        )
        if not basis.seen_rows:
            account = f"Neither trained on any text of the {rows} that both hold out"
        enough = _enough_new_texts(policy, basis.new_texts, account, (champion, challenger))
        yield enough
        if not enough.passed:
            return
    yield Check("better", comparison.verdict == "better", comparison.summary)
    gain = comparison.metrics[policy.metric].difference
    detail = f"The gain in {policy.metric} is {points(gain)}; the policy asks for {points(policy.min_gain)}."
    yield Check("gain", gain >= policy.min_gain, detail)
    for metric in policy.protected_metrics:
        yield _protected(metric, metric, comparison.metrics[metric], policy.alpha)
    for label in policy.protected_labels:
        yield _protected(label, f"the F1 of {label!r}", comparison.labels[label], policy.alpha)


def _enough_new_texts(policy: Policy, new_texts: int, account: str, groups: Sequence[SeedGroup]) -> Check:
    passed = new_texts >= policy.min_new_texts
    left = counted(new_texts, "new text")
    sentences = [f"{account}, which leaves {left}; the policy asks for {policy.min_new_texts}."]
    if not passed:
        sentences.append(
            "Hold out more texts, with `data.split: text`. If the model will only label texts that it "
            "trained on, set `count_seen_texts: true` in the policy."
        )
    sentences += filter(None, map(unknown_training, groups))
    return Check("new texts", passed, " ".join(sentences))


def _no_more_leaked(policy: Policy, comparison: Comparison, basis: Basis) -> Check:
    """Seen texts may count, but the held-out ratings themselves must still be held out."""
    before, now = basis.rated_by
    detail = (
        f"Texts seen in training count. {comparison.b.name} trained on {now:,} of the {policy.split} "
        f"ratings themselves, and {comparison.a.name} on {before:,}."
    )
    if comparison.b.recipe.get("data.majority_vote"):
        detail += " A majority vote counts as every rating of its text."
    return Check("held out", now <= before, detail)


def _protected(name: str, subject: str, found: Difference, alpha: float) -> Check:
    # Unadjusted: the policy named this score in advance, and a correction would only hide harm.
    worse = verdict(found, alpha, adjusted=False) == "worse"
    figures = points(found.difference)
    if found.p_value is not None and found.bootstrap_p is not None:
        figures += f" (unadjusted {p_values(found.p_value, found.bootstrap_p)})"
    detail = f"The change in {subject} is {figures}, which is {'' if worse else 'not '}significantly worse."
    return Check(f"protected {name}", not worse, detail)
