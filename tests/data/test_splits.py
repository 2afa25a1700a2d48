"""What the default split promises: new texts, every label, and the same rows as before where it was sound."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rashomon.data.seen import text_keys
from rashomon.data.splits import divide
from rashomon.data.synthetic import annotated_corpus

FORMS = ("Café no. {}", "CAFÉ NO. {}", "Café  no.\u00a0{}", "\uff23afé n\u200bo. {}")


def four_forms(texts=60):
    """Each form of a text has the text's label, which is a coin flip."""
    flips = np.random.default_rng(0).choice(["heads", "tails"], texts)
    rows = [(form.format(number), flips[number], number) for number in range(texts) for form in FORMS]
    return pd.DataFrame(rows, columns=["text", "label", "number"])


def documents(count=40, sentences=5):
    rows = [(f"Sentence {s} of d{d}.", "xy"[s % 2], f"d{d}") for d in range(count) for s in range(sentences)]
    return pd.DataFrame(rows, columns=["text", "label", "doc"])


def homes(corpus, column="text"):
    """The splits that hold each value."""
    rows = pd.concat([split.rows.assign(split=name) for name, split in corpus.splits.items()])
    return rows.groupby(column)["split"].agg(frozenset).to_dict()


def test_with_annotators_no_held_out_text_is_in_training_by_default(load, ratings):
    corpus = load(ratings, annotator="annotator")
    assert all(len(splits) == 1 for splits in homes(corpus).values())
    assert corpus.counts["test_texts_seen_share"] == 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Straße", "STRASSE"),
        ("caf\u00e9", "cafe\u0301"),
        ("ﬁne", "fine"),
        ("ΟΔΟΣ", "οδος"),
        ("Well, no.", "well ,\tno ."),
        ("co\u00adoperate", "cooperate"),
        ("\u2764\ufe0f", "\u2764"),
    ],
)
def test_case_spacing_and_unicode_form_make_no_new_text(one, other):
    assert text_keys(pd.Series([one, other])).nunique() == 1


def test_accents_and_punctuation_do_make_a_new_text():
    assert text_keys(pd.Series(["año", "ano", "ano?", "ano!"])).is_unique


@pytest.mark.parametrize(
    "keys", [{}, {"group": "row"}, {"annotator": "who"}, {"annotator": "who", "split": "annotator"}]
)
def test_the_forms_of_a_text_stay_in_one_split(load, keys):
    table = four_forms().assign(row=range(240), who="ann")
    found = homes(load(table, **keys))
    assert table["text"].map(found).groupby(table["number"]).nunique().eq(1).all()
    assert table["text"].map(found).value_counts().tolist() == [144, 48, 48]


def test_another_form_of_a_training_text_is_counted_as_seen(load):
    table = four_forms(12).assign(part=np.resize(["train", "train", "dev", "test"], 48))
    assert load(table, split_column="part").counts["test_texts_seen_share"] == 1


def test_the_forms_of_a_text_vote_together(load):
    assert len(load(four_forms(), majority_vote=True).splits["train"].rows) == 36


@pytest.mark.parametrize("seed", range(3))
def test_documents_that_share_a_text_stay_together_but_a_stock_sentence_joins_none(load, seed):
    table = documents()
    copies = [(f"SENTENCE 0 OF d{d}.", "x", f"d{d + 1}") for d in range(0, 40, 2)]
    thanks = [("Thanks.", "y", f"d{d}") for d in range(40)]
    table = pd.concat([table, pd.DataFrame(copies + thanks, columns=table.columns)])
    corpus = load(table, group="doc", split_seed=seed)
    found = homes(corpus, "group")
    assert all(found[f"d{d}"] == found[f"d{d + 1}"] for d in range(0, 40, 2))
    assert [split.rows["group"].nunique() for split in corpus.splits.values()] == [24, 8, 8]
    assert corpus.counts["test_texts_seen_share"] == pytest.approx(2 / 13)  # A pair has 13 rows.


# The fingerprints that the first release gives for the same table and keys.
@pytest.mark.parametrize(
    ("keys", "released"),
    [
        ({"split": "text"}, ("c83fa7ba13a1452b204e", "d285faeccad8549ea866", "0963c4904304b227f49c")),
        ({"split": "annotator"}, ("bf00314f6677c106c842", "973c428ec77627dc892a", "5c628677fcfd4aca368a")),
        (
            {"split": "text", "group": "doc"},
            ("2625da39c8affc909f9b", "74cf710309706b566992", "5b7b2c8a8e3294cca948"),
        ),
        (
            {"split": "annotator", "majority_vote": True},
            ("a6e7bc8d142112fb4363", "973c428ec77627dc892a", "5c628677fcfd4aca368a"),
        ),
    ],
)
def test_a_sound_split_has_the_rows_that_it_always_had(load, keys, released):
    table = annotated_corpus()
    corpus = load(table.assign(doc=table.index // 15), annotator="annotator", **keys)
    assert tuple(split.fingerprint for split in corpus.splits.values()) == released


@pytest.mark.parametrize("lacking", ["train", "validation", "test"])
def test_one_text_moves_into_the_split_that_lacks_a_rare_class(load, lacking):
    table = documents()
    before = homes(load(table))
    elsewhere = [text for text in table["text"] if before[text] != {lacking}]
    table["label"] = np.where(table["text"].isin(elsewhere[::9][:9]), "rare", "usual")
    corpus = load(table)
    assert all(split.targets.any(axis=0).all() for split in corpus.splits.values())
    assert [now for text, now in homes(corpus).items() if now != before[text]] == [{lacking}]
    assert homes(load(table[::-1])) == homes(corpus)


def test_one_text_that_brings_both_missing_labels_is_preferred_to_two(load):
    table = documents()
    before = homes(load(table))
    train = [text for text in table["text"] if before[text] == {"train"}]
    validation = [text for text in table["text"] if before[text] == {"validation"}]
    labels = dict(zip(train, ["a", "a", "b", "b", "a;b"], strict=False)) | {validation[0]: "a;b"}
    corpus = load(table.assign(label=table["text"].map(labels).fillna("")), label_separator=";")
    assert {text for text, now in homes(corpus).items() if now != before[text]} == {train[4]}
    assert corpus.splits["test"].targets.sum(axis=0).tolist() == [1, 1]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.integers(0, 4), min_size=5, max_size=25), st.booleans(), st.randoms())
def test_a_class_with_three_texts_is_in_every_split_in_any_row_order(classes, by_annotator, random):
    rows = pd.DataFrame({"text": [f"t{n}" for n in range(len(classes))], "annotator": "ann"})
    rows["group"] = rows["text"]
    targets = np.eye(5)[classes]
    split = divide(rows, targets, by_annotator, (6, 2, 2), 0)
    for number in range(5):
        if classes.count(number) >= 3:
            assert len(set(split[targets[:, number] == 1])) == 3
    order = random.sample(range(len(rows)), len(rows))
    assert (divide(rows.iloc[order], targets[order], by_annotator, (6, 2, 2), 0) == split[order]).all()


def test_a_grown_file_keeps_most_of_its_test_texts(load):
    table = documents(200)
    before, after = (set(load(rows).splits["test"].rows["text"]) for rows in (table[:700], table))
    assert len(before & after) > 0.85 * len(before)
