"""A comparison's verdict and its cautions as plain sentences. A point is one percentage point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from rashomon.reports import findings, text
from rashomon.reports.text import change, counted, percent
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
from rashomon.statistics.verdict import AMPLE_SEEDS, MIN_SEEDS, may_be_lucky_seeds
from rashomon.tasks.task import collapse_words

UNEQUAL_TIME = 2
"""From this ratio on, the headline names a difference in training time."""
NOTICEABLE_SECONDS = 10
"""A smaller difference in time says more about the machine than about the models."""
NEARLY_EVERY_LABEL = 0.75
NEW_ANNOTATORS_CAUTION = (
    "The held-out annotators are new, and these scores are from before a model is fitted to any of their "
    "ratings."
)

_PAPERS_REASONS = {
    "one_run": "One seed cannot show how much seeds vary.",
    "all_equal": "Every seed of both models has the same score.",
    "few_seeds": f"Normality cannot be checked with fewer than {MIN_SEEDS} seeds.",
    "one_constant": "One model has the same score for every seed, so its scores are not normal.",
    "not_normal": "Shapiro-Wilk's test rejects normality (p = {p:.2g}).",
    "unequal_variance": "Levene's test rejects equal variance (p = {p:.2g}).",
    "assumptions_hold": (
        "Both sets of scores pass Shapiro-Wilk's test of normality and Levene's test of equal variance."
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


@dataclass(frozen=True)
class Headline:
    """The answer to "is B better?", in the parts that a page lays out."""

    claim: str
    grounds: str
    """The figures, or why there are none. It continues the claim after a colon."""
    cautions: tuple[str, ...] = ()
    """Whole sentences, without which the claim could mislead."""

    def __str__(self) -> str:
        return " ".join([f"{self.claim}: {self.grounds}.", *self.cautions])


def headline(comparison: Comparison) -> Headline:
    a, b = comparison.a.name, comparison.b.name
    if comparison.obstacle:
        obstacle = _OBSTACLES[comparison.obstacle].format(split=" or ".join(comparison.candidate_splits))
        return Headline(f"There is no verdict on {b} against {a}", obstacle)

    found = comparison.headline
    assert found is not None and comparison.basis is not None
    direction = "" if found.higher_is_better else " (lower is better)"
    scope = f"on {comparison.split} {comparison.metric}{direction}, over {rests_on(comparison.basis)}"
    cautions = [*_cautions(found, comparison.alpha, a, b), _unequal_training(comparison)]
    return Headline(
        claim=f"{_claim(found.verdict, a, b)} {scope}",
        grounds=_grounds(found, comparison.alpha),
        cautions=tuple(filter(None, cautions)),
    )


def summary(comparison: Comparison) -> str:
    """The verdict, its figures, and what must not be separated from it."""
    return str(headline(comparison))


def notes(comparison: Comparison) -> list[str]:
    """What else a reader must know, a sentence or two each."""
    found = [*score_notes(comparison), findings.for_whom(comparison), *map_notes(comparison)]
    return list(filter(None, found))


def mismatches(comparison: Comparison) -> list[str]:
    """How the two models' data, splits or labels differ, and which parts of the comparison still hold."""
    sentences = [_mismatch(found, comparison.a, comparison.b) for found in comparison.mismatches]
    split, basis = comparison.split, comparison.basis
    if split and basis and not basis.whole:
        examples = counted(basis.shared_rows, f"{split} example")
        sentences.append(f"Scores cover only the {examples} that both have with the same gold labels.")
    elif split and sentences:
        sentences.append(f"The scores hold, since both have the same {split} examples and gold labels.")

    for found in comparison.mismatches:
        if not (isinstance(found, RowsDiffer) and found.split == "train"):
            continue
        if found.shared_rows:
            examples = counted(found.shared_rows, "training example")
            sentences.append(f"Maps cover only the {examples} that both have with the same gold labels.")
        else:
            sentences.append("No training example is shared, so there are no maps.")
    return sentences


def statement(found: Difference, alpha: float, a: str = "A", b: str = "B") -> str:
    """The verdict on one score, such as a label's F1."""
    cautions = _cautions(found, alpha, a, b)
    return str(Headline(_claim(found.verdict, a, b), _grounds(found, alpha), tuple(cautions)))


def why(found: Difference) -> str:
    """Why the paper's method chose the test that it did."""
    return _PAPERS_REASONS[found.paper.reason].format(p=found.paper.reason_p)


