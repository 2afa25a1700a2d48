import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rashomon.data import corpus as corpus_module
from rashomon.data.corpus import load_corpus
from rashomon.data.identity import example_ids, make_split
from rashomon.data.splits import divide
from rashomon.data.upsampling import upsampled_rows
from rashomon.spec.cells import join_parts, split_parts, tidy
from rashomon.spec.data import Data, SplitPaths
from rashomon.spec.errors import UserError


def labelled(corpus):
    return {
        text: [label for label, on in zip(corpus.labels, row, strict=True) if on]
        for split in corpus.splits.values()
        for text, row in zip(split.rows["text"], split.targets, strict=True)
    }


def cycling(*labels, rows=24):
    return pd.DataFrame({"text": [f"t{n}" for n in range(rows)], "label": np.resize(labels, rows)})


def members(corpus, column="id"):
    return {name: set(split.rows[column]) for name, split in corpus.splits.items()}


def test_each_annotators_ratings_are_split_six_two_two_by_their_own_shuffle(load):
    table = cycling("x", "y", rows=20).merge(pd.Series(["007", "7"], name="who"), "cross")
    corpus = load(table, annotator="who", split="annotator")
    for name, size in (("train", 12), ("validation", 4), ("test", 4)):
        assert corpus.splits[name].rows["annotator"].value_counts().to_dict() == {"007": size, "7": size}
    train, test = corpus.splits["train"].rows, corpus.splits["test"].rows
    assert (
        corpus.counts["test_texts_seen_share"] == np.mean([t in set(train["text"]) for t in test["text"]]) > 0
    )


@pytest.mark.parametrize(("keys", "column"), [({}, "text"), ({"group": "annotator"}, "annotator")])
def test_a_split_by_text_keeps_each_text_or_group_whole(load, ratings, keys, column):
    parts = members(load(ratings, annotator="annotator", split="text", **keys), column)
    assert sum(map(len, parts.values())) == ratings[column].nunique()


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("stuvwxyz")), min_size=1), st.randoms())
def test_an_annotators_text_has_one_split_in_any_row_order(pairs, random):
    found = set()
    for order in (pairs, random.sample(pairs, len(pairs))):
        rows = pd.DataFrame(order, columns=["annotator", "text"])
        found |= set(zip(order, divide(rows, np.ones((len(rows), 1)), True, (6, 2, 2), 0), strict=True))
    assert len(found) == len(set(pairs))


def test_row_order_changes_nothing_even_with_conflicting_repeats(load, ratings):
    table = pd.concat([ratings, ratings[:30].assign(label="neutral")])
    first, second = (load(rows, annotator="annotator") for rows in (table, table[::-1]))
    assert (first.counts["repeats"], first.counts["repeats_across_splits"]) == (30, 0)
    for name, split in first.splits.items():
        assert split.rows["id"].is_unique and split.rows.equals(second.splits[name].rows)
        assert np.array_equal(split.targets, second.splits[name].targets)
        assert split.fingerprint == second.splits[name].fingerprint


def test_the_seed_moves_rows_and_another_label_column_with_gaps_does_not(load, ratings):
    ratings.loc[::3, "planted"] = ""
    whole = members(load(ratings, annotator="annotator"))
    gaps = members(load(ratings, annotator="annotator", label="planted"))
    assert all(gaps[name] < whole[name] for name in whole)
    assert members(load(ratings, annotator="annotator", split_seed=1)) != whole


def test_every_row_left_out_is_counted_and_placed(load, ratings):
    faulty = ",fair-01,neutral,\nx,,neutral,\nx,fair-01,,\nx,guest,odd,\ny,guest,odd,\n,,,\n"
    corpus = load(ratings.to_csv(index=False) + faulty, annotator="annotator", min_ratings=3)
    expected = {"rows_read": 205, "empty_texts": 1, "empty_annotators": 1, "empty_labels": 1}
    assert corpus.counts.items() >= (expected | {"rows_of_rare_annotators": 2, "lines_skipped": 1}).items()
    assert len(labelled(corpus)) == 40 and "odd" not in corpus.labels
    assert any("empty label" in note and "line 204" in note for note in corpus.notes)


