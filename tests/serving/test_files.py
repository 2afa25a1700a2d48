import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, DatasetDict

from rashomon.serving.columns import AnnotatorNames
from rashomon.serving.files import labelled_table, read_inputs, read_ratings, write_table
from rashomon.serving.requests import read_request
from rashomon.spec.cells import as_text
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import ROW_COLUMNS, Predictions
from rashomon.tasks import make_task

NOBODY = AnnotatorNames([])
DATA = Data(path="unused.csv", annotator="who")
PREDICTIONS = Predictions(np.float32([[0.25, 0.75], [1, 0]]), np.float32([[1, 1], [1, 0]]))
READERS = {
    "csv": pd.read_csv,
    "tsv": pd.read_table,
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="new.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("format", ["table", "mhs", "valueeval23", "valueeval24"])
def test_every_row_of_a_plain_table_is_kept_in_order(write, format):
    rows = read_inputs(write("n,Text\n1,NA\n2,\n3,NA\n"), Data(path="unused", format=format)).rows
    assert tuple(rows.columns) == ROW_COLUMNS and rows["id"].is_unique
    assert rows[["text", "annotator"]].to_numpy().tolist() == [["NA", ""], ["", ""], ["NA", ""]]


@pytest.mark.parametrize("content", ["x,hi,p\n", "hi,p\n", "who,text\np,hi\n"])
def test_a_model_trained_without_a_header_reads_inputs_with_or_without_one(write, content):
    data = Data(path="unused", annotator="who", columns=("label", "text", "who"))
    assert read_inputs(write(content), data).rows[["text", "annotator"]].to_numpy().tolist() == [["hi", "p"]]


@pytest.mark.parametrize(
    ("settings", "content", "expected"),
    [
        ({"text": "reply"}, "text,reply\nquestion,answer\n", ["answer", "", ""]),
        ({"text": "reply", "annotator": "who"}, "Text,Annotator\nhi,p\n", ["hi", "p", ""]),
        ({"text": "context", "group": "doc", "context": 1}, "context\nhi\n", ["hi", "", ""]),
        ({"group": "doc", "context": 1}, "text,context\nhi,before\n", ["hi", "", "before"]),
        ({"group": "doc", "context": 1}, "text,doc\nbefore,1\nhi,1\n", ["hi", "", "before"]),
        ({}, "text,annotator,context\nhi,p,before\n", ["hi", "", ""]),
        ({"text": ("q", "a")}, "A,Q\nyes,why\n", ["why\u2029yes", "", ""]),
        ({"text": ("q", "a")}, "text\nwhy\u2029yes\n", ["why\u2029yes", "", ""]),
        ({"text": ("q", "a")}, "q,a\n,yes\n", ["\u2029yes", "", ""]),
        ({"format": "mhs"}, "text,annotator_id\nhi,p\n", ["hi", "p", ""]),
        ({"format": "valueeval23"}, "Conclusion,Stance,Premise\nc,against,p\n", ["p against c", "", ""]),
        ({"format": "valueeval24", "context": 1}, "text,context\nno,\nhi,before\n", ["hi", "", "before"]),
        (
            {"format": "valueeval24", "context": 1},
            "Text-ID,Sentence-ID,Text\nd,1,before\nd,2,hi\n",
            ["hi", "", "before"],
        ),
    ],
)
def test_a_file_and_a_request_take_the_recipes_columns_or_else_the_plain_ones(
    write, settings, content, expected
):
    data, path = Data(path="unused", **settings), write(content)
    for rows in (read_inputs(path, data).rows, read_request(pd.read_csv(path), data, NOBODY)):
        assert rows[["text", "annotator", "context"]].iloc[-1].tolist() == expected


def labelled(source, data=DATA):
    task = make_task("multi_label", "ab")
    return labelled_table(read_inputs(source, data), task, PREDICTIONS, np.array([True, False]))


@pytest.mark.parametrize("request_", [{"q": "why"}, "why", {"text": "why yes"}])
def test_a_model_of_pairs_does_not_answer_for_half_of_one(request_):
    with pytest.raises(UserError, match="reads 'q', 'a' together"):
        read_request(request_, Data(path="unused", text=("q", "a")), NOBODY)


@pytest.mark.parametrize("text", [7, 0.5, True])
def test_a_request_whose_text_has_become_a_number_is_refused(text):
    with pytest.raises(UserError, match="not a string"):
        read_request(pd.DataFrame({"text": [text]}), DATA, NOBODY)


def test_the_unnamed_column_of_mlflows_spark_function_holds_the_texts():
    assert read_request(pd.DataFrame({"0": ["hi"]}), DATA, NOBODY)["text"].tolist() == ["hi"]


@pytest.mark.parametrize("kind", READERS)
def test_predictions_are_written_by_suffix_and_formulas_stay_text(write, tmp_path, kind):
    path = tmp_path / "new" / f"out.{kind}"
    write_table(path, labelled(write("text,who,note\n=1+1,p,@x\nfine,q,y\n")))
    table = READERS[kind](path)
    is_typed = kind in ("parquet", "jsonl")
    assert table.loc[0, ["text", "note"]].tolist() == (["=1+1", "@x"] if is_typed else ["'=1+1", "'@x"])
    assert list(table["prediction"][0]) == list(["a", "b"] if is_typed else "a; b")
    assert table[["probability_b", "unseen_annotator"]].to_numpy().tolist() == [[0.75, True], [0, False]]
    assert read_inputs(path, DATA).rows["text"].tolist() == ["=1+1", "fine"]


def test_every_input_column_comes_back_under_its_own_name(write):
    content = "id,Reply,text,WHO,prediction,n,n\n007,hi,question,p,old,1,2\n008,yo,other,q,older,3,4\n"
    table = labelled(write(content), Data(path="unused", text="reply", annotator="who"))
    assert table.drop(columns=["probability_a", "probability_b", "unseen_annotator"]).iloc[0].to_dict() == {
        "id": "007",
        "text": "question",
        "annotator": "p",
        "prediction": ["a", "b"],
        "Reply": "hi",
        "WHO": "p",
        "input_prediction": "old",
        "n": "1",
        "n (2)": "2",
    }


def test_a_column_without_a_name_comes_back_unless_it_is_empty(write):
    table = labelled(write(",text,,who\n17,hi,,p\n4,yo,,q\n"))
    assert table.filter(like="Unnamed").to_dict("list") == {"Unnamed: 0": ["17", "4"]}


def test_a_dataset_with_splits_is_refused_with_the_cure():
    with pytest.raises(UserError, match=r"data\['test'\]"):
        labelled(DatasetDict(test=Dataset.from_dict({"text": ["hi", "yo"]})))


def test_typed_columns_keep_their_types_and_a_dataframe_its_index(write, tmp_path):
    records = [{"text": "a", "n": 2**60 + 1, "meta": {"tags": ["x"]}}, {"text": "b", "n": None, "meta": None}]
    lines = write("\n".join(map(json.dumps, records)), "new.jsonl")
    write_table(tmp_path / "out.parquet", labelled(lines))
    for source in (lines, tmp_path / "out.parquet"):
        write_table(tmp_path / "out.jsonl", labelled(source))
        first = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
        assert first.items() >= records[0].items()

    frame = pd.DataFrame({"text": ["a", "b"], "at": pd.to_datetime([0, 1], utc=True)}, index=[9, 9])
    pd.testing.assert_frame_equal(labelled(frame)[["text", "at"]], frame)
    write_table(tmp_path / "out.xlsx", labelled(frame))
    assert pd.read_excel(tmp_path / "out.xlsx")["at"][0].startswith("1970-01-01")
    assert labelled(Dataset.from_dict({"text": ["a", "b"], "n": [1, 2]}))["n"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("settings", "content"),
    [
        ({"label": "tone"}, "text,who,Tone\na,p,Polite\nb,p,rude\n"),
        ({"label": "tone"}, "text,annotator,label\na,p,polite\nb,p,rude\n"),
        (
            {"label": "score", "bins": [10], "label_names": ["rude", "polite"]},
            "text,who,score\na,p,11\nb,p,2\n",
        ),
        ({"label_names": ["rude", "polite"]}, "text,who,label\na,p,1\nb,p,0\n"),
        ({"label_names": ["rude", "polite"]}, "text,who,label\na,p,polite\nb,p,rude\n"),
        (
            {"label": ["polite", "rude"], "label_encoding": "one_hot"},
            "text,who,rude,polite\na,p,0,1\nb,p,1,0\n",
        ),
    ],
)
def test_ratings_may_be_written_as_in_training_or_with_the_models_labels(write, settings, content):
    data = Data(path="unused", annotator="who", **settings)
    rows, targets = read_ratings(write(content), data, make_task("multi_class", ["rude", "polite"]))
    assert (rows["annotator"].tolist(), targets.tolist()) == (["p", "p"], [[0, 1], [1, 0]])


def test_a_rating_of_no_text_is_refused(write):
    path = write("text,who,label\na,p,rude\n,p,polite\n")
    with pytest.raises(UserError, match="line 3: this rating has no text"):
        read_ratings(path, DATA, make_task("multi_class", ["rude", "polite"]))


def test_a_failed_write_leaves_the_old_file_and_no_other(write, monkeypatch):
    def fill_the_disk(self, path, **keys):
        Path(path).write_text("half")
        raise OSError(28, "No space left on device")

    path = write("text\na\nb\n")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    with pytest.raises(UserError, match="No space left"):
        write_table(path, labelled(path))
    assert [file.read_text() for file in path.parent.iterdir()] == ["text\na\nb\n"]


@pytest.mark.parametrize(
    ("name", "message"), [("out.pdf", "ends in .csv"), ("out.xlsx", "control character")]
)
def test_an_output_that_cannot_hold_the_predictions_is_refused(write, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        write_table(tmp_path / name, labelled(write("text\na\x07\nb\n")))


def test_formulas_in_cells_and_headers_are_guarded_and_numbers_are_not():
    frame = pd.DataFrame({"=a": ["@x", "-1", " +A1", "a=b", "-1+2"], "n": [-1.5] * 5}, index=[0] * 5)
    assert as_text(frame).to_dict("list") == {"'=a": ["'@x", "-1", "' +A1", "a=b", "'-1+2"], "n": [-1.5] * 5}
