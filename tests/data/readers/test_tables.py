import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rashomon.data.readers import files, grids, parquet, tables
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.tables import read_table
from rashomon.spec.errors import UserError

WANTED = Columns(("text", "who"))
CLEAN = 'text,who\nNA,007\nnull,7\n"Say ""café"", twice\nplease",None\n'
CELLS = [["NA", "007"], ["null", "7"], ['Say "café", twice\nplease', "None"]]
FRAME = pd.DataFrame(CELLS, columns=["text", "who"])


def cells(path, **keys):
    return read_table(path, WANTED, **keys).cells.to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "clean.csv": CLEAN,
        "bom.csv": "\ufeff" + CLEAN,
        "crlf.csv": CLEAN.replace("\n", "\r\n"),
        "cr.csv": CLEAN.replace("\n", "\r"),
        "semicolons.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
        "tabs.csv": FRAME.to_csv(index=False, sep="\t"),
        "quoted.tsv": FRAME.to_csv(index=False, sep="\t", quoting=csv.QUOTE_ALL),
        "header.CSV": CLEAN.replace("text,who", " Text , WHO,"),
        "blank.csv": "\n" + CLEAN.replace("007\n", "007\n\n,\n") + " \n",
        "title.csv": "Ratings, batch 2\nExported today,\n\n" + CLEAN,
        "joined.csv": CLEAN.replace("007\n", "007\ntext,who\n"),
        "index.csv": FRAME.to_csv(),
        "decomposed.csv": CLEAN.replace("é", "e\u0301"),
        "small.csv.gz": gzip.compress(CLEAN.encode()),
        "lines.jsonl": FRAME.to_json(orient="records", lines=True),
        "lines.json": FRAME.to_json(orient="records", lines=True),
        "array.json": FRAME.to_json(orient="records", indent=1),
        "table.parquet": FRAME.to_parquet(),
    }.items(),
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and "\r" not in value else "",
)
def test_a_file_as_people_save_it_gives_the_clean_cells(write, name, content):
    assert cells(write(content, name)) == CELLS


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["Ratings"], "By": ["us"]}).to_excel(book, sheet_name="Cover")
        FRAME.to_excel(book, sheet_name="One", startrow=2)
    assert cells(path) == CELLS
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"text": ["x"], "who": [2.0]}).to_excel(book, sheet_name="Two")
    with pytest.raises(UserError, match="sheets 'One', 'Two'"):
        cells(path)
    assert cells(path, sheet="Two") == [["x", "2"]]


@pytest.mark.parametrize("last", ["plain", 'a ruler of 12"', '"Quoted" first'])
def test_an_open_quote_in_a_tsv_swallows_no_rows(write, last):
    path = write(f'text\twho\n"It begins\ta\nmiddle\tb\n{last}\tc\n', "a.tsv")
    assert cells(path) == [['"It begins', "a"], ["middle", "b"], [last, "c"]]


def test_a_single_column_keeps_empty_and_quoted_cells(write):
    table = read_table(write('text\n""\n"one\ntwo"\ntext\n', "a.tsv"), Columns(("text",)))
    assert table.cells["text"].tolist() == ["", "one\ntwo", "text"]


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(st.text("ab \"',;|\n\\é", max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, texts, delimiter):
    rows = [[text, str(number)] for number, text in enumerate(texts)]
    csv.writer(content := io.StringIO(), delimiter=delimiter).writerows([["text", "who"], *rows])
    (path := tmp_path_factory.getbasetemp() / "written.txt").write_bytes(content.getvalue().encode())
    assert cells(path) == [[text.strip(), who] for text, who in rows]


def test_other_encodings_and_a_missing_header_can_be_described(write):
    assert cells(write(CLEAN.encode("utf-16")), encoding="utf-16") == CELLS
    assert cells(write("a;Hello, you\nb;Bye\n"), columns=("who", "text")) == [
        ["Hello, you", "a"],
        ["Bye", "b"],
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode("cp1252"), r"a\.csv, line 4: not utf-8.*data\.encoding"),
        ("a.csv", 'text,who\n"x\ny",a\nHello, you,b\n', "line 4: the table has 2 columns and this row has 3"),
        ("a.csv", "text,who\nx,a\ny\n", "line 3: the table has 2 columns and this row has 1"),
        ("a.csv", 'text,who\nx,a\n"open,b\nz,c\n', "line 3: a cell opens a quote"),
        ("a.tsv", 'text\twho\n"x\ny"\ta\n"open\tb\n12"\tc\n', "line 4: a cell opens a quote"),
        ("a.csv", "texts,who\nx,a\n", "no column 'text'. Did you mean 'texts'"),
        ("a.csv", "text,text,who\nx,y,a\n", "2 columns named 'text'"),
        ("a.csv", "\n", "is empty"),
        ("a.jsonl", '{"text": "x"}\n\n{"text": \n', "line 3: not a JSON object"),
        ("a.jsonl", '{"text": "\\ud83d", "who": 1}\n', "half a character"),
        ("a.json", '[\n{"text": "x"},\n]', "line [23], column .*not valid JSON"),
        ("a.json", " ", "is empty"),
        ("a.parquet", CLEAN, "cannot be read as Parquet"),
        ("a.xlsx", CLEAN, "cannot be read as a workbook"),
        ("a.csv.gz", CLEAN, "cannot be read"),
    ],
)
def test_a_faulty_file_is_refused_with_cause_and_place(write, name, content, message):
    with pytest.raises(UserError, match=message):
        cells(write(content, name))


