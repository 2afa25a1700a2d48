from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rashomon.serving.files import read_inputs, write_predictions
from rashomon.serving.requests import read_request
from rashomon.spec.cells import as_text
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.records import ROW_COLUMNS, Predictions

DATA = Data(path="unused.csv", annotator="who")
PREDICTIONS = Predictions(np.float32([[0.25, 0.75], [1, 0]]), np.float32([[0, 1], [1, 0]]))
READERS = {
    "csv": pd.read_csv,
    "tsv": pd.read_table,
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True),
}


@pytest.mark.parametrize("format", ["table", "mhs", "valueeval23", "valueeval24"])
def test_every_row_of_a_plain_table_is_kept_in_order(write, format):
    rows = read_inputs(write("n,Text\n1,NA\n2,\n3,NA\n"), Data(path="unused", format=format))
    assert tuple(rows.columns) == ROW_COLUMNS and rows["id"].is_unique
    assert rows[["text", "annotator"]].to_numpy().tolist() == [["NA", ""], ["", ""], ["NA", ""]]


@pytest.mark.parametrize("content", ["x,hi,p\n", "hi,p\n", "who,text\np,hi\n"])
def test_a_model_trained_without_a_header_reads_inputs_with_or_without_one(write, content):
    data = Data(path="unused", annotator="who", columns=("label", "text", "who"))
    assert read_inputs(write(content), data)[["text", "annotator"]].to_numpy().tolist() == [["hi", "p"]]


@pytest.mark.parametrize(
    ("settings", "content", "expected"),
    [
        ({"text": "reply"}, "text,reply\nquestion,answer\n", ["answer", "", ""]),
        ({"text": "reply", "annotator": "who"}, "Text,Annotator\nhi,p\n", ["hi", "p", ""]),
        ({"text": "context", "group": "doc", "context": 1}, "context\nhi\n", ["hi", "", ""]),
        ({"group": "doc", "context": 1}, "text,context\nhi,before\n", ["hi", "", "before"]),
        ({"group": "doc", "context": 1}, "text,doc\nbefore,1\nhi,1\n", ["hi", "", "before"]),
        ({}, "text,annotator,context\nhi,p,before\n", ["hi", "", ""]),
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
    for rows in (read_inputs(path, data), read_request(pd.read_csv(path), data, [])):
        assert rows[["text", "annotator", "context"]].iloc[-1].tolist() == expected


@pytest.mark.parametrize("kind", READERS)
def test_predictions_are_written_by_suffix_and_formulas_stay_text(write, tmp_path, kind):
    inputs, path = read_inputs(write("text,who\n=1+1,p\nfine,q\n"), DATA), tmp_path / "new" / f"out.{kind}"
    write_predictions(
        path, DATA, inputs, ("a", "b"), [["a", "b"], ["a"]], PREDICTIONS, np.array([True, False])
    )
    table, typed = READERS[kind](path), kind in ("parquet", "jsonl")
    assert table["text"].tolist() == ["=1+1" if typed else "'=1+1", "fine"]
    assert list(table["prediction"][0]) == list(["a", "b"] if typed else "a; b")
    assert table[["probability_b", "unseen_annotator"]].to_numpy().tolist() == [[0.75, True], [0, False]]


def test_a_failed_write_leaves_the_old_file_and_no_other(write, monkeypatch):
    def fill_the_disk(self, path, **keys):
        Path(path).write_text("half")
        raise OSError(28, "No space left on device")

    inputs = read_inputs(path := write("text\na\nb\n"), DATA)
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    with pytest.raises(UserError, match="No space left"):
        write_predictions(path, DATA, inputs, ("a", "b"), ["b", "a"], PREDICTIONS, None)
    assert [file.read_text() for file in path.parent.iterdir()] == ["text\na\nb\n"]


@pytest.mark.parametrize(
    ("name", "message"), [("out.pdf", "ends in .csv"), ("out.xlsx", "control character")]
)
def test_an_output_that_cannot_hold_the_predictions_is_refused(write, tmp_path, name, message):
    inputs = read_inputs(write("text\na\x07\nb\n"), DATA)
    with pytest.raises(UserError, match=message):
        write_predictions(tmp_path / name, DATA, inputs, ("a", "b"), ["b", "a"], PREDICTIONS, None)


def test_formulas_in_cells_and_headers_are_guarded_and_numbers_are_not():
    frame = pd.DataFrame({"=a": ["@x", "-1", " +A1", "a=b", "-1+2"], "n": [-1.5] * 5}, index=[0] * 5)
    assert as_text(frame).to_dict("list") == {"'=a": ["'@x", "-1", "' +A1", "a=b", "'-1+2"], "n": [-1.5] * 5}
