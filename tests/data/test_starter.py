"""`init` is right, or says that it is unsure. All the tables here but the real corpora are synthetic."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from datasets import ClassLabel, Dataset, DatasetDict

import rashomon
from rashomon.data.corpus import load_corpus
from rashomon.data.starter.unused import notes_on_unused_columns
from rashomon.spec.data import Data
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import load_recipe

CASES = Path(__file__).parent / "cases"
THREE = {"complaint": 20, "other": 20, "praise": 20}
TEXTS = [f"The parcel from order {number} came on day {number % 7}." for number in range(60)]
TONES = ["rude", "plain", "kind"] * 20


@pytest.fixture
def start(tmp_path):
    """Gives the `data` section that `init` settles on, and the corpus that it reads."""

    def start(source):
        data = load_recipe(rashomon.init(source, out=tmp_path / "recipe.yaml").path).data
        return data, load_corpus(data)

    return start


@pytest.fixture
def choices(tmp_path):
    """Gives each key that `init` is unsure of, with the readings that the recipe's comment lists."""

    def choices(source):
        started = rashomon.init(source, out=tmp_path / "recipe.yaml")
        with pytest.raises(UserError, match="could not tell"):
            load_recipe(started.path)
        blocks = re.findall(r"(\w+): \?\?\?.*\n((?:  # .*\n)+)", Path(started.path).read_text())
        assert [f"data.{key}" for key, _ in blocks] == started.unsettled
        return {
            key: [yaml.safe_load(lines.replace("  # ", "")) for lines in block.split("  # or\n")]
            for key, block in blocks
        }

    return choices


def counts(corpus):
    totals = sum(split.targets.sum(axis=0) for split in corpus.splits.values())
    return dict(zip(corpus.labels, totals.tolist(), strict=True))


def all_rows(corpus):
    return pd.concat([split.rows for split in corpus.splits.values()])


@pytest.mark.parametrize(
    ("file", "task", "rows", "annotators", "labels", "text"),
    [
        ("annotator-columns/data.csv", "multi_class", 180, 3, None, "text"),
        ("argilla-responses/data.jsonl", "multi_class", 120, 2, None, "text"),
        ("empty-label-lists/data.jsonl", "multi_label", 60, 0, None, "text"),
        ("label-studio-choices/data.csv", "multi_label", 60, 2, THREE | {"urgent": 15}, "text"),
        ("label-studio-json/data.json", "multi_class", 60, 2, THREE, "data.text"),
        ("longest-column/data.csv", "multi_class", 60, 0, THREE, "user"),
        ("mturk-batch/data.csv", "multi_class", 60, 4, THREE, "Input.text"),
        ("mturk-batch/padded.csv", "multi_class", 60, 4, THREE, "Input.text"),
        ("multi-hot-list/data.jsonl", "multi_label", 60, 0, {"0": 20, "1": 20, "2": 20, "3": 15}, "text"),
        ("no-header/data.tsv", "multi_class", 60, 0, {f"__label__{name}": 20 for name in THREE}, "column_2"),
        ("prodigy-answer/data.jsonl", "multi_class", 20, 2, None, "text"),
        ("qualtrics-header-rows/data.csv", "multi_class", 60, 0, THREE, "Q1"),
        ("text-pair/data.csv", "multi_class", 60, 0, None, ("text_a", "text_b")),
        (
            "true-false-neutral/data.csv",
            "multi_class",
            60,
            0,
            {"false": 20, "neutral": 20, "true": 20},
            "text",
        ),
        ("unused-duplicate-column/data.csv", "multi_class", 60, 0, THREE, "text"),
    ],
)
def test_a_tools_export_is_read_as_the_tool_meant_it(start, file, task, rows, annotators, labels, text):
    data, corpus = start(CASES / file)
    read = all_rows(corpus)
    assert (corpus.task, len(read), len(set(read["annotator"]) - {""})) == (task, rows, annotators)
    assert data.text == text
    assert labels is None or counts(corpus) == labels


def test_what_is_constant_for_each_annotator_is_a_slice_and_no_label(start, tmp_path):
    data, _ = start(CASES / "rater-demographics/data.csv")
    assert (data.label, data.annotator, data.slices) == ("rudeness", "user_id", None)
    assert '# slices: ["gender", "age"]' in (tmp_path / "recipe.yaml").read_text()


def test_scores_need_cut_points_and_each_choice_works(choices, tmp_path):
    found = choices(CASES / "continuous-scores/data.csv")
    overrides = [{f"data.{key}": value for key, value in choice.items()} for choice in found["bins"]]
    corpora = [load_corpus(load_recipe(tmp_path / "recipe.yaml", each).data) for each in overrides]
    assert [len(corpus.labels) for corpus in corpora] == [2, 3]


