"""A registered version, as its users call it."""

import json
import shutil
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import torch
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations

import rashomon
from rashomon.models.encoders import packing
from rashomon.spec.errors import UserError
from rashomon.tracking.packaging import rename_imports

OVERRIDES = {
    "data.text": "Comment",
    "data.annotator": "rater",
    "model.architecture": "user_id",
    "model.max_length": 32,
}
NUMBERS = {"a0": "1", "a1": "2", "a2": "3", "a3": "4", "a4": "007", "a5": "someone else"}


@pytest.fixture(scope="module")
def trained(shared_workspace):
    """The recipe has column names of its own, most annotators are numbers, and the folder is uv's."""
    table = pd.read_csv("ratings.csv")
    table["annotator"] = table["annotator"].map(NUMBERS)
    table.rename(columns={"text": "Comment", "annotator": "rater"}).to_csv("ratings.csv", index=False)
    Path("uv.lock").write_text("version = 1\n")
    Path("pyproject.toml").write_text('[project]\nname = "private"\n')
    return rashomon.train("recipe.yaml", seeds=1, register="tone", overrides=OVERRIDES)


@pytest.fixture(scope="module")
def folder(trained):
    return next(Path.cwd().glob("mlruns/**/MLmodel")).parent


@pytest.fixture(scope="module")
def model(folder, tmp_path_factory):
    return mlflow.pyfunc.load_model(str(shutil.copytree(folder, tmp_path_factory.mktemp("served") / "model")))


@pytest.fixture(scope="module")
def logged(trained, shared_workspace):
    """The test split's rows, with the probabilities that were scored."""
    rows = shared_workspace.table(trained.run_id, "examples/test.parquet")[["text", "annotator"]]
    scored = shared_workspace.table(trained.seeds[0].run_id, "predictions/test.parquet")
    return rows.join(scored.filter(like="probability:"))


def test_predicting_on_a_full_gpu_gets_a_message(trained, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr("rashomon.serving.model.predict_logits", run_out)
    with pytest.raises(UserError, match="too little free memory"):
        rashomon.predict("tone/1", "ratings.csv", out="unwritten.csv")
    assert not Path("unwritten.csv").exists()


def post(model, body, content_type="application/json"):
    """Through the parser of MLflow's scoring server."""
    text = body if isinstance(body, str) else json.dumps(body)
    response = invocations(text.encode(), content_type, model, model.metadata.get_input_schema())
    return pd.DataFrame(json.loads(response.response)["predictions"])


def assert_probabilities(answers, expected):
    found, wanted = (table.filter(regex=r"^p\(|^probability") for table in (answers, expected))
    assert found.shape == wanted.shape == (len(expected), 3)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


TEXTS = ["w1 w2 bad", "NA", "w3 good"]


@pytest.mark.parametrize(
    "given",
    [
        TEXTS,
        tuple(TEXTS),
        np.array(TEXTS),
        np.array(TEXTS)[:, None],
        pd.Series(TEXTS, name="whatever"),
        {"text": TEXTS},
        {"Comment": np.array(TEXTS), "rater": None},
        [{"text": text} for text in TEXTS],
        pd.DataFrame({"comment": TEXTS, "label": 1}, index=[9, 9, 2]),
    ],
    ids=lambda given: type(given).__name__,
)
def test_every_form_of_input_gets_one_answer_for_each_text(model, given):
    alone = pd.concat([model.predict(text) for text in TEXTS])
    assert len(alone.drop_duplicates()) == 3
    assert_probabilities(model.predict(given), alone)


@pytest.mark.parametrize(
    "body",
    [
        {"inputs": TEXTS},
        {"instances": TEXTS},
        {"inputs": {"text": TEXTS}},
        {"inputs": [{"Comment": text} for text in TEXTS]},
        {"instances": [{"text": text} for text in TEXTS]},
        {"dataframe_split": {"columns": ["Comment"], "data": [[text] for text in TEXTS]}},
    ],
)
def test_every_form_of_json_gets_one_answer_for_each_text(model, body):
    assert_probabilities(post(model, body), model.predict(pd.DataFrame({"text": TEXTS})))


def test_one_text_gets_one_answer_and_none_get_none(model):
    sent = [post(model, {"inputs": "w1 bad"}), model.predict({"text": "w1 bad"}), model.predict([])]
    assert list(map(len, sent)) == [1, 1, 0]
    assert model.predict(pd.DataFrame({"text": TEXTS}, index=[9, 9, 2])).index.tolist() == [9, 9, 2]
    assert len(model.predict(model.input_example)) == 1


@pytest.mark.parametrize("names", [("text", "annotator"), ("Comment", "rater"), ("Comment", "annotator")])
def test_the_model_and_predict_take_the_recipes_column_names_or_the_plain_ones(model, logged, names):
    table = logged[["text", "annotator"]].set_axis(names, axis="columns")
    assert_probabilities(model.predict(table), logged)
    table.to_csv("new.csv", index=False)
    rashomon.predict("tone/1", "new.csv", out=f"{'-'.join(names)}.csv")
    assert_probabilities(pd.read_csv(f"{'-'.join(names)}.csv"), logged)


@pytest.mark.parametrize(("name", "sent"), [("1", 1), ("1", 1.0), ("1", "1.0"), ("007", 7)])
def test_a_numeric_annotator_stays_known_whatever_else_is_in_the_request(model, logged, name, sent):
    expected = logged[logged["annotator"] == name][:1]
    record = {"text": expected["text"].iloc[0], "annotator": sent}
    for others in ([], [{"text": "w1"}], [{"text": "w1", "annotator": "stranger"}]):
        records = [record, *others]
        for answers in (
            post(model, {"dataframe_records": records}),
            post(model, {"inputs": records}),
            post(model, pd.DataFrame(records).to_csv(index=False).replace(",7\n", ",007\n"), "text/csv"),
            model.predict(pd.DataFrame(records)),
        ):
            assert_probabilities(answers[:1], expected)
            assert answers["unseen_annotator"].tolist() == [False] + [True] * len(others)


def test_a_model_that_was_trained_without_context_reads_none(model):
    assert_probabilities(model.predict({"text": TEXTS, "context": "good good"}), model.predict(TEXTS))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sentence": TEXTS}, "no column 'Comment'"),
        ([["w1", "1"], ["w2", "2"]], "no column 'Comment'"),
        ({"text": TEXTS, "annotator": ["1"]}, "different lengths"),
        ([{"text": TEXTS}], "one string for each row"),
        (["\ud83d"], "half a character"),
        (None, "Send a text"),
    ],
)
def test_a_request_that_cannot_be_read_gets_an_error_and_no_answer(model, given, message):
    with pytest.raises(MlflowException, match=message):
        model.predict(given)


