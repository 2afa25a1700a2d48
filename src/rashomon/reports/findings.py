"""Sentences on what lies behind a verdict: rules that read no text, examples, annotators and slices."""

from collections.abc import Mapping
from statistics import fmean

from rashomon.comparison.seed_scores import task_of
from rashomon.reports import text
from rashomon.reports.text import counted
from rashomon.spec.comparison import NEW_TEXTS, Comparison, Difference, Slice, TrivialRule
from rashomon.spec.records import ONE_CLASS_KINDS
from rashomon.statistics.annotators import MIN_RATINGS

RULES: Mapping[TrivialRule, str] = {
    "majority": "the commonest training answer",
    "every_label": "every label",
    "annotator_majority": "each annotator's commonest answer",
}
"""What each trivial rule always predicts."""
RULES_AS_SHARES: Mapping[TrivialRule, str] = {
    "majority": "the shares of the training answers",
    "annotator_majority": "the shares of each annotator's answers",
}
"""What they predict for a metric of probabilities, under which a sure answer would score far worse."""
MOST_NAMED = 3


def trivial_scores(comparison: Comparison) -> str | None:
    """What rules that read no text score on the headline metric."""
    headline, scores = comparison.headline, _rule_scores(comparison)
    if headline is None or not scores:
        return None
    rules = _rule_names(comparison)
    parts = [f"{rules[rule]} scores {text.amount(score, headline.unit)}" for rule, score in scores.items()]
    return f"Without reading the text, always predicting {text.listing(parts)}."


def beaten_by_a_rule(comparison: Comparison) -> str | None:
    """A warning, if a model does no better than a rule that reads no text."""
    headline, scores = comparison.headline, _rule_scores(comparison)
    if headline is None or not scores:
        return None
    sign = 1 if headline.higher_is_better else -1
    best = max(scores, key=lambda rule: sign * scores[rule])
    sides = {comparison.a.name: headline.a, comparison.b.name: headline.b}
    # Rounded, since a collapsed model may be that very rule.
    beaten = [name for name, seeds in sides.items() if round(sign * (fmean(seeds) - scores[best]), 9) <= 0]
    if not beaten:
        return None
    return (
        f"{text.listing(beaten)} {'does' if len(beaten) == 1 else 'do'} no better than always predicting "
        f"{_rule_names(comparison)[best]}, which reads no text and scores "
        f"{text.amount(scores[best], headline.unit)}."
    )


def _rule_names(comparison: Comparison) -> Mapping[TrivialRule, str]:
    """What each rule predicted for its score on the headline metric."""
    return RULES_AS_SHARES if task_of(comparison.b).metric(comparison.metric).needs_probabilities else RULES


def fixed_and_broken(comparison: Comparison) -> str | None:
    held_out = comparison.held_out
    if held_out is None:
        return None
    fixed = int(held_out["fixed"].map(bool).sum())
    broken = int(held_out["broken"].map(bool).sum())
    examples = counted(len(held_out), "held-out example")
    if has_several_labels(comparison):
        return f"Of {examples}, {comparison.b.name} fixes a label in {fixed:,} and breaks one in {broken:,}."
    return f"Of {examples}, {comparison.b.name} fixes {fixed:,} and breaks {broken:,}."


def label_verdicts(comparison: Comparison) -> str | None:
    return _verdicts(comparison.labels, "label", comparison.b.name)


def slice_verdicts(comparison: Comparison) -> str | None:
    slices = {slice_name(found): found for found in comparison.slices.values()}
    return _verdicts(slices, "slice", comparison.b.name)


def for_whom(comparison: Comparison) -> str | None:
    """Who is shown to gain or lose, and what can be said of all the others."""
    return " ".join(filter(None, [who_loses(comparison), _unsettled_annotators(comparison)])) or None


