"""Each check of the gate as a sentence, with its figures."""

from rashomon.comparison.seed_scores import is_scored, task_of, unknown_training
from rashomon.reports.findings import counted_texts
from rashomon.reports.statements import collapse_note, mismatches, summary, unknown_training_note
from rashomon.reports.text import change, counted, percent
from rashomon.spec.comparison import Check, Comparison, Merits, Ruling


def explain(check: Check, ruling: Ruling) -> str:
    policy, challenger = ruling.policy, ruling.challenger
    match check.kind:
        case "seeds":
            seeds = counted(len(challenger.seeds), "seed")
            return f"{challenger.name} has {seeds}; the policy asks for {policy.min_seeds}."
        case "predictions":
            return _predictions(check, ruling)
        case "known training":
            return (
                f"{challenger.name} started from the encoder of {challenger.recipe['model.encoder']}, whose "
                "training texts are no longer known, so no held-out text can count as new. Train it again "
                "from a version that is whole, or give --override REASON."
            )
        case "not collapsed":
            return _collapses(ruling)
        case "floor":
            return _floor(check, ruling)
        case "same data":
            return _same_data(ruling)
        case "new texts":
            return _new_texts(check, ruling)
        case "held out":
            return _held_out(ruling)
        case "better":
            return summary(_comparison(ruling))
        case "gain":
            headline = _comparison(ruling).headline
            assert headline is not None
            gain = change(headline.gain, headline.unit)
            least = change(policy.min_gain, headline.unit)
            return f"The gain in {headline.metric} is {gain}; the policy asks for {least}."
        case "protected metric" | "protected label" | "protected slice":
            return _protected(check)


def _predictions(check: Check, ruling: Ruling) -> str:
    name, split = ruling.challenger.name, ruling.policy.split
    if check.passed:
        return f"{name} has predictions for a labelled {split} split."
    sentence = f"{name} has no predictions for a labelled {split} split."
    if is_scored(ruling.challenger, "validation"):
        sentence += " A policy with `split: validation` gates on validation instead."
    return sentence


def _collapses(ruling: Ruling) -> str:
    merits = _merits(ruling)
    note = collapse_note(ruling.challenger, merits.collapses, merits.collapse_split)
    if note is None:
        return f"No seed gives every {merits.collapse_split} example the same answer."
    is_among = any(collapse.seed == merits.served_seed for collapse in merits.collapses)
    return f"{note} The served seed, {merits.served_seed}, is {'' if is_among else 'not '}among them."


def _floor(check: Check, ruling: Ruling) -> str:
    policy, merits = ruling.policy, _merits(ruling)
    if check.score is None:
        return f"There is no new {policy.split} text on which to check the floor of {check.subject}."
    where = "on new texts"
    if policy.count_seen_texts and merits.seen_rows:
        where = f"with {percent(merits.seen_rows / merits.rows)} of texts seen in training"
    limit = "floor" if task_of(ruling.challenger).metric(check.subject).higher_is_better else "most allowed"
    return (
        f"Mean {policy.split} {check.subject} {where} is {check.score:.4f}; "
        f"the {limit} is {policy.floors[check.subject]:g}."
    )


def _same_data(ruling: Ruling) -> str:
    comparison, split = _comparison(ruling), ruling.policy.split
    if comparison.basis is None:
        why = f"{comparison.b.name} and {comparison.a.name} cannot be scored on the same {split} examples."
        return " ".join([why, summary(comparison), *mismatches(comparison)])
    rows = counted(comparison.basis.shared_rows, f"{split} row")
    return " ".join([f"Both hold out {rows} with the same gold labels.", *mismatches(comparison)])


def _new_texts(check: Check, ruling: Ruling) -> str:
    policy = ruling.policy
    challenger = ruling.challenger
    comparison = ruling.comparison
    if comparison is None or comparison.basis is None:
        merits = _merits(ruling)
        groups = [challenger]
        new_texts = merits.new_texts
        rows = counted(merits.rows, f"{policy.split} row")
        account = f"{challenger.name} trained on the texts of {merits.seen_rows:,} of its {rows}"
    else:
        basis = comparison.basis
        groups = [comparison.a, challenger]
        new_texts = basis.new_texts
        rows = counted(basis.shared_rows, f"{policy.split} row")
        account = f"Neither trained on any text of the {rows} that both hold out"
        if basis.seen_rows:
            account = (
                f"Of the {rows} that both hold out, {challenger.name} trained on the texts of "
                f"{basis.seen_by[1]:,} and {comparison.a.name} on those of {basis.seen_by[0]:,}"
            )

    left = counted(new_texts, "new text")
    sentences = [f"{account}, which leaves {left}; the policy asks for {policy.min_new_texts}."]
    if not check.passed and _is_champions_fault(ruling):
        sentences.append(
            f"{challenger.name} holds out enough texts, but {groups[0].name} was split in another way. "
            f"Train the recipe of {groups[0].name} again on the same split, which is by text by default, "
            "promote that version with --override, and then promote this one."
        )
    elif not check.passed:
        sentences.append(
            "Hold out more texts, with `data.split: text`. If the model will only label texts that it "
            "trained on, set `count_seen_texts: true` in the policy."
        )
    sentences += filter(None, (unknown_training_note(group, unknown_training(group)) for group in groups))
    return " ".join(sentences)


def _is_champions_fault(ruling: Ruling) -> bool:
    """The challenger has enough new texts of its own, but the champion does not hold them out."""
    return ruling.comparison is not None and _merits(ruling).new_texts >= ruling.policy.min_new_texts


def _held_out(ruling: Ruling) -> str:
    comparison = _comparison(ruling)
    assert comparison.basis is not None
    by_champion, by_challenger = comparison.basis.rated_by
    sentence = (
        f"Texts seen in training count. {comparison.b.name} trained on {by_challenger:,} of the "
        f"{ruling.policy.split} ratings themselves, and {comparison.a.name} on {by_champion:,}."
    )
    if comparison.b.recipe.get("data.majority_vote"):
        sentence += " A majority vote counts as every rating of its text."
    return sentence


def _protected(check: Check) -> str:
    found = check.difference
    if found is None and check.kind == "protected metric":
        return f"The policy protects {check.subject}, which these two models cannot be compared on."
    if found is None:
        return f"The policy protects the slice {check.subject!r}, but no scored row is in it."
    subject = check.subject
    if check.kind == "protected label":
        subject = f"the F1 of {check.subject!r}"
    elif check.kind == "protected slice":
        subject = f"{found.metric} on the slice {check.subject!r}"

    opening = f"The change in {subject} is {change(found.difference, found.unit)}"
    opening += f" over {counted_texts(found, found.texts)}"
    if found.verdict_p is None:
        outcome = "no fall" if check.passed else "a fall, and there is too little data to rule out harm"
        return f"{opening}, which is {outcome}."
    outcome = "not significantly worse" if check.passed else "significantly worse"
    return f"{opening} (unadjusted p = {found.verdict_p:.2g}), which is {outcome}."


def _merits(ruling: Ruling) -> Merits:
    assert ruling.merits is not None, "Only a challenger with predictions gets this check."
    return ruling.merits


def _comparison(ruling: Ruling) -> Comparison:
    assert ruling.comparison is not None, "Only a challenger that faces a champion gets this check."
    return ruling.comparison