def test_awkward_names_are_guessed_and_survive_yaml(start, write, ratings):
    names = {"text": 'What: "they" said #1 😀', "label": "null", "annotator": "Worker ID"}
    data, corpus = start(
        write(ratings.drop(columns="planted").rename(columns=names).to_csv(), "a: {b} #2.csv")
    )
    assert (data.text, data.label, data.annotator) == tuple(names.values())
    assert corpus.labels == ("negative", "neutral", "positive")


@pytest.mark.parametrize(
    "columns",
    [
        {"a": ["1", "0", "1", "0"], "b": ["TRUE", "FALSE", "FALSE", "TRUE"], "c": ["0", "0", "1", "1"]},
        {"tags": ["a;b", "a", "c", "b"]},
        {"label": ["a#b", "a", "c", "b"]},
        {"labels": ["['a']", "['b', 'c']", "[]", "['b']"]},
        {"labels": [json.dumps({"a": n == 0, "b": n < 2, "c": n == 3}) for n in range(4)]},
    ],
)
def test_multi_label_tables_are_recognised(start, write, columns):
    _, corpus = start(write(pd.DataFrame({"text": TEXTS} | {k: cells * 15 for k, cells in columns.items()})))
    assert (corpus.task, corpus.labels) == ("multi_label", ("a", "b", "c"))


@pytest.mark.parametrize(
    ("columns", "key", "expected"),
    [
        ({"tone": TONES, "desk": ["north", "south"] * 30}, "label", ["tone", "desk"]),
        ({"category": ["books", "toys"] * 30, "tone": TONES}, "label", ["category", "tone"]),
        (
            {"rude": [0, 0, 1] * 20, "verified": [0, 1] * 30},
            "label",
            [["rude", "verified"], "rude", "verified"],
        ),
        ({"who_target": [0, 1, 2, 3] * 15, "tone": TONES}, "label", ["who_target", "tone"]),
        ({"ann": TONES, "bob": TONES[:50] + ["rude"] * 10}, "label", ["label", "ann", "bob"]),
        ({"travel_class": ["a", "b"] * 30, "tone": TONES}, "label", ["travel_class", "tone"]),
        ({"Class Name": ["a", "b"] * 30, "Rating": [1, 2, 3] * 20}, "label", ["Class Name", "Rating"]),
        ({"gpt4_label": ["a", "b"] * 30, "tone": TONES}, "label", ["gpt4_label", "tone"]),
        ({"label": ["a", "b"] * 30, "corrected_label": TONES}, "label", ["label", "corrected_label"]),
        ({"tone_gold": ["a", "b"] * 3 + [""] * 54, "tone": TONES}, "label", ["tone_gold", "tone"]),
        (
            {"label_1": [0, 1] * 30, "label_2": [0, 1] * 25 + [0] * 10},
            "label",
            [["label_1", "label_2"], "label_1", "label_2", "label"],
        ),
        ({"gold_label": [*TONES[:57], "-", "-", "-"]}, "no_label", [["-"], None]),
        ({"label": [0, 1, 2, -1] * 15}, "no_label", [[-1], None]),
    ],
)
def test_two_likely_readings_are_left_to_the_user(choices, write, columns, key, expected):
    found = choices(write(pd.DataFrame({"text": TEXTS} | columns)))
    assert {name: [choice[name] for choice in listed] for name, listed in found.items()} == {key: expected}


