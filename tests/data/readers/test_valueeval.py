import json

import numpy as np
import pandas as pd
import pytest

from rashomon.data.corpus import load_corpus
from rashomon.data.readers.run_files import read_run
from rashomon.data.synthetic import write_valueeval24
from rashomon.data.upsampling import upsampled_rows
from rashomon.interop.submissions import valueeval_run
from rashomon.serving.files import read_inputs
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.tasks import Answers, make_task

TRUTH = "Argument ID\tFace\tHumility\nA1\t1\t0\nA2\t0\t1\n"


def tsv(path):
    return pd.read_csv(path, sep="\t")


def score(truth, run):
    kind, labels, targets, values = read_run(truth, run)
    return make_task(kind, labels).score(Answers(targets, values))


def test_shuffled_valueeval24_files_give_each_sentence_its_labels_and_context(values):
    folder = (values / "training-english").rename(values / "training")
    sentences, labels = tsv(folder / "sentences.tsv"), tsv(folder / "labels.tsv")
    assert sentences["Text"].str.startswith('"').any() and (labels.iloc[:, 2:] == 0.5).any(axis=None)
    sentences.sample(frac=1, random_state=0).to_csv(folder / "sentences.tsv", sep="\t", index=False)
    corpus = load_corpus(Data(format="valueeval24", path=str(values), context=2))
    train, texts = corpus.splits["train"], sentences["Text"].tolist()
    assert corpus.labels == tuple(labels.columns[2:]) and corpus.splits["test"].targets is None
    assert train.rows["text"].tolist() == texts and np.array_equal(train.targets, labels.iloc[:, 2:])
    assert train.rows["context"][[0, 1, 3, 8]].tolist() == ["", texts[0], f"{texts[2]} {texts[1]}", ""]
    assert train.rows["group"].tolist() == sentences["Text-ID"].tolist()


def test_upsampling_a_bare_value_means_both_directions(values):
    corpus = load_corpus(Data(format="valueeval24", path=str(values)))
    gold = tsv(values / "training-english" / "labels.tsv").filter(like="Face") > 0
    assert gold.any().all()
    assert np.array_equal(np.bincount(upsampled_rows(corpus, ["Face"], 2)), 1 + gold.any(axis=1))
    assert np.array_equal(
        np.bincount(upsampled_rows(corpus, ["Face attained"], 2)), 1 + gold["Face attained"]
    )


def test_a_value_with_one_direction_is_refused(values):
    path = values / "training-english" / "labels.tsv"
    tsv(path).drop(columns="Face constrained").to_csv(path, sep="\t", index=False)
    with pytest.raises(UserError, match="'face constrained' is missing"):
        load_corpus(Data(format="valueeval24", path=str(values)))


def test_inputs_match_training_and_the_gold_written_as_a_run_scores_one(tmp_path):
    write_valueeval24(tmp_path, documents=20, labelled_test=True)
    corpus = load_corpus(data := Data(format="valueeval24", path=str(tmp_path), context=1))
    test, inputs = corpus.splits["test"], read_inputs(tmp_path / "test-english", data).rows
    assert inputs[test.rows.columns].equals(test.rows)
    run = tmp_path / "run.tsv"
    run.write_text(valueeval_run(inputs[["Text-ID", "Sentence-ID"]], corpus.labels, test.targets))
    assert tsv(run).astype(object).equals(tsv(tmp_path / "test-english" / "labels.tsv").astype(object))
    assert set(score(tmp_path, run).values()) == {1}


@pytest.mark.parametrize("case", ["typical", "ties", "all-zero", "absent-values"])
def test_scores_match_the_organisers_evaluator(reference, case):
    folder = reference / "valueeval24-scores" / case
    found, expected = (
        score(folder / "truth", folder / "run" / "run.tsv"),
        (folder / "expected.json").read_text(),
    )
    for name, value in json.loads(expected).items():
        assert found[name] == pytest.approx(value, abs=1e-9)


def test_all_ones_on_valueeval23_gets_the_published_score(real_data, tmp_path):
    corpus = load_corpus(data := Data(format="valueeval23", path=str(folder := real_data / "valueeval23")))
    assert [split.targets.shape for split in corpus.splits.values()] == [(5393, 20), (1896, 20), (1576, 20)]
    inputs, ones = (
        read_inputs(folder / "arguments-test.tsv", data).rows,
        np.ones((1576, 20), dtype=np.float32),
    )
    assert inputs.set_index("id")["text"]["A32329"].startswith('"marriage" isn\'t keeping up')
    run = tmp_path / "run.tsv"
    run.write_text(valueeval_run(inputs[["Argument ID"]], corpus.labels, ones))
    assert run.read_text().splitlines()[1] == "A26004" + "\t1" * 20
    assert round(score(folder, run)["f1"], 3) == 0.263


def test_a_run_is_aligned_by_id_and_column_with_the_labels_file_that_has_its_ids(write):
    write(TRUTH.replace("\nA", "\nB"), "labels-test.tsv")
    truth = write(TRUTH, "labels-validation.tsv")
    run = write("humility\tArgument ID\tFace\n0,1\tA2\t0.2\nTRUE\tA1\t0\n", "run.tsv")
    for given in (truth, truth.parent):
        kind, labels, targets, values = read_run(given, run)
        assert (kind, labels) == ("multi_label", ("Face", "Humility"))
        assert (targets.tolist(), values.tolist()) == ([[1, 0], [0, 1]], [[0, 1], [0.2, 0.1]])


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (TRUTH.removesuffix("A2\t0\t1\n"), r"labels-test\.tsv, line 3: the id 'A2' has no row in .*run\.tsv"),
        (TRUTH + "A3\t0\t0\n", r"run\.tsv, line 4: the id 'A3' is not in"),
        (TRUTH + "A1\t0\t0\n", "line 4: the id 'A1' is there twice"),
        (TRUTH.replace("Face", "Fame"), "no column 'Face'"),
        (TRUTH.replace("\n", "\tMore\n"), "'More' is not one of the labels"),
        (TRUTH.replace("A2\t0", "A2\tnan"), "line 3: column 'Face' holds 'nan'"),
    ],
)
def test_a_run_that_does_not_fit_the_truth_is_refused(write, run, message):
    with pytest.raises(UserError, match=message):
        read_run(write(TRUTH, "labels-test.tsv").parent, write(run, "run.tsv"))