def who_loses(comparison: Comparison) -> str | None:
    """How many annotators were tested, and those with the strongest evidence of a loss."""
    annotators, headline = comparison.annotators, comparison.headline
    if annotators is None or headline is None:
        return None
    tested = int(annotators["score_p"].notna().sum())
    if not tested and headline.untested == "few_seeds":
        return "No annotator was tested, since two or three seeds are too few."
    if not tested:
        return f"No annotator was tested, since that takes held-out ratings of {MIN_RATINGS} texts or more."

    worse = annotators[annotators["verdict"] == "worse"]
    better = annotators[annotators["verdict"] == "better"]
    who = counted(tested, "annotator")
    if tested < len(annotators):
        who += f" with enough held-out ratings to test ({len(annotators):,} in all)"
    sentence = (
        f"Of {who}, {comparison.b.name} is significantly worse for {len(worse) or 'none'} "
        f"and significantly better for {len(better) or 'none'}."
    )
    named = [
        f"{row['annotator']} ({text.change(row['score_change'], headline.unit)} "
        f"on {counted(row['held_out'], 'rating')})"
        for row in worse.head(MOST_NAMED).to_dict("records")
    ]
    if named:
        noun = "annotator" if len(named) == 1 else "annotators"
        sentence += f" The evidence of a loss is strongest for the {noun} {text.listing(named)}."
    return sentence


def slice_notes(comparison: Comparison) -> list[str]:
    """Who or what is in no slice."""
    found = [
        f"The column {column} has too many values, so its {counted(values, 'rarest value')} are in no slice."
        for column, values in comparison.omitted_values.items()
    ]
    if comparison.annotators_without_traits:
        missing = counted(comparison.annotators_without_traits, "annotator")
        found.append(f"The table of traits lacks {missing}, whose ratings are in no slice of a trait.")
    return found


def slice_name(found: Slice) -> str:
    if found.column is not None:
        return f"{found.column} = {found.value}"
    return "new texts" if found.value == NEW_TEXTS else "seen texts"


def size(found: Difference) -> str:
    """What a label's or a slice's score rests on, such as `90 rows, 30 texts, 4 annotators`."""
    parts = [counted_texts(found, found.texts)]
    if found.rows != found.texts:
        parts.insert(0, counted(found.rows, "row"))
    if isinstance(found, Slice) and found.annotators:
        parts.append(counted(found.annotators, "annotator"))
    return ", ".join(parts)


def counted_texts(found: Difference, number: int, kind: str = "") -> str:
    """A number of what the score's test samples, such as `20 texts` or `20 more held-out groups of texts`."""
    if found.texts_are_groups:
        return counted(number, f"{kind} group".strip()) + " of texts"
    return counted(number, f"{kind} text".strip())


def verdict_word(found: Difference) -> str:
    """For a table, where `inconclusive` would pass for the result of a test that was never made."""
    return "not tested" if found.untested else found.verdict


def has_several_labels(comparison: Comparison) -> bool:
    """Whether an example may have several labels, or none."""
    return comparison.b.corpus.task not in ONE_CLASS_KINDS


def _unsettled_annotators(comparison: Comparison) -> str | None:
    """Without this, "worse for none" reads as if nobody lost, when few have ratings enough to show a loss."""
    annotators, headline = comparison.annotators, comparison.headline
    if annotators is None or headline is None:
        return None
    tested = annotators[annotators["score_p"].notna()]
    unsettled = tested[tested["verdict"] == "inconclusive"]
    if len(unsettled) < 2 or not unsettled["score_change"].any():
        return None

    gains = unsettled["score_change"] * (1 if headline.higher_is_better else -1)
    detectable = unsettled["score_detectable"].median()
    unnoticed = f"a change of less than {text.change(detectable, headline.unit, sign='')}"
    if headline.unit == "percent" and detectable >= 1:
        unnoticed = "any change"
    return (
        f"Of the {len(unsettled):,} whose result is inconclusive, the score improves for "
        f"{(gains > 0).sum():,} and worsens for {(gains < 0).sum():,}. For half of them, {unnoticed} could "
        "go unnoticed, so some may truly gain or lose."
    )


def _rule_scores(comparison: Comparison) -> dict[TrivialRule, float]:
    metric = comparison.metric
    return {rule: scores[metric] for rule, scores in comparison.trivial.items() if metric in scores}


def _verdicts(family: Mapping[str, Difference], noun: str, model: str) -> str | None:
    if not family:
        return None
    tested = [found for found in family.values() if not found.untested]
    if not tested:
        return f"No {noun} was tested, since there are too few seeds or texts."

    worse = [name for name, found in family.items() if found.verdict == "worse"]
    better = [name for name, found in family.items() if found.verdict == "better"]
    what = counted(len(tested), noun)
    if len(tested) < len(family):
        what += f" with enough texts to test ({len(family):,} in all)"
    named = f" ({text.listing(worse)})" if 0 < len(worse) <= MOST_NAMED else ""
    return (
        f"Of {what}, {model} is significantly worse on {len(worse) or 'none'}{named} "
        f"and significantly better on {len(better) or 'none'}."
    )
