"""Which ratings share a batch, and what each weighs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from corpora import rated_by, shared_corpus
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from tiny import tiny_corpus, tiny_recipe

from rashomon.data.upsampling import upsampled_rows
from rashomon.execution.keys import effect
from rashomon.spec.records import Split
from rashomon.training.schedule import label_weights, plan_epoch
from rashomon.training.setup import prepare


def planned(encoder, corpus, rows=None, **settings):
    recipe = tiny_recipe(encoder, train_batch_size=32, **settings)
    setup = prepare(corpus, recipe.model)
    rows = np.arange(len(setup.targets)) if rows is None else rows
    return plan_epoch(setup, recipe, rows, seed=0, epoch=0)


def batches_of_texts(plan, corpus):
    return [corpus.splits["train"].rows["text"].iloc[batch[batch >= 0]] for batch in plan.batches]


def test_a_texts_ratings_share_a_batch_whatever_the_architecture(encoder):
    corpus = shared_corpus()
    plan = planned(encoder, corpus, model_architecture="personal")
    assert sorted(plan.batches[plan.batches >= 0]) == list(range(540))
    # 32 ratings, in runs of six, touch at most seven texts. Shuffled, they would touch about 27.
    assert max(texts.nunique() for texts in batches_of_texts(plan, corpus)) <= 7
    np.testing.assert_array_equal(
        planned(encoder, corpus, model_architecture="user_id").batches, plan.batches
    )
    shuffled = planned(encoder, corpus, train_batching="ratings")
    assert batches_of_texts(shuffled, corpus)[0].nunique() > 20
    assert (plan.shares_texts, shuffled.shares_texts) == (True, False)


def test_a_text_with_hundreds_of_ratings_is_spread_over_the_epoch(encoder):
    usual = rated_by(dict.fromkeys("abcd", 0), 600, seed=0)
    popular = rated_by(dict.fromkeys(map(str, range(400)), 0), 1, seed=1)
    rows = pd.concat([usual.rows, popular.rows], ignore_index=True)
    train = Split(rows, np.concatenate([usual.targets, popular.targets]), "")
    corpus = replace(shared_corpus(), splits={"train": train})
    batches = batches_of_texts(planned(encoder, corpus), corpus)
    counts = np.array([(texts == popular.rows["text"][0]).sum() for texts in batches])
    assert (counts > 0).sum() >= 35  # Side by side, they would fill 13 batches.


def test_the_copies_of_an_upsampled_rating_go_to_different_batches(encoder):
    rows = np.concatenate([np.arange(540), np.repeat(np.arange(0, 540, 6), 3)])
    plan = planned(encoder, shared_corpus(), rows)
    assert sorted(plan.batches[plan.batches >= 0]) == sorted(rows)
    batches_with_row = [(plan.batches == row).any(axis=1).sum() for row in range(0, 540, 6)]
    assert np.mean(batches_with_row) > 3.5


@pytest.mark.parametrize(("corpus", "is_same"), [(tiny_corpus, True), (shared_corpus, False)])
def test_batching_makes_other_work_only_where_texts_are_shared(encoder, corpus, is_same):
    by_text, by_rating = (tiny_recipe(encoder, train_batching=way) for way in ("texts", "ratings"))
    setup, rows = prepare(corpus(), by_text.model), np.arange(100)
    batches = [plan_epoch(setup, recipe, rows, 0, 0).batches for recipe in (by_text, by_rating)]
    assert np.array_equal(*batches) == is_same
    assert (effect(setup, by_text, rows) == effect(setup, by_rating, rows)) == is_same


@pytest.mark.parametrize("task", ["multi_class", "multi_label"])
def test_balanced_class_weights_are_scikit_learns(encoder, task):
    corpus = tiny_corpus(task)
    targets = corpus.splits["train"].targets
    columns = [targets.argmax(axis=1)] if task == "multi_class" else targets.T
    expected = np.column_stack([compute_sample_weight("balanced", column) for column in columns])
    np.testing.assert_allclose(
        planned(encoder, corpus, train_class_weights="balanced").weights, expected, 1e-5
    )


@pytest.mark.parametrize("task", ["multi_class", "multi_label"])
def test_the_label_weights_of_balanced_training_are_scikit_learns(encoder, task):
    recipe = tiny_recipe(encoder, train_class_weights="balanced")
    setup = prepare(tiny_corpus(task), recipe.model)
    targets = setup.targets.numpy()
    found = label_weights(setup, recipe, np.arange(len(targets)))
    if task == "multi_class":
        expected = compute_class_weight("balanced", classes=np.arange(3), y=targets.argmax(axis=1))
        np.testing.assert_allclose(found.given, expected, 1e-5)
    else:
        expected = [compute_class_weight("balanced", classes=np.arange(2), y=column) for column in targets.T]
        np.testing.assert_allclose(np.column_stack([found.withheld, found.given]), expected, 1e-5)


def test_an_upsampled_label_weighs_its_factor_and_plain_training_has_no_label_weights(encoder):
    recipe = tiny_recipe(encoder)
    setup = prepare(tiny_corpus(), recipe.model)
    given = label_weights(setup, recipe, upsampled_rows(setup.corpus, setup.corpus.labels[:1], 4)).given
    np.testing.assert_allclose(np.divide(given, given[1]), [4, 1, 1], 1e-5)
    assert label_weights(setup, recipe, np.arange(len(setup.targets))) is None