def rests_on(basis: Basis) -> str:
    """The scored rows, such as `300 rows of 60 new texts`."""
    rows = counted(basis.scored_rows, "row" if basis.whole else "shared row")
    if basis.counts_seen:
        return f"{rows}, {percent(basis.seen_rows / basis.shared_rows)} of them texts seen in training"
    if basis.new_texts == basis.scored_rows:
        return counted(basis.new_texts, "new text" if basis.whole else "shared new text")
    return f"{rows} of {counted(basis.new_texts, 'new text')}"


def what_would_settle(found: Difference) -> str | None:
    """Why a verdict is inconclusive, and what would give a clear one."""
    if found.verdict != "inconclusive":
        return None
    if found.untested == "few_seeds":
        return f"Two or three seeds are too few for a test, so train at least {MIN_SEEDS} of each model."
    if found.untested == "few_texts":
        texts = findings.counted_texts(found, found.texts)
        return f"There is too little data for a test: it would rest on {texts}."
    if found.difference == 0:
        return None

    remedies = []
    if found.seeds_needed:
        remedies.append(f"{found.seeds_needed:,} seeds of each model")
    if found.texts_needed:
        remedies.append(findings.counted_texts(found, found.texts_needed - found.texts, "more held-out"))
    if not remedies:
        return "No practical number of seeds or texts would settle a difference this small."
    joined = (" and " if found.needs_both else " or ").join(remedies)
    return f"About {joined} would settle a difference of this size."


def seed_cautions(found: Difference, alpha: float, a: str, b: str) -> list[str]:
    """What the seeds at hand cannot show."""
    return list(filter(None, [lucky_seeds_caution(found, alpha, a, b), one_run_caution(found, a, b)]))


def one_run_caution(found: Difference, a: str, b: str) -> str | None:
    if found.untested:
        return None
    if len(found.a) == 1 and len(found.b) == 1:
        return "Each model has one run, so this is about those two runs: other seeds may differ."
    for name, scores in ((a, found.a), (b, found.b)):
        if len(scores) == 1:
            return f"{name} has one run, so this is about that run: other seeds may differ."
    return None


def lucky_seeds_caution(found: Difference, alpha: float, a: str, b: str) -> str | None:
    if found.verdict_p_holm is None:
        return None
    winner, scores = (b, found.b) if found.gain > 0 else (a, found.a)
    if not may_be_lucky_seeds(found.verdict_p_holm, len(scores), alpha):
        return None
    return (
        f"This is near the line, and {len(scores)} seeds of {winner} are too few to rule out rare failed "
        f"runs that would undo its lead. That takes about {AMPLE_SEEDS}."
    )


def score_notes(comparison: Comparison) -> list[str]:
    """What limits the scores."""
    a, b = comparison.a, comparison.b
    split = comparison.split
    basis = comparison.basis
    found: list[str | None] = []
    if a.run_id == b.run_id:
        found.append(f"{a.name} and {b.name} are the same seed group, so nothing can differ.")
    if split == "validation":
        found.append(
            "Scores are from the validation split, which also chose each seed's epoch, so they run high."
        )
    if split and a.has_new_annotators and b.has_new_annotators:
        found.append(NEW_ANNOTATORS_CAUTION)
    if split and basis and basis.seen_rows and not basis.counts_seen:
        found.append(
            f"The verdict leaves out {basis.seen_rows:,} of {counted(basis.shared_rows, f'{split} row')}, "
            "whose texts one model or both trained on."
        )
    for group, profile in ((a, comparison.profile_a), (b, comparison.profile_b)):
        if split:
            found.append(unknown_training_note(group, profile.unknown_training))
        found.append(collapse_note(group, profile.collapses, split or "validation"))
        if split and profile.headline not in (None, comparison.metric):
            found.append(f"{group.name} was trained for {profile.headline}, not for {comparison.metric}.")
    found.append(findings.beaten_by_a_rule(comparison))
    return list(dict.fromkeys(filter(None, found)))  # A model may be compared with itself.


def map_notes(comparison: Comparison) -> list[str]:
    """What limits the data maps."""
    a, b = comparison.a, comparison.b
    maps = comparison.maps
    for group, profile in ((a, comparison.profile_a), (b, comparison.profile_b)):
        if not profile.has_dynamics:
            return [f"There are no maps, since {group.name} has a seed with no training dynamics."]
    if maps is None:
        return []

    found = []
    longest = max(seed.epochs for seed in (*a.seeds, *b.seeds))
    if longest > maps.epochs:
        found.append(
            f"Runs lasted from {maps.epochs} to {longest} epochs. Maps cut each to its first "
            f"{maps.epochs}, so that stopping early does not pass for a difference."
        )
    if maps.epochs == 1:
        found.append("Over one epoch, variability is 0 for every example.")
    if not maps_are_tested(comparison):
        found.append(
            f"Nothing is marked as moved: it takes {MIN_SEEDS} seeds of each model to tell change from noise."
        )
    return found


