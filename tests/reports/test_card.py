import re

from simulated import simulated_group

from rashomon.reports.card import model_card

SCORES = {42: {"validation/f1": 0.6, "test/f1": 0.5}, 43: {"validation/f1": 0.8, "test/f1": 0.7}}


def card(recipe, scores=SCORES, served=43, **options):
    corpus = simulated_group("m", seeds=1, examples=90, annotators=5, **options).corpus
    return re.sub(" +", " ", model_card("politeness", recipe, corpus, scores, served, ["Seed 7 collapsed."]))


def test_a_card_gives_scores_data_recipe_and_notes():
    found = card({"model.architecture": "baseline", "train.learning_rate": 1.23456e-5})
    assert "| test/f1 | 60.00 ± 14.14 | 70.00 |" in found
    assert "| train | 90 | 30 | 5 |" in found
    assert "| train.learning_rate | 1.23456e-05 |" in found
    assert "- Seed 7 collapsed." in found


def test_only_a_personalized_model_speaks_of_unseen_annotators():
    assert "unseen_annotator" in card({"model.architecture": "user_id"})
    assert "unseen_annotator" not in card({"model.architecture": "baseline"})


def test_an_imported_version_is_not_said_to_be_servable():
    found = card({}, {0: {}}, None, splits=("train",))
    assert "not served" in found
    assert "load_model" not in found
    assert "## Scores" not in found


def test_markup_in_labels_is_escaped():
    assert r"Labels: \<img\>, \[a\](b), x \# y." in card({}, labels=("<img>", "[a](b)", "x\n# y"))
