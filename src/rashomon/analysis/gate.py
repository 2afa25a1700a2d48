"""A policy applied to a challenger: every check, with its figures, whether it passes or not."""

from collections.abc import Iterator

from rashomon.analysis.seed_scores import (
    collapses,
    describe_collapses,
    is_scored,
    mean_score,
    seed_scores,
    task_of,
)
from rashomon.analysis.seed_test import DECIMALS
from rashomon.analysis.significance import verdict
from rashomon.analysis.statements import counted, p_values, points
from rashomon.spec.comparison import Check, Comparison, Difference, Ruling
from rashomon.spec.errors import UserError, nearest
from rashomon.spec.policy import Policy
from rashomon.spec.records import SeedGroup, served_seed


def judge(policy: Policy, challenger: SeedGroup, comparison: Comparison | None) -> Ruling:
    """`comparison` has the champion as A and the challenger as B, and was made with the policy's metric,
    alpha and split. It is None where there is no champion yet."""
    _check_names(policy, challenger)
    checks = list(_own_merits(policy, challenger))
    if comparison is not None:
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


def _own_merits(policy: Policy, group: SeedGroup) -> Iterator[Check]:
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
    for metric, floor in policy.floors.items():
        score = mean_score(group, policy.split, metric) or 0.0
        detail = f"Mean {policy.split} {metric} is {score:.4f}; the floor is {floor:g}."
        yield Check(f"floor {metric}", round(score, DECIMALS) >= floor, detail)


def _not_collapsed(group: SeedGroup, split: str) -> Check:
    collapsed, scores = collapses(group, split), seed_scores(group, split, "f1")
    served = served_seed({seed.seed: score for seed, score in zip(group.seeds, scores, strict=True)})
    detail = describe_collapses(group, split) or f"No seed gives every {split} example the same answer."
    if collapsed:
        detail += f" The served seed, {served}, is {'' if served in collapsed else 'not '}among them."
    return Check("not collapsed", served not in collapsed and 2 * len(collapsed) <= len(group.seeds), detail)


def _against_champion(policy: Policy, comparison: Comparison) -> Iterator[Check]:
    champion, challenger = comparison.a.name, comparison.b.name
    if comparison.split != policy.split:
        why = f"{challenger} and {champion} were not scored on the same labelled {policy.split} examples."
        yield Check("same data", False, " ".join([why, *comparison.mismatches]))
        return
    if (comparison.metric, comparison.alpha) != (policy.metric, policy.alpha):
        raise ValueError("The comparison must be made with the policy's metric and alpha.")
    same = f"Both were scored on the same {policy.split} examples and gold labels."
    yield Check("same data", True, " ".join([same, *comparison.mismatches]))
    before, now = (_trained_on(group, policy.split) for group in (comparison.a, comparison.b))
    detail = f"{challenger} trained on {now:,} of the {policy.split} examples, and {champion} on {before:,}."
    yield Check("held out", now <= before, detail)
    yield Check("better", comparison.verdict == "better", comparison.summary)
    gain = comparison.metrics[policy.metric].difference
    detail = f"The gain in {policy.metric} is {points(gain)}; the policy asks for {points(policy.min_gain)}."
    yield Check("gain", gain >= policy.min_gain, detail)
    for metric in policy.protected_metrics:
        yield _protected(metric, metric, comparison.metrics[metric], policy.alpha)
    for label in policy.protected_labels:
        yield _protected(label, f"the F1 of {label!r}", comparison.labels[label], policy.alpha)


def _trained_on(group: SeedGroup, split: str) -> int:
    """Held-out rows whose text and annotator are also a training row's."""
    train, held_out = (group.corpus.splits[name].rows[["text", "annotator"]] for name in ("train", split))
    return len(held_out.merge(train.drop_duplicates()))


def _protected(name: str, subject: str, found: Difference, alpha: float) -> Check:
    # Unadjusted: the policy named this score in advance, and a correction would only hide harm.
    worse = verdict(found, alpha, adjusted=False) == "worse"
    figures = points(found.difference)
    if found.p_value is not None and found.bootstrap_p is not None:
        figures += f" (unadjusted {p_values(found.p_value, found.bootstrap_p)})"
    detail = f"The change in {subject} is {figures}, which is {'' if worse else 'not '}significantly worse."
    return Check(f"protected {name}", not worse, detail)