def test_a_file_past_a_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(UserError, match="Too many rows"):
        cells(path := write(CLEAN))
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(UserError, match="Too many bytes"):
        cells(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "A title\n\n" + CLEAN + "\n"),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True)),
        ("a.parquet", FRAME.to_parquet()),
    ],
    ids=["csv", "titled", "jsonl", "parquet"],
)
def test_exactly_as_many_rows_as_the_limit_are_read(write, monkeypatch, name, content):
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    assert cells(write(content, name)) == CELLS
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(UserError, match="Too many rows"):
        cells(write(content, name))


@pytest.mark.parametrize(("name", "start"), [("a.csv", CLEAN), ("a.jsonl", '{"text": "x", "who": "a"}')])
def test_blank_lines_are_not_read_without_end(write, monkeypatch, name, start):
    for module in (grids, files):
        monkeypatch.setattr(module, "MAX_ROWS", 10)
    with pytest.raises(UserError, match="Too many blank"):
        cells(write(start + "\n" * 1000, name))


def test_a_small_gz_file_that_unpacks_to_10_gb_is_refused(write):
    path = write(gzip.compress(b"a" * 10_000_000) * 1000, "a.csv.gz")
    assert path.stat().st_size < 16_000_000
    with pytest.raises(UserError, match=r"Too many bytes in .*a\.csv\.gz once it is unpacked"):
        cells(path)


def test_a_small_workbook_that_unpacks_to_a_huge_one_is_refused(tmp_path):
    FRAME.to_excel(path := tmp_path / "a.xlsx")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as book, book.open("xl/filler.xml", "w") as part:
        for _ in range(21):
            part.write(b" " * 10_000_000)
    with pytest.raises(UserError, match=r"Too many bytes in .*a\.xlsx once it is unpacked"):
        cells(path)


def test_one_endless_line_is_refused_unless_it_is_a_json_array(write):
    text = "a" * 20_000_001
    with pytest.raises(UserError, match=r"Too many characters in .*a\.csv, line 2"):
        cells(write(f"text,who\n{text},x\n", "a.csv"))
    assert cells(write(f'[{{"other": "{text}", "text": "x", "who": "a"}}]', "a.json")) == [["x", "a"]]


def test_rows_that_omit_their_last_empty_cells_are_read(write):
    for name, mark in (("a.csv", ","), ("a.tsv", "\t")):
        content = "text,who,note,more\nIt is good,a\nIt is bad,b,late\nIt is so,c\n".replace(",", mark)
        table = read_table(write(content, name), Columns(others=True))
        assert table.cells["note"].tolist() == ["", "late", ""] and table.short_rows == 3


def test_a_line_break_in_an_unquoted_text_is_not_taken_for_two_short_rows(write):
    content = "who,text,label\na,Fine,x\nb,It begins here\nand ends here,y\nc,Fine,x\nd,Fine,x\n"
    with pytest.raises(UserError, match="line 3: the table has 3 columns and this row has 2"):
        cells(write(content))


def test_a_repeated_column_is_numbered_unless_it_is_asked_for(write):
    path = write("note,text,who,note\n1,x,a,2\n")
    assert cells(path) == [["x", "a"]]
    everything = read_table(path, Columns(("text",), others=True)).cells
    assert everything.iloc[0].to_dict() == {"note": "1", "text": "x", "who": "a", "note (2)": "2"}


NESTED = [{"data": {"text": "NA"}, "by": [{"user.name": "007"}]}, {"data": {"text": "b"}, "by": []}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(NESTED)),
        ("keyed.json", json.dumps({"p": NESTED[0], "q": NESTED[1]})),
        ("pandas.json", pd.DataFrame(NESTED).to_json()),
        ("a.jsonl", "\n".join(map(json.dumps, NESTED))),
        ("a.parquet", pd.DataFrame(NESTED).to_parquet()),
        ("python.csv", pd.DataFrame(NESTED)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_dotted_name_leads_into_nested_cells_in_any_type_of_file(write, name, content):
    path = write(content, name)
    table = read_table(path, Columns(("data.text", "by.user.name"), optional=("data.absent",)))
    assert table.cells.to_numpy().tolist() == [["NA", '["007"]'], ["b", "[]"]]
    with pytest.raises(UserError, match=r"no column 'data\.txt'\. Did you mean 'data\.text'"):
        read_table(path, Columns(("data.txt",)))


def test_the_keys_of_a_json_object_are_ids_and_none_is_lost(write):
    path = write('{"p": {"text": "x"}, "q": {"text": "y"}}', "a.json")
    assert read_table(path, Columns(("id", "text"))).cells.to_numpy().tolist() == [["p", "x"], ["q", "y"]]
    with pytest.raises(UserError, match="the key 'p' twice"):
        read_table(write('{"p": {"text": "x"}, "p": {"text": "y"}}', "a.json"), Columns(("text",)))


@pytest.mark.parametrize("layout", ["repeated", "repeated in lists", "compressed"])
def test_a_small_parquet_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch, layout):
    path = tmp_path / "a.parquet"
    texts = pa.DictionaryArray.from_arrays([0] * 10_000, ["a" * 500_000])  # 5 GB once written out.
    if layout == "repeated in lists":
        texts = pa.ListArray.from_arrays(range(10_001), texts)
    if layout == "compressed":
        monkeypatch.setattr(parquet, "unpacked_limit", lambda path: 1_000_000)
        texts = pa.array([f"{'a' * 200}{number}" for number in range(10_000)])
    pq.write_table(pa.table({"text": texts, "who": ["x"] * 10_000}), path, store_schema=False)
    assert path.stat().st_size < 1_000_000
    with pytest.raises(UserError, match=r"Too many bytes in .*a\.parquet once it is unpacked"):
        cells(path)
    assert len(read_table(path, Columns(("who",))).cells) == 10_000


def test_parquet_texts_that_are_stored_as_differences_are_read(tmp_path):
    path = tmp_path / "a.parquet"
    FRAME.to_parquet(path, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"})
    assert cells(path) == CELLS
