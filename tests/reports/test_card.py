import re
from dataclasses import replace

from markdown_it import MarkdownIt
from simulated import simulated_group

from rashomon.reports.card import Card, model_card, short_card

SCORES = {42: {"validation/f1": 0.6, "test/f1": 0.5}, 43: {"validation/f1": 0.8, "test/f1": 0.7}}
TRAINED = {"model.encoder": "bert", "model.architecture": "baseline"}


def facts(recipe=TRAINED, scores=SCORES, served=43, **options):
    corpus = simulated_group("m", seeds=1, examples=90, annotators=5, **options).corpus
    return Card(recipe, corpus, scores, served, ["Seed 7 collapsed."])


def card(*given, **options):
    return re.sub(" +", " ", model_card(facts(*given, **options), "politeness"))


def test_a_card_gives_scores_data_recipe_and_notes():
    found = card(TRAINED | {"train.learning_rate": 1.23456e-5})
    assert "- Test f1 (%): **60.00 ± 14.14** (seed 43 has 70.00)" in found
    assert "| train | 90 | 30 | 5 |" in found
    assert "| train.learning_rate | 1.23456e-05 |" in found
    assert "- Seed 7 collapsed." in found


def test_the_short_card_has_the_models_own_metric_in_its_unit_and_its_settings():
    scores = {42: {"test/f1": 0.5, "test/cross_entropy": 0.75, "test_after_5/cross_entropy": 0.5}}
    found = short_card(facts(TRAINED | {"train.metric": "cross_entropy", "train.epochs": 7}, scores, 42), {})
    assert "Test cross_entropy (nats, lower is better): **0.7500**" in found
    assert "0.5000 after 5" in found
    assert "epochs 7" in found
    assert "f1" not in found


def test_a_short_card_that_would_not_fit_keeps_the_models_settings_and_says_what_it_left_out():
    recipe = TRAINED | {f"data.keep.{number}": "x" * 50 for number in range(200)}
    found = short_card(facts(recipe), {})
    assert len(found) < 3000
    assert "architecture baseline" in found
    assert found.endswith("The rest is in the whole model card.")


def test_only_a_personalized_model_speaks_of_unknown_annotators():
    assert "unseen_annotator" in model_card(replace(facts(), is_personalized=True), "politeness")
    assert "unseen_annotator" not in card(TRAINED | {"model.architecture": "an_extension"})


def test_an_imported_version_is_not_said_to_be_servable():
    found = card({"train.metric": "f1"}, {0: {}}, None, splits=("train",))
    assert "not served" in found
    assert "load_model" not in found
    assert "## Scores" not in found


def test_markup_in_labels_is_shown_as_text():
    page = MarkdownIt().render(card(labels=("<img>", "[a](b)", "x\n# *y*")))
    assert "<p>Labels: &lt;img&gt;, [a](b), x # *y*.</p>" in page