def test_a_repeated_id_is_merged_if_its_rows_agree_and_refused_if_not(load):
    table = cycling("x", "y").assign(key=[f"{n:03}" for n in range(24)])
    corpus = load(pd.concat([table, table[:1]]), id="key")
    assert corpus.counts["repeated_ids"] == 1 and set.union(*members(corpus).values()) == set(table["key"])
    with pytest.raises(UserError, match=r"line 26: the id '000' also names another example, at .*line 2\."):
        load(pd.concat([table, table[:1].assign(label="y")]), id="key")


def test_a_split_column_is_respected_and_what_it_lacks_is_said(load):
    corpus = load("text,label,part\na,x,Train\nb,y,training\nc,x,dev\na,y,test\n", split_column="part")
    assert members(corpus, "text") == {"train": {"a", "b"}, "validation": {"c"}, "test": {"a"}}
    assert corpus.counts["repeats_across_splits"] == 1
    assert "Labels with no validation row ('y'): 1." in corpus.notes


@pytest.mark.parametrize("header", [True, False])
def test_validation_comes_from_the_training_file_and_the_test_file_needs_no_labels(write, header):
    train = write(cycling("x", "y").to_csv(index=False, header=header))
    paths = SplitPaths(train=str(train), test=str(write("text\n" * header + "new\n", "test.csv")))
    corpus = load_corpus(Data(path=paths, columns=None if header else ("text", "label")))
    assert [len(split.rows) for split in corpus.splits.values()] == [18, 6, 1]
    assert corpus.splits["test"].targets is None


@pytest.mark.parametrize(
    ("cells", "labels", "first"),
    [
        (("10", "2.0", "2", "-1", "2,0", "2.0e+00"), ("-1", "2", "10"), "10"),
        (("TRUE", "0", "false", "1"), ("0", "1"), "1"),
        (("Rude", "rude", "rude ", "None"), ("None", "rude"), "rude"),
        (("true", "false", "half-true", "pants-fire"), ("false", "half-true", "pants-fire", "true"), "true"),
    ],
)
def test_spellings_of_a_label_are_one_label(load, cells, labels, first):
    corpus = load(cycling(*cells))
    assert corpus.labels == labels and labelled(corpus)["t0"] == [first]


def test_listed_classes_give_the_order_and_allow_doubtful_names(load):
    corpus = load(cycling("NA", "EU", "eu"), classes=("NA", "unused", "EU"))
    assert corpus.labels == ("NA", "unused", "EU") and labelled(corpus)["t2"] == ["EU"]
    assert corpus.counts["labels_respelled"] == 8


@pytest.mark.parametrize("both", ["a;b", "b ; a;", '["a", "b"]', "['a', 'b']", "['a' 'b']", "[a; b]"])
def test_one_column_may_hold_several_labels_or_none(load, both):
    corpus = load(cycling(both, "b", "", "[]"), label_separator=";")
    assert corpus.task == "multi_label"
    assert [labelled(corpus)[f"t{n}"] for n in range(4)] == [["a", "b"], ["b"], [], []]


def test_label_columns_take_booleans_in_any_spelling(load):
    corpus = load(cycling("TRUE", "0.0", "no").assign(b=np.resize(["1", "false"], 24)), label=("label", "b"))
    assert [labelled(corpus)[f"t{n}"] for n in range(3)] == [["label", "b"], [], ["b"]]