def test_predict_says_how_many_rows_it_truncated(trained):
    # Two special tokens and the annotator's leave room for 29 words.
    pd.DataFrame({"text": ["w1 " * count for count in (29, 30, 200)]}).to_csv("long.csv", index=False)
    message = rashomon.predict("tone/1", "long.csv", out="long-labelled.csv").message
    assert "at most 32 tokens, so 2 of the rows were truncated" in message
    Path("other.csv").write_text("comments\nw1\n")
    with pytest.raises(UserError, match="Did you mean 'comments'"):
        rashomon.predict("tone/1", "other.csv", out="other-labelled.csv")


def test_the_users_own_project_files_stay_out_of_the_model(folder):
    assert not {"uv.lock", "pyproject.toml"} & {file.name for file in folder.rglob("*")}


def test_versions_of_two_releases_each_run_their_own_code_and_leave_the_callers_alone(
    folder, model, logged, tmp_path, monkeypatch
):
    # Another release: its probabilities come in reverse order, and its attention is its own.
    later = shutil.copytree(folder, tmp_path / "later")
    (package,) = (later / "code").iterdir()
    for file in (later / "MLmodel", *package.rglob("*.py")):
        source = file.read_text().replace(package.name, "rashomon_later")
        source = source.replace("odds / odds.sum(", "odds[:, ::-1] / odds.sum(")
        file.write_text(source)
    package.rename(package.with_name("rashomon_later"))
    ours = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "rashomon"}
    other = mlflow.pyfunc.load_model(str(later))

    assert {name: sys.modules[name] for name in ours} == ours
    assert not any((Path(entry) / "rashomon").exists() for entry in sys.path if entry.endswith("code"))
    assert packing.AttentionInterface()[packing.ATTENTION].__module__ == packing.__name__
    # The caller's own release breaks, which neither version may notice.
    monkeypatch.setitem(packing.AttentionInterface._global_mapping, packing.ATTENTION, None)
    for name in ours:
        monkeypatch.setitem(sys.modules, name, None)
    rows = logged[["text", "annotator"]]
    assert_probabilities(model.predict(rows), logged)
    assert_probabilities(other.predict(rows), logged.iloc[:, ::-1])


@pytest.mark.slow
def test_a_version_is_right_after_another_rashomon_was_imported(shared_workspace, folder, logged, tmp_path):
    (tmp_path / "rashomon").mkdir()
    (tmp_path / "rashomon/__init__.py").write_text("release = 'with another layout'")
    logged.to_parquet(tmp_path / "rows.parquet")
    script = (
        f"import rashomon, mlflow, pandas; model = mlflow.pyfunc.load_model({str(folder)!r});"
        "model.predict(pandas.read_parquet('rows.parquet')).to_parquet('answers.parquet');"
        "import rashomon; print(rashomon.release)"
    )
    assert shared_workspace.run(sys.executable, "-c", script, cwd=tmp_path).stdout == "with another layout\n"
    assert_probabilities(pd.read_parquet(tmp_path / "answers.parquet"), logged)


@pytest.mark.parametrize(
    ("source", "renamed"),
    [
        ("from rashomon.a import b", "from own.a import b"),
        ("    from rashomon import b", "    from own import b"),
        ("import rashomon", "import own, own as rashomon"),
        ("import rashomon.a.b", "import own.a.b, own as rashomon"),
        ("import rashomon.a as b", "import own.a as b"),
        ('import_module(f"rashomon.{b}")', 'import_module(f"own.{b}")'),
        ('say("Run `rashomon models`.", "rashomon.json")', 'say("Run `rashomon models`.", "rashomon.json")'),
        ("import rashomonic", "import rashomonic"),
    ],
)
def test_every_form_of_import_is_renamed_and_nothing_else(source, renamed):
    assert rename_imports(source, "own") == renamed
