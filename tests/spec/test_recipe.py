from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rashomon.spec.errors import UserError
from rashomon.spec.policy import load_policy
from rashomon.spec.recipe import Recipe, load_recipe, parse_overrides
from rashomon.spec.secrets import redact
from rashomon.spec.study import load_study

CLEAN = (
    "data:\n  path: a b.csv\n  classes: [no, yes, 007]\ntrain:\n  learning_rate: 2e-5\n  thresholds: false\n"
)


def load(folder, content, overrides=None):
    (path := folder / "recipe.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(path, overrides)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("false", "FALSE"),
        CLEAN.replace("false", "0"),
        CLEAN.replace("2e-5", "'0.00002'"),
        CLEAN.encode("utf-16"),
        CLEAN + "model:\n  # encoder: other\n",
    ],
)
def test_a_recipe_reads_the_same_however_it_was_saved(tmp_path, saved):
    recipe = load(tmp_path, saved)
    assert (recipe.train.learning_rate, recipe.train.thresholds) == (0.00002, False)
    assert (recipe.data.path, recipe.data.classes) == (str(tmp_path / "a b.csv"), ("no", "yes", "007"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "  epoch: 3\n", r"recipe.yaml, line 7: unknown key 'train.epoch'. Did you mean 'epochs'\?"),
        (CLEAN + "epochs: 3\n", r"line 7: .*Did you mean 'train.epochs'\?"),
        (CLEAN + "  epochs: three\n", "line 7: train.epochs must be a whole number, not 'three'"),
        (CLEAN + "upsampling: {labels: rare}", r"upsampling.labels must be a list in square brackets"),
        (CLEAN + "  seeds: 5000\n", "train.seeds must be at most 1,000, not '5000'"),
        (CLEAN + "  precision: half\n", "train.precision must be 'auto' or 'fp32', not 'half'"),
        (CLEAN + "  learning_rate: 1\n", "line 7: .*'learning_rate' is given twice"),
        (CLEAN.replace("2e-5", "0,00002"), "line 5: train.learning_rate"),
        (CLEAN.replace("2e-5", ".nan"), "line 5: train.learning_rate"),
        (CLEAN.replace("  path", "\tpath"), "line 2: not valid YAML"),
        ("train: {epochs: 1}", "'data' is required"),
        ("data: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("# café".encode("cp1252"), "save it as UTF-8"),
        ("", "must hold `key: value` lines"),
        pytest.param("#" * 1_000_001, "limit", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, content)


def test_a_path_is_relative_to_the_recipe_and_an_override_to_the_caller(tmp_path, monkeypatch):
    (tmp_path / "recipes/encoder").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    content = "data: {path: {train: ../t.csv, test: e.csv}}\nmodel: {encoder: encoder}"
    recipe = load(Path("recipes"), content, parse_overrides(["data.path.test=x #1: y.csv"]))
    assert recipe.data.path.train == str(tmp_path / "t.csv")
    assert recipe.data.path.test == str(tmp_path / "x #1: y.csv")
    assert recipe.model.encoder == str(tmp_path / "recipes/encoder")
    assert load(tmp_path, "data: {path: someone/corpus}").data.path == "someone/corpus"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["null", "~", "no", "1e3", "007", "a: b", "#", "'", "é", "- x"]), min_size=1),
    st.floats(1e-12, 1e3),
)
def test_a_written_recipe_loads_unchanged(tmp_path_factory, labels, rate):
    content = {
        "data": {"path": "someone/corpus"},
        "train": {"learning_rate": rate},
        "upsampling": {"labels": labels},
    }
    recipe = Recipe.model_validate(content)
    assert load(tmp_path_factory.getbasetemp(), recipe.to_yaml()) == recipe


def test_a_policy_and_a_study_name_their_mistakes_too(tmp_path):
    (file := tmp_path / "file.yaml").write_text("alpha: 5e-2\nmin_seed: 3\n")
    with pytest.raises(UserError, match=r"line 2: .*Did you mean 'min_seeds'"):
        load_policy(file)
    file.write_text("min_gain:\n")
    with pytest.raises(UserError, match="line 1: min_gain"):
        load_policy(file)
    file.write_text("models: [a.yaml, b.yaml]\nbaseline: c\n")
    with pytest.raises(UserError, match="the baseline 'c' is not a row"):
        load_study(file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://me:p@ss@db:5432/x", "postgresql://***@db:5432/x"),
        ("https://h/a.csv?v=1&X-Amz-Signature=abc&w=2", "https://h/a.csv?v=1&X-Amz-Signature=***&w=2"),
        ("postgresql://me:ab/cd+ef@db/mlflow", "postgresql://***@db/mlflow"),
        ("http://host:5000/#/runs?viewStateShareKey=a@b", "http://host:5000/#/runs?viewStateShareKey=a@b"),
        ("failed with opensesame1", "failed with ***"),
        ("models:/tone@champion", "models:/tone@champion"),
    ],
)
def test_secrets_are_redacted_and_nothing_else(monkeypatch, text, expected):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "opensesame1")
    assert redact(text) == expected
