"""The headline and the sentences under it."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from simulated import simulated_group

from rashomon.comparison.compare import compare_groups
from rashomon.reports import findings
from rashomon.reports.statements import broad_upsampling_note, notes, summary, what_would_settle


@pytest.fixture(scope="module")
def win():
    return compare_groups(simulated_group("m/1"), simulated_group("m/2", gain=0.2, seed=1), maps=False)


def with_training(comparison, steps=(None, None), seconds=(None, None)):
    return replace(
        comparison,
        profile_a=replace(comparison.profile_a, steps=steps[0], seconds=seconds[0]),
        profile_b=replace(comparison.profile_b, steps=steps[1], seconds=seconds[1]),
    )


def test_scores_are_in_percent_and_their_difference_in_points(win):
    a, b = (100 * fmean(scores) for scores in (win.headline.a, win.headline.b))
    assert f": {b:.2f}% against {a:.2f}% (+{b - a:.2f} points, 95% interval" in summary(win)


def test_a_lower_cross_entropy_is_better_and_is_given_in_nats(win):
    comparison = compare_groups(win.a, win.b, metric="cross_entropy", maps=False)
    assert summary(comparison).startswith("m/2 is better than m/1 on test cross_entropy (lower is better)")
    assert f"{fmean(comparison.headline.b):.4f} nats against" in summary(comparison)


@pytest.mark.parametrize(
    ("training", "ending"),
    [
        (
            {"steps": (400, 1240)},
            "m/2 took 3.1 times as many optimizer steps (1,240 against 400), "
            "so longer training alone may explain its lead.",
        ),
        ({"steps": (1240, 400)}, "m/1 took 3.1 times as many optimizer steps (1,240 against 400)."),
        (
            {"steps": (400, 400), "seconds": (26, 91)},
            "m/2 took 3.5 times as long to train (91 s against 26 s for one seed).",
        ),
        ({"steps": (400, 440), "seconds": (1, 3)}, "p < 0.001)."),
        ({"steps": (None, 400), "seconds": (None, 91)}, "p < 0.001)."),
    ],
)
def test_the_headline_names_only_a_large_difference_in_training(win, training, ending):
    assert summary(with_training(win, **training)).endswith(ending)


def test_a_verdict_on_one_run_says_that_it_is_about_that_run(win):
    comparison = compare_groups(replace(win.a, seeds=win.a.seeds[:1]), win.b, maps=False)
    assert comparison.verdict == "better"
    assert "m/1 has one run, so this is about that run" in summary(comparison)
    assert "one run" not in summary(win)


@pytest.mark.parametrize(
    ("needs", "advice"),
    [
        ({"seeds_needed": 14}, "About 14 seeds of each model would"),
        ({"texts_needed": 1100}, "About 1,000 more held-out texts would"),
        ({"seeds_needed": 14, "texts_needed": 300}, "About 14 seeds of each model or 200 more"),
        (
            {"seeds_needed": 14, "texts_needed": 300, "needs_both": True},
            "About 14 seeds of each model and 200",
        ),
        ({}, "No practical number of seeds or texts"),
    ],
)
def test_an_inconclusive_verdict_says_what_would_settle_it(win, needs, advice):
    assert what_would_settle(replace(win.headline, verdict="inconclusive", texts=100, **needs)).startswith(
        advice
    )


@pytest.mark.parametrize(
    ("p_value", "difference", "seeds_b", "winner"),
    [
        (0.03, 0.1, 5, "5 seeds of m/2"),
        (0.03, -0.1, 5, "10 seeds of m/1"),
        (0.005, 0.1, 5, None),
        (0.06, 0.1, 5, None),
        (0.03, 0.1, 20, None),
        (0.03, 0.1, 1, None),
    ],
)
def test_a_narrow_win_on_few_seeds_says_that_they_are_too_few(win, p_value, difference, seeds_b, winner):
    found = replace(win.headline, verdict_p_holm=p_value, difference=difference, b=(0.5,) * seeds_b)
    said = summary(replace(win, metrics={"f1": found}))
    assert f"{winner} are too few to rule out" in said if winner else "too few" not in said


def test_annotators_without_a_verdict_are_not_passed_off_as_unharmed(win):
    people = win.annotators[:4].assign(
        verdict="inconclusive", score_change=[-0.2, 0, 0.1, 0.3], score_detectable=[0.1, 0.4, 0.5, 0.9]
    )
    sentence = findings.for_whom(replace(win, annotators=people))
    assert "worse for none" in sentence and "improves for 2 and worsens for 1" in sentence
    assert "less than 45.00 points could go unnoticed" in sentence


def test_what_was_not_tested_is_not_called_significant(compared):
    comparison = compared(seeds=2, maps=False)
    sentences = [findings.who_loses(comparison), findings.label_verdicts(comparison)]
    assert [sentence.split(",")[0] for sentence in sentences] == [
        "No annotator was tested",
        "No label was tested",
    ]
    assert "too few for a test" in summary(comparison)


def test_the_annotators_who_are_named_are_among_the_planted_losers(compared):
    sentence = findings.who_loses(compared(maps=False))
    named = [int(rest.split()[0]) for rest in sentence.split("annotator-")[1:]]
    assert len(named) == 3 and all(number % 4 == 0 for number in named)


def test_a_model_that_a_rule_beats_is_called_out(win):
    comparison = compare_groups(simulated_group("m/1", collapsed=10), win.b, maps=False)
    assert any(note.startswith("m/1 does no better than always predicting") for note in notes(comparison))
    assert findings.beaten_by_a_rule(win) is None


def test_upsampling_nearly_every_label_gets_a_warning():
    assert "18 of the 20 labels are upsampled" in broad_upsampling_note(18, 20)
    assert broad_upsampling_note(7, 20) is None


def test_a_comparison_says_if_its_annotators_are_new_to_both_models(win):
    a, b = (replace(group, recipe={"data.split": "new_annotators"}) for group in (win.a, win.b))
    assert any("annotators are new" in note for note in notes(replace(win, a=a, b=b)))
    assert not any("annotators are new" in note for note in notes(win))


def test_a_rule_is_said_to_predict_shares_where_those_were_scored(win):
    comparison = compare_groups(win.a, win.b, metric="cross_entropy", count_seen=True, maps=False)
    shares = win.a.corpus.splits["train"].targets.mean(axis=0)
    gold = win.a.corpus.splits["test"].targets
    nats = -np.log(gold @ shares).mean()
    assert f"shares of the training answers scores {nats:.4f} nats" in findings.trivial_scores(comparison)
    assert "the commonest training answer scores" in findings.trivial_scores(win)