def test_majority_vote_merges_training_rows_only(load):
    rows = ["a,x", "a,y", "a,y", "b,x", "b,y", "c,y", "d,x", "e,y"]
    content = "text,label,part\n" + "".join(f"{row},train\n" for row in rows) + "a,x,dev\na,y,dev\n"
    corpus = load(content, split_column="part", majority_vote=True)
    train = corpus.splits["train"]
    voted = dict(zip(train.rows["text"], train.targets[:, 1], strict=True))
    assert voted == {"a": 1, "b": 1, "c": 1, "d": 0, "e": 1}
    assert [corpus.counts[key] for key in ("rows_merged_by_vote", "tied_votes", "validation_rows")] == [
        3,
        1,
        2,
    ]


def test_a_sentence_with_several_ratings_is_not_its_own_context(load):
    table = cycling("x", "y").assign(doc=np.arange(24) // 4).merge(pd.Series(["p", "q"], name="who"), "cross")
    corpus = load(table, annotator="who", group="doc", context=2)
    rows = pd.concat(split.rows for split in corpus.splits.values())
    assert (
        rows[rows["text"].isin(["t3", "t4"])].sort_values("text")["context"].tolist()
        == ["t2 t1"] * 2 + [""] * 2
    )


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (cycling("x", "y"), {"classes": ("x", "z")}, "line 3: the label 'y' is not in data.classes"),
        (cycling("x", "y", "N/A"), {}, "line 4: 'N/A' may be no label"),
        (cycling("1", "2", "two"), {}, "line 4: 'two' may be no label"),
        (cycling("['x']", "['y']"), {}, "data.label_separator"),
        (cycling("1", "2"), {"label": ("label",)}, "line 3: column 'label' holds '2'"),
        (cycling("1", "").assign(b=1), {"label": ("label", "b")}, "line 3: column 'label' holds ''"),
        (cycling("x"), {}, "only one class"),
        (cycling(""), {}, "train split is empty"),
        (cycling("x", "y").assign(s="test"), {"split_column": "s"}, "train split is empty"),
        (cycling("x", "y"), {"ratios": (1, 1e-9, 1e-9)}, "validation split is empty"),
        (cycling("x", "y").assign(s="eval"), {"split_column": "s"}, "line 2: 'eval' is not a split"),
        (cycling("x", "y").assign(s=["train", "dev"] * 12), {"split_column": "s", "split_seed": 1}, "given"),
        (cycling("x", "y").assign(a="p"), {"annotator": "a", "min_ratings": 25}, "the most is 24"),
        (cycling(*range(1001), rows=1001), {}, "Too many labels: 1,001"),
        (cycling("x", "y"), {"label": "text"}, "not the column of texts"),
        (cycling("x", "y"), {"context": 1}, "data.context cannot apply"),
        (cycling("x", "y"), {"min_ratings": 2}, "data.min_ratings cannot apply"),
        (cycling("x", "y"), {"split": "annotator"}, "data.split cannot apply"),
        (cycling("x", "y"), {"subset": "s"}, "data.subset"),
        (cycling("x", "y"), {"encoding": "klingon"}, "data.encoding 'klingon' is unknown"),
        (cycling("x", "y"), {"format": "valueeval23", "annotator": "a"}, "data.annotator cannot apply"),
    ],
)
def test_unusable_data_and_idle_keys_are_refused(load, table, keys, message):
    with pytest.raises(UserError, match=message):
        load(table, **keys)


def test_too_many_annotators_are_refused(load, ratings, monkeypatch):
    monkeypatch.setattr(corpus_module, "MAX_ANNOTATORS", 5)
    with pytest.raises(UserError, match="Too many annotators: 6"):
        load(ratings, annotator="annotator")


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    """The Hub's library with a cache of its own. It loads local folders as it loads Hub data sets."""
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


def test_a_hub_data_set_of_csv_files_is_read_verbatim(datasets, write):
    write("text,who,label\nNA,007,1\nnull,7,0\n", "train.csv")
    folder = write("text,who,label\nNone,7,1\n", "validation.csv").parent
    rows = load_corpus(Data(path=str(folder), annotator="who")).splits["train"].rows
    assert set(zip(rows["text"], rows["annotator"], strict=True)) == {("NA", "007"), ("null", "7")}


