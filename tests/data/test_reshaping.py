import json

import pandas as pd
import pytest

from rashomon.data import reshaping
from rashomon.data.corpus import load_corpus
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe

TEXTS = [f"t{number}" for number in range(20)]
RATINGS = {(text, who, label) for text in TEXTS for who, label in (("ann", "x"), ("bob", "y"))}


def table(**columns):
    return pd.DataFrame({"text": TEXTS} | {name: [cell] * len(TEXTS) for name, cell in columns.items()})


def ratings_of(found):
    return set(zip(found["text"], found["annotator"], found["labels"].str[0], strict=True))


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"ann": "x", "bob": "y", "cat": ""}, {"wide": {"label": ["ann", "bob", "cat"]}}),
        (
            {"a1": "x", "a2": "", "a3": "y", "w1": "ann", "w2": "", "w3": "bob"},
            {"wide": {"label": ["a1", "a2", "a3"], "who": ["w1", "w2", "w3"]}, "annotator": "who"},
        ),
        ({"label": ["x", "y"], "who": ["ann", "bob"]}, {"responses": ["label", "who"], "annotator": "who"}),
        ({"label": "x, y", "who": "ann;bob"}, {"responses": ["label", "who"], "annotator": "who"}),
        ({"label": {"ann": "x", "bob": "y"}}, {"responses": "label", "annotator": "annotator"}),
        (
            {
                "by": json.dumps(
                    [
                        {"v": "x", "who": "ann"},
                        {"v": "z", "who": "cat", "bad": True},
                        {"v": ["y"], "who": "bob"},
                    ]
                )
            },
            {"responses": "by", "label": "by.v", "annotator": "by.who", "drop": {"by.bad": "true"}},
        ),
    ],
)
def test_every_layout_of_the_same_ratings_gives_the_same_rows(load, examples, columns, keys):
    found = examples(load(table(**columns), **keys))
    assert len(found) == 40 and ratings_of(found) == RATINGS


def test_rows_without_a_rating_are_counted_and_placed(load):
    content = table(ann="x", bob="y").to_csv(index=False) + "unrated,,\n"
    corpus = load(content, wide={"label": ["ann", "bob"]})
    assert corpus.counts["rows_without_ratings"] == 1
    assert any("no rating" in note and "line 22" in note for note in corpus.notes)


def test_a_fault_in_a_stacked_cell_is_placed_on_the_files_own_line(load):
    content = table(ann="x", bob="y").to_csv(index=False) + "last,x,z\n"
    with pytest.raises(UserError, match="line 22: the label 'z'"):
        load(content, wide={"label": ["ann", "bob"]}, classes=["x", "y"])


def test_a_wide_test_file_needs_no_labels(write):
    paths = {"train": str(write(table(ann="x", bob="y"))), "test": str(write("text\nnew\n", "test.csv"))}
    test = load_corpus(Data(path=paths, wide={"label": ["ann", "bob"]})).splits["test"]
    assert test.targets is None and sorted(test.rows["annotator"]) == ["ann", "bob"]


def test_keep_and_drop_match_any_spelling_and_tell_of_a_value_that_no_row_has(load, examples):
    rows = table().assign(label=["x", "y"] * 10, ok=["TRUE", "1.0", "true", "0"] * 5)
    corpus = load(rows, keep={"ok": "1"}, drop={"text": ["T0", "Totl"]})
    assert len(examples(corpus)) == 14
    assert (corpus.counts["rows_not_kept"], corpus.counts["rows_dropped"]) == (5, 1)
    assert [note for note in corpus.notes if "no row has" in note and "'Totl'" in note]


def test_a_split_columns_own_values_are_given_to_the_splits(load, examples):
    rows = table().assign(label=["x", "y"] * 10, fold=[1.0, 2, 3, 4, 5] * 4)
    found = examples(
        load(rows, split_column="fold", split_values={"train": [1, 2, 3], "validation": 4, "test": 5})
    )
    assert set(found[found["split"] == "test"]["text"]) == {"t4", "t9", "t14", "t19"}
    assert (found["split"] == "train").sum() == 12


def test_a_sample_has_whole_texts_in_the_splits_that_they_have_in_the_whole_corpus(load, ratings, examples):
    whole = examples(load(ratings, annotator="annotator"))
    sample = examples(load(ratings, annotator="annotator", sample=25))
    assert sample["text"].nunique() == 25
    assert sample.equals(whole[whole["text"].isin(sample["text"])].reset_index(drop=True))
    assert sample.equals(examples(load(ratings[::-1], annotator="annotator", sample=25)))


def test_lookalike_spaces_and_digits_make_no_new_annotator_or_label(load, examples):
    rows = table().assign(label=["very good", "very\u00a0good", "2", "\uff12"] * 5)
    corpus = load(
        rows.assign(who=["rater 1", "rater\u00a01", "rater \uff11", "rater 2"] * 5), annotator="who"
    )
    assert corpus.labels == ("2", "very good")
    assert examples(corpus)["annotator"].value_counts().to_dict() == {"rater 1": 15, "rater 2": 5}


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        (
            {"label": ["x", "y"], "who": ["ann"]},
            {"responses": ["label", "who"], "annotator": "who"},
            "fewer items",
        ),
        ({"label": {"ann": "x"}}, {"responses": "label"}, "annotator: annotator"),
        ({"label": ["x"]}, {"responses": "label", "annotator": "annotator"}, "no column 'annotator'"),
        ({"label": "x", "other": ["y"]}, {"responses": "other"}, "must name the column of labels"),
        ({"ann": "x"}, {"wide": {"label": ["ann", "bob"]}}, "no column 'bob'"),
        ({"ann": "x", "label": "y"}, {"wide": {"score": ["ann"]}}, "which no other key names"),
        ({"label": "x"}, {"keep": {"label": "y"}}, "no rows to train on.*data.keep"),
        ({"label": "x"}, {"split_values": {"train": "1"}}, "data.split_values cannot apply"),
        (
            {"label": "x", "s": "1"},
            {"split_column": "s", "split_values": {"train": 1, "test": 1}},
            "two splits",
        ),
    ],
)
def test_a_reshaping_that_does_not_fit_the_table_is_refused(load, columns, keys, message):
    with pytest.raises(UserError, match=message):
        load(table(**columns), **keys)


def test_a_section_with_mappings_can_be_hashed_and_logged_under_fixed_keys():
    def section(value):
        return Data(path="a.csv", keep={"Is it OK? (y/n)": value})

    assert len({section("y"), section(["y"]), section("n")}) == 2
    assert json.loads(Recipe(data=section("y")).settings()["data.keep"]) == {"Is it OK? (y/n)": ["y"]}


@pytest.mark.parametrize("keys", [{"wide": {"label": ["ann", "bob"]}}, {"responses": "all", "label": "all"}])
def test_too_many_ratings_are_refused_before_they_are_made_into_rows(load, monkeypatch, keys):
    monkeypatch.setattr(reshaping, "MAX_ROWS", 39)
    with pytest.raises(UserError, match="Too many ratings once the table is reshaped: 40"):
        load(table(ann="x", bob="y", all=["x", "y"]), **keys)
