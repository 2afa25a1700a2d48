"""What `export` writes, and any table made from it, finds its way back to the right rows."""

import io

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset

from rashomon.data.identity import make_split
from rashomon.interop.prediction_tables import read_runs, split_as_csv
from rashomon.spec.cells import PART_SEPARATOR
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus
from rashomon.tasks import make_task

LABELS = ("-1", "+ good; very", "NA")
TEXTS = ["@ann hi", "=1+1", "NA", 'two\nlines, "quoted"', "'@as typed", "007"]
ONE_CLASS = np.eye(3)[[0, 1, 2, 0, 1, 2]]
SEVERAL = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1], [0, 0, 1]])


def corpus_of(kind="multi_class", targets=ONE_CLASS, labels=LABELS, ids=None, text_columns=("text",)):
    splits = {}
    for name in ("train", "validation", "test"):
        texts = TEXTS if name == "test" else [f"{text} in {name}" for text in TEXTS]
        if len(text_columns) > 1:
            texts = [
                ("" if number == 0 else "- before") + PART_SEPARATOR + text
                for number, text in enumerate(texts)
            ]
        rows = pd.DataFrame({"id": ids or [f"-{name}{n}" for n in range(6)], "text": texts})
        splits[name] = make_split(rows.assign(annotator=["@a", "7"] * 3), targets, labels)
    return Corpus(kind, labels, splits, text_columns=text_columns)


def exported(corpus, split="test"):
    content = split_as_csv(corpus, corpus.splits[split], make_task(corpus.task, corpus.labels))
    table = pd.read_csv(io.StringIO(content), dtype=str, keep_default_na=False)
    return table.rename(columns={"label": "prediction"})