def test_a_hub_data_set_keeps_its_splits_and_class_names(datasets, tmp_path):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "ok"]))
    for split, labels in {"train": [0, 1, 1], "validation": [1], "test": [-1]}.items():
        content = {"text": ["NA", "b", "c"][: len(labels)], "label": labels}
        datasets.Dataset.from_dict(content, features).to_parquet(tmp_path / "set" / f"{split}.parquet")
    corpus = load_corpus(Data(path=str(tmp_path / "set")))
    assert corpus.labels == ("no", "ok") and members(corpus, "text")["test"] == {"NA"}
    assert corpus.splits["validation"].targets.tolist() == [[0, 1]] and corpus.splits["test"].targets is None


def test_measuring_hate_speech_keeps_annotators_with_twenty_ratings(load):
    table = pd.DataFrame({"comment_id": range(39), "annotator_id": [1] * 20 + [2] * 19})
    corpus = load(table.assign(text=table.index, hatespeech=table.index % 3 * 1.0), format="mhs")
    assert corpus.labels == ("0", "1", "2")
    assert [len(split.rows) for split in corpus.splits.values()] == [12, 4, 4]


def test_the_real_sample_of_measuring_hate_speech_reads_as_pandas_reads_it(real_data):
    path = real_data / "mhs-sample" / "measuring-hate-speech.csv"
    corpus = load_corpus(Data(format="mhs", path=str(path), label="insult", min_ratings=1))
    found = {
        (int(row.group), int(row.annotator), int(corpus.labels[gold]))
        for split in corpus.splits.values()
        for row, gold in zip(split.rows.itertuples(), split.targets.argmax(axis=1), strict=True)
    }
    assert found == set(pd.read_csv(path)[["comment_id", "annotator_id", "insult"]].itertuples(False, None))


def test_ids_are_a_fixed_hash_with_repeats_numbered():
    # printf 'Hello\x1fann' | b2sum -l 64
    assert example_ids(["Hello"] * 2, ["ann"] * 2) == ["0fd98cfdb87dc5bf", "0fd98cfdb87dc5bf-2"]


def test_a_fingerprint_follows_content_and_not_order_or_context():
    rows, targets = pd.DataFrame({"id": ["1", "2"], "text": ["a", "b"]}), np.array([[1, 0], [0.5, 0.5]])
    mark = make_split(rows, targets, ("x", "y")).fingerprint
    assert make_split(rows[::-1].assign(context="c"), targets[::-1, ::-1], ("y", "x")).fingerprint == mark
    others = [make_split(rows, gold, ("x", "y")) for gold in (None, targets[::-1], np.ceil(targets))]
    others += [
        make_split(rows.assign(**{key: "z"}), targets, ("x", "y")) for key in ("id", "text", "annotator")
    ]
    assert len({mark, *(split.fingerprint for split in others)}) == 7


def test_a_row_with_any_chosen_label_appears_factor_times_in_all(load):
    corpus = load(cycling("a;b", "b", "c"), label_separator=";")
    texts = corpus.splits["train"].rows["text"]
    copies = texts[upsampled_rows(corpus, ["a", "b"], 4)].value_counts()
    assert copies.to_dict() == {text: 1 if int(text[1:]) % 3 == 2 else 4 for text in texts}
    with pytest.raises(UserError, match="Did you mean 'a'"):
        upsampled_rows(corpus, ["aa"], 4)


@pytest.mark.parametrize(
    ("names", "expected"), [(["7.0", "12.0"], {"7", "12"}), (["7.0", "7"], {"7.0", "7"})]
)
def test_annotators_that_pandas_saved_as_floats_keep_their_names(load, names, expected):
    corpus = load(cycling("x", "y", rows=20).merge(pd.Series(names, name="who"), "cross"), annotator="who")
    assert set(corpus.splits["train"].rows["annotator"]) == expected


