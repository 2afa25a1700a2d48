"""Files as annotation tools and authors publish them. Those under `cases` are synthetic."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rashomon.data.corpus import load_corpus
from rashomon.data.readers.sources import preview, unused_columns
from rashomon.spec.cells import split_parts
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import load_recipe

CASES = Path(__file__).parent / "cases"
EXPERIMENTS = Path(__file__).parents[2] / "experiments"
THREE = {"complaint": 20, "other": 20, "praise": 20}
LABEL_STUDIO = {
    "text": "data.text",
    "responses": "annotations",
    "label": "annotations.result.value.choices",
    "annotator": "annotations.completed_by",
}
MTURK = {"text": "Input.text", "label": "Answer.sentiment.label", "annotator": "WorkerId"}


def case(file, **keys):
    return Data(path=str(CASES / file), **keys)


@pytest.mark.parametrize(
    ("file", "keys", "task", "labels", "rows", "annotators"),
    [
        (
            "annotator-columns/data.csv",
            {"wide": {"label": ["annotator_1", "annotator_2", "annotator_3"]}},
            "multi_class",
            ["0", "1"],
            180,
            3,
        ),
        (
            "argilla-responses/data.jsonl",
            {
                "responses": "label.responses",
                "label": "label.responses",
                "annotator": "label.responses.users",
            },
            "multi_class",
            list(THREE),
            120,
            2,
        ),
        (
            "label-studio-choices/data.csv",
            {"label": "sentiment", "label_separator": ","},
            "multi_label",
            THREE | {"urgent": 15},
            60,
            0,
        ),
        ("label-studio-json/data.json", LABEL_STUDIO, "multi_class", THREE, 60, 2),
        ("longest-column/data.csv", {"text": "user"}, "multi_class", THREE, 60, 0),
        ("mturk-batch/data.csv", MTURK, "multi_class", THREE, 60, 4),
        ("mturk-batch/padded.csv", MTURK, "multi_class", THREE, 60, 4),
        (
            "multi-hot-list/data.jsonl",
            {"label": "labels", "label_encoding": "multi_hot"},
            "multi_label",
            {"0": 20, "1": 20, "2": 20, "3": 15},
            60,
            0,
        ),
        (
            "multi-hot-list/data.jsonl",
            {"label": "labels", "label_encoding": "multi_hot", "label_names": [*THREE, "urgent"]},
            "multi_label",
            THREE | {"urgent": 15},
            60,
            0,
        ),
        (
            "no-header/data.tsv",
            {"columns": ["label", "text"]},
            "multi_class",
            {f"__label__{name}": 20 for name in THREE},
            60,
            0,
        ),
        (
            "prodigy-answer/data.jsonl",
            {"keep": {"answer": "accept"}},
            "multi_class",
            ["COMPLAINT", "PRAISE"],
            20,
            0,
        ),
        (
            "qualtrics-header-rows/data.csv",
            {
                "text": "Q1",
                "label": "Q2",
                "drop": {"ResponseId": ["Response ID", '{"ImportId":"_recordId"}']},
            },
            "multi_class",
            THREE,
            60,
            0,
        ),
        ("saved-dataset/data.csv", {}, "multi_class", THREE, 60, 0),
        (
            "true-false-neutral/data.csv",
            {"label": "labels"},
            "multi_class",
            {"false": 20, "neutral": 20, "true": 20},
            60,
            0,
        ),
        ("unused-duplicate-column/data.csv", {}, "multi_class", THREE, 60, 0),
    ],
    ids=lambda value: value if isinstance(value, str) and "/" in value else "",
)
def test_a_tools_export_gives_its_examples_from_a_recipe(
    examples, file, keys, task, labels, rows, annotators
):
    corpus = load_corpus(case(file, **keys))
    found = examples(corpus)
    assert (corpus.task, corpus.labels, len(found)) == (task, tuple(labels), rows)
    assert len(set(found["annotator"]) - {""}) == annotators
    assert found["text"].str.fullmatch(r"The \w+ from order \d+ was \w+\.").all()
    if isinstance(labels, dict):
        assert Counter(found["labels"].sum()) == labels


@pytest.mark.parametrize(
    ("file", "keys", "message"),
    [
        ("continuous-scores/data.csv", {}, "holds scores, not classes.*data.bins"),
        ("multi-hot-list/data.jsonl", {"label": "labels", "label_separator": ","}, "0/1 vector"),
        ("multi-hot-list/data.jsonl", {"label": "labels"}, "0/1 vector"),
        ("label-studio-choices/data.csv", {"label": "sentiment"}, "is a list.*data.label_separator"),
        ("argilla-responses/data.jsonl", {"label": "label.responses"}, "is a list.*data.responses"),
    ],
)
def test_a_layout_that_the_recipe_does_not_describe_is_refused_with_the_key_for_it(file, keys, message):
    with pytest.raises(UserError, match=message):
        load_corpus(case(file, **keys))


def test_empty_lists_of_labels_are_counted():
    corpus = load_corpus(case("empty-label-lists/data.jsonl", label_separator=","))
    assert corpus.counts["empty_label_lists"] == 24
    assert "Rows with an empty list of labels, kept as having none: 24." in corpus.notes


@pytest.mark.parametrize("keys", [{}, {"classes": ["0", "1"]}, {"no_label": -1}])
def test_a_test_split_of_minus_ones_is_unlabelled(keys):
    paths = {name: str(CASES / "minus-one-test" / f"{name}.csv") for name in ("train", "validation", "test")}
    corpus = load_corpus(Data(path=paths, **keys))
    assert corpus.labels == ("0", "1") and corpus.splits["test"].targets is None


def test_a_rare_class_is_in_every_split(examples):
    found = examples(load_corpus(case("rare-class-not-in-test/data.csv")))
    assert found[found["labels"].str[0] == "rare"]["split"].nunique() == 3


def test_a_raters_trait_can_be_a_slice(examples):
    data = case("rater-demographics/data.csv", label="rudeness", annotator="user_id", slices="gender")
    published = pd.read_csv(data.path, dtype=str)
    found = examples(load_corpus(data))
    assert set(zip(found["annotator"], found["slice:gender"], strict=True)) == set(
        zip(published["user_id"], published["gender"], strict=True)
    )
    assert list(unused_columns(data)) == ["item_id", "age"]


def test_both_texts_of_a_pair_are_read(examples):
    data = case("text-pair/data.csv", text=["text_a", "text_b"], label="labels")
    pairs = pd.read_csv(data.path)[["text_a", "text_b"]].to_numpy().tolist()
    assert sorted(map(split_parts, examples(load_corpus(data))["text"])) == sorted(pairs)


def test_a_single_saved_dataset_loads(tmp_path, examples):
    import datasets

    datasets.Dataset.from_pandas(pd.read_csv(CASES / "saved-dataset/data.csv")).save_to_disk(
        tmp_path / "saved"
    )
    assert Counter(examples(load_corpus(Data(path=str(tmp_path / "saved"))))["labels"].sum()) == THREE


def test_a_preview_needs_no_column_names_and_lists_nested_keys():
    assert list(preview(case("mturk-batch/data.csv")))[-3:] == ["Answer.sentiment.label", "Approve", "Reject"]
    first = preview(case("label-studio-json/data.json", responses="annotations"), rows=1).iloc[0]
    assert first["annotations.result.value.choices"] == "praise" and first["annotations.completed_by"] == "1"
    assert first["data.text"] == "The jacket from order 100 was excellent."
    unused = unused_columns(case("label-studio-json/data.json", **LABEL_STUDIO))
    assert "annotations.was_cancelled" in unused and not {"data", "data.text", "annotations"} & set(unused)


def test_a_headerless_file_of_label_numbers_takes_its_names_from_a_file_beside_the_recipe(write, examples):
    write("".join(f"Text {n}\t{['0', '2,0', '1'][n % 3]}\tid{n}\n" for n in range(30)), "train.tsv")
    write("\ufeffjoy\r\nanger\r\nfear\r\nrelief\r\n\r\n", "emotions")
    section = "path: train.tsv, columns: [text, label, id], label_separator: ',', label_names: emotions"
    corpus = load_corpus(load_recipe(write(f"data: {{{section}}}", "recipe.yaml")).data)
    labels = examples(corpus).set_index("text")["labels"]
    assert corpus.labels == ("joy", "anger", "fear", "relief")
    assert labels[["Text 0", "Text 1", "Text 2"]].tolist() == [["joy"], ["joy", "fear"], ["anger"]]


def test_politeness_as_published_is_the_corpus_that_one_rating_a_row_gives(real_data):
    folder = real_data / "politeness"
    names = ["impolite", "neutral", "polite"]
    long = Data(
        path=str(folder / "wikipedia.csv"),
        label="politeness",
        classes=names,
        annotator="annotator_id",
        min_ratings=20,
    )
    wide = Data(
        path=str(folder / "wikipedia.annotated.csv"),
        wide={name: [f"{name}{number}" for number in range(1, 6)] for name in ("Score", "TurkId")},
        text="Request",
        label="Score",
        bins=[11, 14],
        label_names=names,
        annotator="TurkId",
        min_ratings=20,
    )
    expected, found = load_corpus(long), load_corpus(wide)
    assert found.labels == expected.labels
    for name, split in expected.splits.items():
        assert found.splits[name].rows.equals(split.rows)
        assert np.array_equal(found.splits[name].targets, split.targets)


def test_the_shipped_recipe_reads_convabuse_as_its_authors_publish_it(real_data, examples):
    path = real_data / "convabuse" / "ConvAbuseEMNLPfull.csv"
    corpus = load_corpus(
        load_recipe(EXPERIMENTS / "convabuse" / "recipe.yaml", {"data.path": str(path)}).data
    )
    published = pd.read_csv(path).filter(like="is_abuse").sum()
    found = examples(corpus)
    assert corpus.task == "ordinal" and len(found) == 12_768
    assert found["labels"].str[0].value_counts()[list(corpus.labels)].tolist() == published.tolist()
    assert {len(split_parts(text)) for text in found["text"]} == {4}
