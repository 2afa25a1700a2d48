import pytest

from rashomon.data.corpus import load_corpus
from rashomon.data.starter import starter_recipe
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import load_recipe


def started(table, folder):
    (recipe := folder / "recipe.yaml").write_text(starter_recipe(table, folder), encoding="utf-8")
    data = load_recipe(recipe).data
    return data, load_corpus(data)


def test_awkward_names_are_guessed_and_survive_yaml(write, ratings, tmp_path):
    names = {"text": 'What: "they" said #1 😀', "label": "null", "annotator": "Worker ID"}
    table = write(ratings.drop(columns="planted").rename(columns=names).to_csv(), "a: {b} #2.csv")
    data, corpus = started(table, tmp_path)
    assert (data.text, data.label, data.annotator) == tuple(names.values())
    assert corpus.labels == ("negative", "neutral", "positive")


@pytest.mark.parametrize(
    "columns",
    [{"a": ["1", "0"], "b": ["TRUE", "FALSE"]}, {"tags": ["a;b", "a"]}, {"labels": ["['a']", "['b']"]}],
)
def test_multi_label_tables_are_recognised(write, ratings, tmp_path, columns):
    table = ratings[["text"]].assign(**{name: cells * 100 for name, cells in columns.items()})
    corpus = started(write(table), tmp_path)[1]
    assert (corpus.task, corpus.labels) == ("multi_label", ("a", "b"))


def test_the_politeness_corpus_is_guessed_right(real_data, tmp_path):
    data, _ = started(real_data / "politeness" / "wikipedia.csv", tmp_path)
    assert (data.text, data.label, data.annotator) == ("text", "politeness", "annotator_id")


def test_a_table_without_labels_is_refused(write, tmp_path):
    with pytest.raises(UserError, match="looks like labels"):
        starter_recipe(write("n,text\n1,a\n2,b\n3,c\n"), tmp_path)