def test_slices_are_kept_beside_the_rows_and_change_nothing_else(load, ratings):
    plain = load(ratings.assign(secret="s"), annotator="annotator")
    sliced = load(ratings.assign(secret="s"), annotator="annotator", slices=["planted"])
    for name, split in sliced.splits.items():
        assert split.rows.drop(columns="slice:planted").equals(plain.splits[name].rows)
        assert split.rows["slice:planted"].equals(split.rows["annotator"].str[:-3].rename("slice:planted"))
        assert split.fingerprint == plain.splits[name].fingerprint
    assert list(plain.splits["train"].rows) == ["id", "text", "context", "annotator", "group"]


def test_a_majority_vote_keeps_only_the_slices_on_which_a_texts_ratings_agree(load, ratings):
    table = ratings.assign(start=ratings["text"].str[0])
    rows = load(table, slices=["start", "annotator"], majority_vote=True).splits["train"].rows
    assert rows["slice:start"].tolist() == [text[0] for text in rows["text"]]
    assert set(rows["slice:annotator"]) == {""}


def test_every_part_of_a_text_counts_in_its_id_and_in_whether_it_was_seen(load):
    content = "a,b,label,part\nx,,1,train\nab,c,0,train\n,,0,train\n,x,1,dev\na,bc,0,dev\nAB,c,0,test\n"
    corpus = load(content, text=["a", "b"], split_column="part")
    assert sorted(map(split_parts, corpus.splits["validation"].rows["text"])) == [["", "x"], ["a", "bc"]]
    assert not members(corpus)["train"] & members(corpus)["validation"]
    shares = [corpus.counts[f"{name}_texts_seen_share"] for name in ("validation", "test")]
    assert shares == [0, 1] and corpus.counts["empty_texts"] == 1


def test_tidying_a_joined_text_keeps_its_empty_parts():
    joined = join_parts([pd.Series([""]), pd.Series(["a\u2029b"]), pd.Series([""])])
    assert split_parts(tidy(" " + joined + "\r\n")[0]) == ["", "a\nb", ""]


def test_new_annotators_rate_new_texts_and_adapt_on_training_texts(load):
    table = cycling("x", "y", rows=50).merge(pd.Series([f"p{n}" for n in range(10)], name="who"), "cross")
    corpus = load(table, annotator="who", split="new_annotators")
    people, texts = members(corpus, "annotator"), members(corpus, "text")
    assert [len(names) for names in people.values()] == [6, 2, 2] and len(set.union(*people.values())) == 10
    assert texts == members(load(table, annotator="who"), "text")

    adaptation = corpus.adaptation.rows
    assert adaptation["annotator"].tolist() == sorted([*people["validation"], *people["test"]] * 20)
    assert set(adaptation["text"]) <= texts["train"]
    assert corpus.adaptation.targets[:, 1].tolist() == [int(text[1:]) % 2 for text in adaptation["text"]]
    assert load(table[::-1], annotator="who", split="new_annotators").adaptation.rows.equals(adaptation)
    assert corpus.counts["rows_between_splits"] == 500 - 6 * 30 - 2 * 2 * 10 - 4 * 20


@pytest.mark.parametrize("seed", range(4))
def test_three_annotators_get_a_given_split_each_and_never_adapt_on_a_scored_text(load, seed):
    texts = cycling("x", "y").assign(part=["train"] * 16 + ["dev"] * 4 + ["test"] * 4)
    texts.loc[23, "text"] = "T0"
    table = texts.merge(pd.Series(["p", "q", "r"], name="who"), "cross")
    corpus = load(table, annotator="who", split="new_annotators", split_column="part", split_seed=seed)
    assert sorted(map(list, members(corpus, "annotator").values())) == [["p"], ["q"], ["r"]]
    assert set(corpus.adaptation.rows["text"]) == {f"t{n}" for n in range(1, 16)}