@pytest.fixture
def read(tmp_path):
    def read(corpus, *tables):
        paths = [tmp_path / f"seed {number}.csv" for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        return read_runs(paths, corpus, make_task(corpus.task, corpus.labels))[0].predictions

    return read


@pytest.mark.parametrize("dropped", [[], ["id"], ["text", "annotator"], ["id", "annotator"]])
@pytest.mark.parametrize("text_columns", [("text",), ("question", "reply"), ("context", "text")])
@pytest.mark.parametrize(("kind", "targets"), [("ordinal", ONE_CLASS), ("multi_label", SEVERAL)])
def test_exported_gold_comes_back_whole_in_any_order(read, kind, targets, text_columns, dropped):
    corpus = corpus_of(kind, targets, text_columns=text_columns)
    both = pd.concat([exported(corpus), exported(corpus, "validation")]).drop(columns=dropped)
    predictions = read(corpus, both.sample(frac=1, random_state=0))
    assert list(predictions) == ["validation", "test"]
    for split in predictions.values():
        assert split.probabilities is None
        np.testing.assert_array_equal(split.decisions, targets)


def test_an_exported_cell_never_starts_a_formula():
    cells = exported(corpus_of(text_columns=("question", "reply"))).stack()
    assert set(cells[cells.str.match(r"\s*[=+@-]")]) == {"-1"}


def test_probabilities_decide_unless_a_prediction_is_stated(read):
    corpus = corpus_of()
    table = exported(corpus).assign(**{"probability_-1.0": 0.33, "Probability_na": 0.5})
    table["probability_+ good; very"] = 0.16
    stated, derived = (read(corpus, given)["test"] for given in (table, table.drop(columns="prediction")))
    np.testing.assert_allclose(stated.probabilities, [[33 / 99, 16 / 99, 50 / 99]] * 6, rtol=1e-6)
    np.testing.assert_array_equal(stated.decisions, ONE_CLASS)
    assert derived.decisions.argmax(axis=1).tolist() == [2] * 6


def test_an_absent_value_keeps_the_direction_of_its_probabilities(read):
    labels = ("Face attained", "Face constrained")
    corpus = corpus_of("attained_constrained", np.zeros((6, 2)), labels)
    table = exported(corpus).assign(**{f"probability_{labels[0]}": 0.1, f"probability_{labels[1]}": 0.2})
    table.loc[0, "prediction"] = labels[1]
    assert read(corpus, table)["test"].decisions[:2].tolist() == [[0, 1], [0, 0.25]]


@pytest.mark.parametrize("wrap", [lambda table: table, Dataset.from_pandas, lambda t: t.set_index("id")])
def test_a_table_in_memory_may_hold_lists_of_labels(wrap):
    corpus = corpus_of("multi_label", SEVERAL)
    names = [[label for label, has in zip(LABELS, row, strict=True) if has] for row in SEVERAL]
    table = wrap(exported(corpus)[["id"]].assign(prediction=names))
    (run,) = read_runs([table], corpus, make_task(corpus.task, corpus.labels))
    np.testing.assert_array_equal(run.predictions["test"].decisions, SEVERAL)


def test_one_answer_for_a_text_stands_for_all_its_ratings(read):
    corpus = corpus_of()
    corpus.splits["test"].rows["text"] = ["first", "second"] * 3
    corpus.splits["test"].rows["annotator"] = list("aabbcc")
    table = pd.DataFrame({"id": [1, 2], "text": ["second", "first"], "prediction": ["NA", "-1"]})
    assert read(corpus, table)["test"].decisions.argmax(axis=1).tolist() == [0, 2] * 3
    with pytest.raises(UserError, match="nothing says whose ratings"):
        read(corpus, exported(corpus)[["text", "prediction"]])


def test_ids_that_two_splits_share_need_the_text_or_the_split(read):
    corpus = corpus_of(ids=list("012345"))
    table = exported(corpus)
    assert list(read(corpus, table)) == ["test"]
    assert list(read(corpus, table[["id", "prediction"]].assign(split="dev"))) == ["validation"]
    with pytest.raises(UserError, match="could be of either"):
        read(corpus, table[["id", "prediction"]])


def with_probabilities(table, *values):
    return table.assign(
        **{f"probability_{label}": value for label, value in zip(LABELS, values, strict=False)}
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[1:], "no prediction for 1 of the 6 test rows, such as the one with the id '-test0'"),
        (lambda t: t[1:].drop(columns="id"), "no prediction for 1 of the 6 test rows"),
        (lambda t: pd.concat([t, exported(corpus_of(), "validation")[:2]]), "4 of the 6 validation rows"),
        (lambda t: pd.concat([t, t[:1]]), "line 2: the id '-test0' is repeated"),
        (lambda t: pd.concat([t, t[:1].assign(id="x")]), "no row with the id 'x'"),
        (lambda t: pd.concat([t, exported(corpus_of(), "train")[:1]]), "'-train0' is of a training row"),
        (lambda t: t.drop(columns="id").assign(annotator="b"), "the text '@ann hi' and this annotator"),
        (lambda t: t.assign(text=t["text"][::-1].to_numpy()), "not the one that the version has"),
        (lambda t: t.assign(prediction="rude"), "line 2: 'rude' is not one of the labels"),
        (lambda t: t.assign(prediction=""), "'prediction' is empty"),
        (lambda t: t.drop(columns="prediction"), "no column 'prediction'"),
        (lambda t: t.drop(columns=["id", "text"]), "needs the column `id`"),
        (lambda t: t[:0], "has no rows"),
        (lambda t: with_probabilities(t, 0.5, 0.5), "no column 'probability_NA'"),
        (lambda t: with_probabilities(t, 2.5, 0, 0), "holds '2.5'. Write a probability"),
        (lambda t: with_probabilities(t, 0.5, 0.5, 0.5), "add up to '1.5'"),
        (lambda t: t.assign(probability_rude=1), "'probability_rude' names no label"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_the_cause(read, change, message):
    with pytest.raises(UserError, match=message):
        read(corpus_of(), change(exported(corpus_of())))


def test_the_seeds_of_one_model_must_be_alike_but_not_the_same(read):
    corpus = corpus_of()
    sure = with_probabilities(exported(corpus), 1, 0, 0)
    for other, message in [
        (sure, "count one seed twice"),
        (exported(corpus), "Only one of"),
        (exported(corpus, "validation"), "the same splits"),
    ]:
        with pytest.raises(UserError, match=message):
            read(corpus, sure, other)
