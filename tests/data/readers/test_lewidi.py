import json

import pytest

from rashomon.data.corpus import load_corpus
from rashomon.data.readers.headers import Columns
from rashomon.data.readers.lewidi import ratings_table, read_items
from rashomon.spec.cells import split_parts
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError


def item(edition, reply, first="1", second="3"):
    """A synthetic item, with the stray spaces and keys of the published files."""
    text = {"post": "", "reply": reply}
    common = {"annotators": "Ann2,Ann1", "soft_label": {"1.0": 0.5, "3": 0.5}, "other_info": {"bot": "b"}}
    if edition == 2023:
        return {"text": json.dumps(text), "annotations": f"{first},{second}", "hard_label": "0", **common}
    return {"text": text, "annotations": {"Ann2": first, " Ann1": second}, **common}


@pytest.fixture
def folder(write):
    def folder(**files):
        paths = [write(json.dumps(items), f"Set_{name}.json") for name, items in files.items()]
        return str(paths[0].parent)

    return folder


@pytest.mark.parametrize("edition", [2023, 2025])
def test_both_editions_give_a_row_for_each_rating_and_keep_items_with_one_text_apart(folder, edition):
    path = folder(
        train={"1": item(edition, "a"), "2": item(edition, "b")},
        dev={"9": item(edition, "same"), "1": item(edition, "same", "3", "3")},
        test={"5": item(edition, "new") | {"annotations": "", "soft_label": ""}},
    )
    corpus = load_corpus(Data(format="lewidi", path=path, ordinal=True, slices="other_info.bot"))
    validation = corpus.splits["validation"]
    assert corpus.labels == ("1", "2", "3") and corpus.text_columns == ("post", "reply")
    assert validation.rows["id"].tolist() == ["1:Ann1", "1:Ann2", "9:Ann1", "9:Ann2"]
    assert validation.rows["group"].tolist() == ["1", "1", "9", "9"]
    assert validation.targets.argmax(axis=1).tolist() == [2, 2, 2, 0]
    assert split_parts(validation.rows["text"][0]) == ["", "same"]
    assert set(validation.rows["slice:other_info.bot"]) == {"b"}
    assert corpus.splits["test"].targets is None and len(corpus.splits["test"].rows) == 2
    only_reply = load_corpus(Data(format="lewidi", path=path, text="reply"))
    assert set(only_reply.splits["train"].rows["text"]) == {"a", "b"}


@pytest.mark.parametrize("edition", [2023, 2025])
def test_one_file_is_read_in_its_own_order(write, edition):
    path = write(json.dumps({"9": item(edition, "a"), "1": item(edition, "b")}), "Set_test.json")
    cells = ratings_table(read_items(path), Columns(("id", "label")), path).cells
    assert cells.to_numpy().tolist() == [["9:Ann2", "1"], ["9:Ann1", "3"], ["1:Ann2", "1"], ["1:Ann1", "3"]]
    first = read_items(path)[0]
    assert (first.edition, first.soft_label) == (edition, {"1": 0.5, "3": 0.5})


@pytest.mark.parametrize(
    ("files", "keys", "message"),
    [
        ({"dev": {}}, {}, "must be the folder that holds NAME_train.json"),
        ({"train": []}, {}, "not a LeWiDi file"),
        ({"train": {"7": item(2023, "a", "1,1")}}, {}, "item 7 has 2 annotators and 3 ratings"),
        ({"train": {"7": item(2025, "a", "neutral,entailment")}}, {}, "one label for each rating"),
        ({"train": {"7": item(2025, "a")}}, {"group": "post"}, "data.group cannot apply"),
        ({"train": {"7": item(2025, "a")}}, {"classes": [1, 2]}, "item 7: the label '3'"),
    ],
)
def test_what_is_not_a_set_with_one_label_a_rating_is_refused(folder, files, keys, message):
    with pytest.raises(UserError, match=message):
        load_corpus(Data(format="lewidi", path=folder(**files), **keys))


@pytest.mark.parametrize(
    ("name", "keys", "items"),
    [
        ("CSC", {"ordinal": True}, [5628, 704, 704]),
        (
            "ConvAbuse",
            {"label_names": {"1": "0", "0": "0", "-1": "1", "-2": "1", "-3": "1"}},
            [2398, 812, 840],
        ),
    ],
)
def test_the_ratings_of_the_published_sets_give_the_organisers_soft_labels(real_data, name, keys, items):
    folder = real_data / "lewidi" / name
    corpus = load_corpus(Data(format="lewidi", path=str(folder), **keys))
    assert [split.rows["group"].nunique() for split in corpus.splits.values()] == items
    test = corpus.splits["test"]
    published = json.loads((folder / f"{name}_test.json").read_text())
    for item_id, rows in test.rows.groupby("group").indices.items():
        expected = [published[item_id]["soft_label"][label] for label in corpus.labels]
        assert test.targets[rows].mean(axis=0).tolist() == pytest.approx(expected, abs=0.011)