@pytest.mark.parametrize("classes", [["C", "C#", "F#", "F"], ["+", "-"], [-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_classes_that_only_look_like_marks_stay_classes(start, write, classes):
    _, corpus = start(write(pd.DataFrame({"text": TEXTS, "label": classes * (60 // len(classes))})))
    assert counts(corpus) == dict.fromkeys(map(str, classes), 60 // len(classes))


def test_each_choice_for_a_missing_mark_works(choices, write, tmp_path):
    found = choices(write(pd.DataFrame({"text": TEXTS, "label": [0, 1, 2, -1] * 15})))
    overrides = [{"data.no_label": choice["no_label"]} for choice in found["no_label"]]
    corpora = [load_corpus(load_recipe(tmp_path / "recipe.yaml", each).data) for each in overrides]
    assert [len(all_rows(corpus)) for corpus in corpora] == [45, 60]


def test_a_models_guesses_are_not_taken_for_the_labels(start, write):
    table = pd.DataFrame({"text": TEXTS, "predicted_label": ["a", "b"] * 30, "sentiment": TONES})
    assert start(write(table))[0].label == "sentiment"


@pytest.mark.parametrize("remark", ["comment", "rationale"])
def test_annotators_remarks_are_not_taken_for_the_texts(choices, write, tmp_path, remark):
    remarks = [f"I chose this for reason number {number}." for number in range(300)]
    table = pd.DataFrame({"item": np.repeat(TEXTS, 5), remark: remarks, "label": TONES * 5})
    assert {"text": "item"} in choices(write(table))["text"]

    started = rashomon.init(write(table.rename(columns={"item": "text"})), out=tmp_path / "named.yaml")
    assert load_recipe(started.path).data.text == "text"
    assert f"The column {remark!r} is not used" in started.message


@pytest.mark.parametrize("cell", ["person{}@example.org", '["some", "tokens", "{}"]'])
def test_addresses_and_lists_of_tokens_are_not_taken_for_texts(start, write, cell):
    with pytest.raises(UserError, match="looks like texts"):
        start(write(pd.DataFrame({"who": map(cell.format, range(60)), "label": TONES})))


def test_a_file_without_a_header_may_begin_with_an_empty_cell_among_others(start, write):
    lines = [f"{n % 2}\t{'*' * (n % 2)}\t{text}\n" for n, text in enumerate(TEXTS)]
    data, corpus = start(write("".join(lines), "train.tsv"))
    assert (data.text, counts(corpus)) == ("column_3", {"0": 30, "1": 30})


def test_an_unnamed_column_that_tells_ratings_apart_may_be_the_annotator(choices, write, ratings):
    found = choices(write(ratings.drop(columns="planted").rename(columns={"annotator": "who"})))
    assert found == {"annotator": [{"annotator": "who"}, {"annotator": None}]}


def test_label_numbers_without_a_header_are_multi_label(start, write):
    lines = [f"{text}\t{['0', '1,2', '2', '1'][n % 4]}\te{n:04x}x\n" for n, text in enumerate(TEXTS)]
    _, corpus = start(write("".join(lines), "train.tsv"))
    assert (corpus.task, counts(corpus)) == ("multi_label", {"0": 15, "1": 30, "2": 30})


@pytest.mark.parametrize(("labels", "mark"), [("012", ","), ("abc", ";")])
def test_a_first_row_with_a_unique_set_of_labels_is_no_header(start, write, labels, mark):
    cells = [mark.join(labels), *[*labels, mark.join(labels[:2])] * 14]
    _, corpus = start(write("".join(map("{}\t{}\n".format, TEXTS, cells)), "train.tsv"))
    assert counts(corpus) == dict(zip(labels, [29, 29, 15], strict=True))


def test_a_class_named_like_its_column_does_not_hide_the_header(start, write):
    _, corpus = start(write(pd.DataFrame({"message": TEXTS, "spam": ["spam", "ham"] * 30})))
    assert counts(corpus) == {"ham": 30, "spam": 30}


def test_single_words_may_be_texts_and_a_named_column_may_have_many_classes(start, write):
    table = pd.DataFrame(
        {"item": [f"w{n}" for n in range(308)], "category": [f"c{n}" for n in range(77)] * 4}
    )
    data, corpus = start(write(table))
    assert (data.text, len(corpus.labels)) == ("item", 77)


def test_lists_that_all_hold_one_label_are_classes(start, write):
    _, corpus = start(write(pd.DataFrame({"text": TEXTS, "label": [json.dumps([tone]) for tone in TONES]})))
    assert (corpus.task, counts(corpus)) == ("multi_class", dict.fromkeys(TONES, 20))


def test_a_row_of_units_does_not_hide_a_scale(start, write):
    table = pd.DataFrame({"n": ["", *range(60)], "text": ["", *TEXTS], "rating": ["stars", *[1, 2, 3] * 20]})
    _, corpus = start(write(table))
    assert (corpus.task, counts(corpus)) == ("ordinal", {"1": 20, "2": 20, "3": 20})


def test_a_row_of_totals_is_no_example(start, write):
    table = pd.DataFrame({"text": [*TEXTS, "Total"], "label": [0, 1] * 30 + [30]})
    assert counts(start(write(table))[1]) == {"0": 30, "1": 30}


@pytest.mark.parametrize(
    ("cell", "annotators"),
    [(lambda tone: {"ann": tone, "bob": "rude"}, {"ann", "bob"}), (lambda tone: [tone, "rude"], {""})],
)
def test_a_cell_with_everybodys_answer_gives_a_rating_for_each(start, write, cell, annotators):
    records = [{"text": text, "annotations": cell(tone)} for text, tone in zip(TEXTS, TONES, strict=True)]
    _, corpus = start(write("\n".join(map(json.dumps, records)), "data.jsonl"))
    assert counts(corpus) == {"kind": 20, "plain": 20, "rude": 80}
    assert set(all_rows(corpus)["annotator"]) == annotators


def test_numbers_are_a_scale_only_if_annotators_confuse_neighbours(write, tmp_path):
    rng = np.random.default_rng(0)
    truth = np.repeat(rng.integers(1, 7, size=200), 3)
    tables = {
        True: (truth + rng.integers(-1, 2, size=600)).clip(1, 6),
        False: np.where(rng.random(600) < 0.4, rng.integers(1, 7, size=600), truth),
    }
    for is_scale, labels in tables.items():
        texts = np.repeat([f"This is text number {n}." for n in range(200)], 3)
        table = pd.DataFrame({"text": texts, "rater": list("abc") * 200, "label": labels})
        recipe = rashomon.init(write(table), out=tmp_path / f"{is_scale}.yaml").path
        assert bool(load_recipe(recipe).data.ordinal) == is_scale


def test_a_folder_or_a_dataset_dict_keeps_its_splits(start, write, tmp_path):
    table = pd.DataFrame({"text": TEXTS, "label": [0, 1, 2] * 20})
    parts = {"train": table[:30], "dev": table[30:50], "test": table[50:]}
    for name, part in parts.items():
        folder = write(part, f"tone_{name}.csv").parent
    assert [len(split.rows) for split in start(folder)[1].splits.values()] == [30, 20, 10]

    (tmp_path / "recipe.yaml").unlink()
    datasets = DatasetDict({name: Dataset.from_pandas(part) for name, part in parts.items()})
    _, corpus = start(datasets.cast_column("label", ClassLabel(names=TONES[:3])))
    assert [len(split.rows) for split in corpus.splits.values()] == [30, 20, 10]
    assert set(corpus.labels) == set(TONES)


def test_it_shows_examples_with_their_labels(tmp_path):
    table = pd.DataFrame(
        {"premise": TEXTS, "hypothesis": [f"It was {t} to us." for t in TONES], "label": TONES}
    )
    message = rashomon.init(table, out=tmp_path / "recipe.yaml").message
    shown = re.findall(r"premise: The parcel.*\n  hypothesis: It was (\w+) to us.\n    -> (\w+)", message)
    assert sorted(shown) == [(tone, tone) for tone in ("kind", "plain", "rude")]


def test_a_table_of_annotators_traits_is_not_taken_for_examples(start, write):
    with pytest.raises(UserError, match="No column"):
        start(write(pd.DataFrame({"Gender": ["Female", "Male"] * 30, "Age": [*range(18, 77), "withheld"]})))


def test_a_table_without_labels_is_refused(start, write):
    with pytest.raises(UserError, match="looks like labels"):
        start(write("n,text\n1,a\n2,b\n3,c\n"))


def test_unused_columns_are_named_only_if_they_look_as_if_they_matter(write):
    table = pd.DataFrame({"text": TEXTS, "label": TONES, "n": range(60), "desk": ["north", "south"] * 30})
    assert notes_on_unused_columns(Data(path=str(write(table)))) == []
    table = table.assign(reply=TEXTS[::-1], rater=list("ab") * 30, part=["train", "test"] * 30)
    notes = notes_on_unused_columns(Data(path=str(write(table.assign(answer=["accept", "reject"] * 30)))))
    assert [re.findall(r"'(\w+)'.*(data\.\w+)", note)[0] for note in notes] == [
        ("reply", "data.text"),
        ("rater", "data.annotator"),
        ("part", "data.split_column"),
        ("answer", "data.drop"),
    ]


@pytest.mark.parametrize(
    ("file", "expected", "rows"),
    [
        (
            "politeness/wikipedia.csv",
            {"text": "text", "label": "politeness", "annotator": "annotator_id"},
            21765,
        ),
        (
            "politeness/wikipedia.annotated.csv",
            {"text": "Request", "annotator": "TurkId", "ordinal": True},
            21765,
        ),
        ("valueeval23/arguments-training.tsv", {"format": "valueeval23"}, 5393 + 1896 + 1576),
        ("lewidi/ConvAbuse", {"format": "lewidi", "ordinal": True}, None),
        ("mhs-sample/measuring-hate-speech.csv", {"text": "text", "label": "hatespeech"}, 99),
    ],
)
def test_published_corpora_are_guessed_right(start, real_data, file, expected, rows):
    data, corpus = start(real_data / file)
    assert {key: getattr(data, key) for key in expected} == expected
    assert rows in (None, len(all_rows(corpus)))


def test_convabuse_offers_its_dialogue_and_its_severity_first(choices, real_data):
    found = choices(real_data / "convabuse/ConvAbuseEMNLPfull.csv")
    assert found["text"][0] == {"text": ["prev_agent", "prev_user", "agent", "user"]}
    severity = [f"is_abuse.{step}" for step in (1, 0, -1, -2, -3)]
    assert found["label"][0] == {"label": severity, "label_encoding": "one_hot"}
