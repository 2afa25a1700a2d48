import numpy as np
import pandas as pd
import pytest

from rashomon.spec.errors import UserError


def table(*cells, **columns):
    """Twenty-four rows that cycle through the cells of `label`, or of other columns."""
    columns = columns or {"label": cells}
    cycled = {name: [cells[row % len(cells)] for row in range(24)] for name, cells in columns.items()}
    return pd.DataFrame({"text": [f"t{row:02}" for row in range(24)], **cycled})


@pytest.fixture
def first_labels(examples):
    return lambda corpus, rows: examples(corpus).sort_values("text")["labels"].tolist()[:rows]


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        (table(b=[1, 0], a=[0, 1]), {"label": ["b", "a"]}),
        (
            table(b=[1, 0], a=[0, 1]),
            {"label": ["a", "b"], "label_encoding": "one_hot", "classes": ["b", "a"]},
        ),
        (table(p=[1, 0], q=[0, 1]), {"label": ["p", "q"], "label_names": {"p": "b", "q": "a"}}),
        (table("[1, 0]", "[0. 1.]"), {"label_encoding": "one_hot", "label_names": ["b", "a"]}),
        (table('{"b": true}', "{'b': False, 'a': 1}"), {"label_encoding": "one_hot", "classes": ["b", "a"]}),
        (table("0.0", "1"), {"label_names": ["b", "a"]}),
        (table(-1, 5, 0, 4), {"label_names": {"-1": "b", "0": "b", "4": "a", "5": "a"}}),
        (table("0.5", "0,51", "\uff10\uff0e\uff12", "1e2"), {"bins": [0.5], "label_names": ["b", "a"]}),
    ],
)
def test_every_layout_of_one_class_gives_the_same_classes(load, first_labels, rows, keys):
    corpus = load(rows, **keys)
    assert (corpus.task, corpus.labels) == ("multi_class", ("b", "a"))
    assert first_labels(corpus, 4) == [["b"], ["a"], ["b"], ["a"]]


def test_columns_with_one_mark_a_row_are_classes_with_a_note_unless_said_to_be_multi_hot(load):
    rows = table(a=[1, 0], b=[0, 1])
    assert any("read as classes" in note for note in load(rows, label=["a", "b"]).notes)
    assert load(rows, label=["a", "b"], label_encoding="multi_hot").task == "multi_label"


def test_an_object_of_labels_may_have_several_or_none(load, first_labels):
    corpus = load(table('{"spam": 1, "rude": 1}', '{"spam": 0}', "{}"), label_encoding="multi_hot")
    assert first_labels(corpus, 3) == [["rude", "spam"], [], []]


@pytest.mark.parametrize(
    ("rows", "keys"),
    [
        (table("x", "y", "-1.0", "N/A"), {}),
        (table("x;y", "", "-1", "n/a"), {"label_separator": ";"}),
        (table(1, 9, -1, "N/A"), {"bins": [5]}),
        (table(a=[1, 0, -1, -1], b=[1, 0, -1, -1]), {"label": ["a", "b"]}),
    ],
)
def test_rows_with_a_value_that_means_no_label_are_left_out(load, examples, rows, keys):
    corpus = load(rows, no_label=["-1", "N/A"], **keys)
    assert len(corpus.labels) == 2 and corpus.counts["empty_labels"] == len(examples(corpus)) == 12


def test_minus_one_is_a_class_if_training_has_it_too(load):
    rows = table(label=[-1, 1, 1, -1], part=["train", "train", "dev", "test"])
    assert load(rows, split_column="part").splits["test"].targets.tolist() == [[1, 0]] * 6


@pytest.mark.parametrize(
    ("cells", "keys", "steps"),
    [
        ((10, 9, 7), {}, "7 8 9 10"),
        ((1, 3, 5), {}, "1 2 3 4 5"),
        ((-2, 1, 0), {}, "-2 -1 0 1"),
        ((0.5, 1, 2), {}, "0.5 1 1.5 2"),
        ((0, 25, 100), {}, "0 25 50 75 100"),
        (("high", "low"), {"classes": ["low", "medium", "high"]}, "low medium high"),
        ((0, 2), {"label_names": ["low", "medium", "high"]}, "low medium high"),
        ((1.5, 30.1), {"bins": [10, 20]}, "0 1 2"),
    ],
)
def test_a_scale_has_its_steps_in_order_even_those_that_nobody_chose(load, cells, keys, steps):
    corpus = load(table(*cells), ordinal=True, **keys)
    assert corpus.task == "ordinal" and corpus.labels == tuple(steps.split())


def test_a_few_fractions_are_classes(load):
    assert load(table(*np.arange(1, 5.5, 0.5))).labels[:3] == ("1", "1.5", "2")


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (table("low", "high"), {"ordinal": True}, "needs the order.*data.classes"),
        (
            table('{"low": 1}', '{"high": 1}'),
            {"ordinal": True, "label_encoding": "one_hot"},
            "needs the order",
        ),
        (table(1, 2, 3, 99), {"ordinal": True}, "not evenly spaced.*data.no_label"),
        (table("x", "y"), {"ordinal": True, "label_separator": ";"}, "data.ordinal cannot apply"),
        (table(a=[1, 1], b=[0, 1]), {"label": ["a", "b"], "label_encoding": "one_hot"}, "line 3: .*several"),
        (table("[1, 0]", "[1]"), {"label_encoding": "multi_hot"}, "line 3: the vector .* is shorter"),
        (table("[1, 0]", "x"), {"label_encoding": "multi_hot"}, "line 3: the label 'x' is neither"),
        (table("[1, 0]"), {"label_encoding": "multi_hot", "label_names": ["a"]}, "1 names for 2"),
        (table('{"rude": true, "spam": false}'), {"label_separator": ","}, "is an object"),
        (table(1, 2), {"label_names": ["a", "b"]}, "line 3: data.label_names has no name for the label '2'"),
        (table(1, "two"), {"bins": [1]}, "line 3: the score 'two' is not a number"),
        (table(1, 2), {"bins": [1], "label_names": ["a", "b", "c"]}, "3 names for 2 bins"),
        (table(1, 2), {"label_names": "nowhere.txt"}, "There is no file nowhere.txt"),
        (
            table(0, 1, -1),
            {"classes": [0, 1]},
            r"'-1' is not in data.classes\. If it means .* Another 7 rows",
        ),
    ],
)
def test_labels_that_do_not_fit_the_recipe_are_refused(load, rows, keys, message):
    with pytest.raises(UserError, match=message):
        load(rows, **keys)