def maps_are_tested(comparison: Comparison) -> bool:
    """Whether there are seeds enough to tell which points of a map moved."""
    return min(len(comparison.a.seeds), len(comparison.b.seeds)) >= MIN_SEEDS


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
    return (
        f"{len(collapses)} of {counted(len(group.seeds), 'seed')} of {group.name} collapsed on {split}: "
        f"seed {first.seed} {collapse_words(first.labels)}."
    )


def unknown_training_note(group: SeedGroup, reason: str | None) -> str | None:
    if reason == "registered_encoder":
        return (
            f"{group.name} started from the encoder of {group.recipe['model.encoder']}, whose own training "
            "texts are no longer known, so it may have seen texts that count as new."
        )
    if reason == "no_texts":
        return f"{group.name} has no training texts on record, so it may have seen texts that count as new."
    return None


def broad_upsampling_note(selected: int, labels: int) -> str | None:
    """A warning, if upsampling repeats nearly every label."""
    if selected < NEARLY_EVERY_LABEL * labels:
        return None
    return (
        f"{selected} of the {labels} labels are upsampled. Repeating nearly every row does little to balance "
        "the labels: it mostly trains for longer. Raise train.epochs instead, or select fewer labels."
    )


def _cautions(found: Difference, alpha: float, a: str, b: str) -> list[str]:
    return list(filter(None, [what_would_settle(found), *seed_cautions(found, alpha, a, b)]))


def _claim(verdict: Verdict, a: str, b: str) -> str:
    if verdict == "inconclusive":
        return f"{b} is not shown to be better or worse than {a}"
    return f"{b} is {verdict} than {a}"


def _grounds(found: Difference, alpha: float) -> str:
    mean_a = text.amount(fmean(found.a), found.unit)
    mean_b = text.amount(fmean(found.b), found.unit)
    if sorted(found.a) == sorted(found.b):
        return f"their scores are identical, at {mean_a}"

    figures = change(found.difference, found.unit)
    if found.interval and found.verdict_p_holm is not None:
        adjusted = "" if found.verdict_p_holm == found.verdict_p else "Holm-adjusted "
        figures += f", {text.level(alpha)} interval {text.interval(found.interval, found.unit)}"
        figures += f"; {adjusted}{text.p_clause(found.verdict_p_holm)}"
    return f"{mean_b} against {mean_a} ({figures})"


def _unequal_training(comparison: Comparison) -> str | None:
    """A large difference in optimizer steps, or else in time."""
    names = comparison.a.name, comparison.b.name
    a, b = comparison.profile_a, comparison.profile_b
    if comparison.has_unequal_steps:
        assert a.steps is not None and b.steps is not None and comparison.headline is not None
        longer = names[1] if b.steps > a.steps else names[0]
        fewer, more = sorted([a.steps, b.steps])
        sentence = f"{longer} took {more / fewer:.1f} times as many optimizer steps "
        sentence += f"({more:,.0f} against {fewer:,.0f})"
        longer_leads = comparison.headline.gain * (b.steps - a.steps) > 0
        if longer_leads:
            return f"{sentence}, so longer training alone may explain its lead."
        return f"{sentence}."

    if not a.seconds or not b.seconds:
        return None
    slower = names[1] if b.seconds > a.seconds else names[0]
    least, most = sorted([a.seconds, b.seconds])
    if most < UNEQUAL_TIME * least or most - least < NOTICEABLE_SECONDS:
        return None
    return (
        f"{slower} took {most / least:.1f} times as long to train "
        f"({text.duration(most)} against {text.duration(least)} for one seed)."
    )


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
            return f"The {found.split} splits differ: {'; '.join(_row_differences(found, names))}."
    return (
        f"The tasks differ: {a.name} is {a.corpus.task} and {b.name} is {b.corpus.task}, "
        "so neither scores nor confidences mean the same."
    )


def _row_differences(found: RowsDiffer, names: Mapping[str, str]) -> list[str]:
    parts = []
    for name, rows in zip(names.values(), found.rows, strict=True):
        if rows > found.shared_ids:
            parts.append(f"only {name} has {rows - found.shared_ids:,} of its {counted(rows, 'example')}")
    if found.only_labelled:
        parts.append(f"only {names[found.only_labelled]} has gold labels")
    for conflict in found.conflicts:
        ids = counted(conflict.rows, "shared id")
        parts.append(f"{ids} with {_CONFLICTS[conflict.content]}, such as {conflict.example_id!r}")
    return parts
