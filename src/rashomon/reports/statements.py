"""A comparison's findings as plain sentences. A point is 0.01."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from rashomon.spec.comparison import (
    Basis,
    Collapse,
    Comparison,
    Difference,
    LabelsDiffer,
    Mismatch,
    RowsDiffer,
    SplitMissing,
    Verdict,
)
from rashomon.spec.records import SeedGroup
from rashomon.statistics.verdict import MIN_SEEDS, MIN_TEXTS
from rashomon.tasks.metric import Unit

_WHY = {
    "one_run": "One seed cannot show how much seeds vary.",
    "all_equal": "Every seed of both has the same score.",
    "few_seeds": f"Normality cannot be checked with fewer than {MIN_SEEDS} seeds.",
    "one_constant": "A model's score is the same for every seed, so it is not normal.",
    "not_normal": "Shapiro-Wilk's test rejects normality (p = {p:.2g}).",
    "unequal_variance": "Levene's test rejects equal variance (p = {p:.2g}).",
    "assumptions_hold": (
        "Both sets of scores pass Shapiro-Wilk's test of normality and Levene's of equal variance."
    ),
}
_OBSTACLES = {
    "other_task": "their tasks differ",
    "no_predictions": "they do not both have predictions for a labelled {split} split",
    "other_gold_labels": "more than 10% of their shared {split} examples have other gold labels",
    "no_shared_rows": "their {split} splits share no example",
    "all_seen": "one or the other trained on the text of every {split} row that they share",
}
_CONFLICTS = {"text": "another text", "annotator": "another annotator", "gold": "other gold labels"}


def summary(comparison: Comparison) -> str:
    """The verdict in one sentence."""
    a, b, headline = comparison.a.name, comparison.b.name, comparison.headline
    if comparison.obstacle:
        obstacle = _OBSTACLES[comparison.obstacle].format(split=" or ".join(comparison.candidate_splits))
        return f"There is no verdict on {b} against {a}: {obstacle}."
    assert headline and comparison.basis
    return (
        f"{claim(headline.verdict, a, b)} on {comparison.split} {comparison.metric}, "
        f"over {rests_on(comparison.basis)}: {grounds(headline, comparison.alpha)}."
    )


def notes(comparison: Comparison) -> list[str]:
    """What else a reader must know."""
    return list(dict.fromkeys(filter(None, (*_score_notes(comparison), *_map_notes(comparison)))))


def mismatches(comparison: Comparison) -> list[str]:
    """How data, splits or labels differ, and which parts still hold."""
    sentences = [_mismatch(found, comparison.a, comparison.b) for found in comparison.mismatches]
    split, basis = comparison.split, comparison.basis
    if split and basis and not basis.whole:
        examples = counted(basis.shared_rows, f"{split} example")
        sentences.append(f"Scores cover only the {examples} that both have with the same gold labels.")
    elif split and sentences:
        sentences.append(f"The scores hold, since both have the same {split} examples and gold labels.")
    for found in comparison.mismatches:
        if isinstance(found, RowsDiffer) and found.split == "train":
            examples = counted(found.shared_rows, "training example")
            covered = f"Maps cover only the {examples} that both have with the same gold labels."
            sentences.append(covered if found.shared_rows else "No training example is shared, so no maps.")
    return sentences


def difference_fields(found: Difference, alpha: float) -> dict[str, Any]:
    """One score as `--json`, `metrics.csv` and a decision's evidence have it."""
    paper = found.paper
    return {
        "a": found.a,
        "b": found.b,
        "difference": found.difference,
        "test": paper.test,
        "why": why(found),
        "p_value": paper.p_value,
        "p_holm": paper.p_holm,
        "effect_size": paper.effect_size,
        "seed_interval": paper.interval,
        "interval": found.interval,
        "bootstrap_p": found.verdict_p,
        "bootstrap_p_holm": found.verdict_p_holm,
        "probability_b_wins": found.probability_b_wins,
        "detectable": found.detectable,
        "seeds_needed": found.seeds_needed,
        "verdict": found.verdict,
        "statement": statement(found, alpha),
        "texts_needed": found.texts_needed,
        "needs_both": found.needs_both,
        "rows": found.rows,
        "texts": found.texts,
    }


def statement(found: Difference, alpha: float) -> str:
    return f"{claim(found.verdict, 'A', 'B')}: {grounds(found, alpha)}."


def why(found: Difference) -> str:
    """Why the paper's method chose the test that it did."""
    return _WHY[found.paper.reason].format(p=found.paper.reason_p)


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


def grounds(found: Difference, alpha: float) -> str:
    if sorted(found.a) == sorted(found.b) and not found.untested:
        return f"their scores are identical, at {fmean(found.a):.3f}"
    figures = change(found.difference, found.unit)
    if found.interval:
        low, high = (change(bound, found.unit).split()[0] for bound in found.interval)
        figures += f", {100 * (1 - alpha):g}% interval {low} to {high}"
        adjusted = "Holm-adjusted " if found.verdict_p_holm != found.verdict_p else ""
        figures += f"; {adjusted}p = {found.verdict_p_holm:.2g}"
    clauses = [f"{fmean(found.b):.3f} against {fmean(found.a):.3f} ({figures})"]
    if found.verdict == "inconclusive":
        clauses.append(_remedy(found))
    if min(len(found.a), len(found.b)) == 1:
        clauses.append("where a model has one run, this is about that run, and other seeds may differ")
    return "; ".join(clauses)


def change(difference: float, unit: Unit) -> str:
    if unit == "percent":
        return f"{100 * difference:+z.2f} points"
    return f"{difference:+z.4f} nats" if unit == "nats" else f"{difference:+z.4f}"


def seen_caution(shares: Mapping[str, float], at_most: bool = False) -> str:
    """The caption of scores that rest on seen texts, from each split's share of them. Else empty."""
    parts = [f"{percent(share)} of {split} rows" for split, share in shares.items() if share]
    if not parts:
        return ""
    bound = "up to " if at_most else ""
    return f"These scores include texts seen in training, in {bound}{' and '.join(parts)}."


def collapse_note(group: SeedGroup, collapses: Sequence[Collapse], split: str) -> str | None:
    if not collapses:
        return None
    first = collapses[0]
    answer = ", ".join(map(repr, first.labels))
    how = f"predicts {answer} for every example" if first.labels else "predicts no label for any example"
    return (
        f"{len(collapses)} of {len(group.seeds)} seeds of {group.name} collapsed on {split}: "
        f"seed {first.seed} {how}."
    )


def unknown_training_note(group: SeedGroup, reason: str | None) -> str | None:
    if reason == "registered_encoder":
        return (
            f"{group.name} started from the encoder of {group.recipe['model.encoder']}, whose own training "
            "texts are not checked. Texts are new to it only if that version held them out too."
        )
    if reason == "no_texts":
        return f"{group.name} has no training texts on record, so it may have seen texts that count as new."
    return None


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _remedy(found: Difference) -> str:
    """Why there is no verdict, and what would give one."""
    if found.untested == "few_seeds":
        return f"two or three seeds are too few for a verdict, so train at least {MIN_SEEDS} a side"
    if found.untested == "few_texts":
        return f"there is too little data, since a verdict needs at least {MIN_TEXTS} independent texts"
    if found.difference == 0:
        return "the means are equal"
    remedies = []
    if found.seeds_needed:
        remedies.append(f"{found.seeds_needed:,} seeds a side")
    if found.texts_needed:
        remedies.append(f"{found.texts_needed - found.texts:,} more texts")
    if not remedies:
        return "no practical number of seeds or texts would settle a difference this small"
    remedy = (" and " if found.needs_both else " or ").join(remedies)
    return f"about {remedy} would settle a difference of this size"


def _score_notes(comparison: Comparison) -> Iterator[str | None]:
    a, b, split, basis = comparison.a, comparison.b, comparison.split, comparison.basis
    if a.run_id == b.run_id:
        yield f"{a.name} and {b.name} are the same seed group, so nothing can differ."
    if split == "validation":
        yield "Scores are from the validation split, which also chose each seed's epoch, so they run high."
    if split and basis and basis.seen_rows and not basis.counts_seen:
        yield (
            f"The verdict leaves out {basis.seen_rows:,} of {counted(basis.shared_rows, f'{split} row')}, "
            "whose texts one model or both trained on."
        )
    for group, profile in ((a, comparison.profile_a), (b, comparison.profile_b)):
        if split:
            yield unknown_training_note(group, profile.unknown_training)
        yield collapse_note(group, profile.collapses, split or "validation")
    if comparison.annotators is not None:
        yield _who_loses(comparison.annotators, b.name)


def _who_loses(annotators: pd.DataFrame, name: str) -> str:
    tested = int(annotators["score_p"].notna().sum())
    if not tested:
        return "There are too few held-out ratings or seeds to test any annotator."
    worse, better = ((annotators["verdict"] == verdict).sum() for verdict in ("worse", "better"))
    return (
        f"Of {counted(tested, 'annotator')} with enough held-out ratings to test, {name} is significantly "
        f"worse for {worse:,} and significantly better for {better:,}."
    )


def _map_notes(comparison: Comparison) -> Iterator[str]:
    a, b, maps = comparison.a, comparison.b, comparison.maps
    if not (comparison.profile_a.has_dynamics and comparison.profile_b.has_dynamics):
        yield "There are no maps, since a seed has no training dynamics."
    if maps is None:
        return
    longest = max(seed.epochs for seed in (*a.seeds, *b.seeds))
    if longest > maps.epochs:
        yield (
            f"Runs lasted from {maps.epochs} to {longest} epochs. Maps cut each to its first "
            f"{maps.epochs}, so that stopping early does not pass for a difference."
        )
    if maps.epochs == 1:
        yield "Over one epoch, variability is 0 for every example."
    if min(len(a.seeds), len(b.seeds)) < MIN_SEEDS:
        yield f"Nothing is marked as moved: telling change from noise takes {MIN_SEEDS} seeds a side."


def _mismatch(found: Mismatch, a: SeedGroup, b: SeedGroup) -> str:
    names = {"a": a.name, "b": b.name}
    match found:
        case LabelsDiffer(only_a=(), only_b=()):
            return "The labels are the same but in another order, so they are matched by name."
        case LabelsDiffer():
            own = ((a.name, found.only_a), (b.name, found.only_b))
            extras = [f"only {name} has {', '.join(map(repr, labels))}" for name, labels in own if labels]
            return f"The labels differ: {'; '.join(extras)}. Each model's confidence is over its own labels."
        case SplitMissing():
            return f"Only {names[found.owner]} has a {found.split} split."
        case RowsDiffer():
            parts = [
                f"only {name} has {rows - found.shared_ids:,} of its {counted(rows, 'example')}"
                for name, rows in zip((a.name, b.name), found.rows, strict=True)
                if rows > found.shared_ids
            ]
            if found.only_labelled:
                parts.append(f"only {names[found.only_labelled]} has gold labels")
            parts += [
                f"{counted(one.rows, 'shared id')} with {_CONFLICTS[one.content]}, such as {one.example_id!r}"
                for one in found.conflicts
            ]
            return f"The {found.split} splits differ: {'; '.join(parts)}."
    return (
        f"The tasks differ: {a.name} is {a.corpus.task} and {b.name} is {b.corpus.task}, "
        "so neither scores nor confidences mean the same."
    )
