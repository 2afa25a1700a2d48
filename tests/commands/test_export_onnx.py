"""`rashomon export --to onnx`, from a real store."""

import json
import logging
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from safetensors.torch import load_file, save_file
from sklearn.metrics import f1_score
from tiny import ratings

import rashomon
from rashomon.serving import onnx_example
from rashomon.serving.onnx_folder import write_int8_folder
from rashomon.spec.errors import UserError

WITHOUT_US = """
import runpy, sys
sys.modules.update(dict.fromkeys(["rashomon", "torch", "transformers", "mlflow", "pandas"]))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module", autouse=True)
def trained(shared_workspace):
    return rashomon.train(
        "recipe.yaml", seeds=2, register="tone", overrides={"model.architecture": "personal"}
    )


@pytest.fixture(scope="module")
def exported(trained):
    return rashomon.export("tone/1", to="onnx", out="my model")


def test_the_example_labels_as_predict_does_without_rashomon_or_torch(shared_workspace, exported):
    texts = ratings(30, seed=5)["text"]
    texts.to_csv("new.csv", index=False)
    rashomon.predict("tone/1", "new.csv", out="labelled.csv")
    expected = pd.read_csv("labelled.csv")["prediction"].tolist()
    assert len(set(expected)) > 1

    printed = shared_workspace.run(sys.executable, "-I", "-c", WITHOUT_US, "my model/example.py", *texts)
    assert printed.stdout.splitlines() == expected
    assert exported.largest_difference < 1e-5


def test_the_files_name_no_folder_of_this_machine(exported):
    files = {file.name: file.read_bytes() for file in Path(exported.path).glob("[!.]*")}
    assert set(files) == {"model.onnx", "tokenizer.json", "settings.json", "example.py"}
    for folder in (Path(rashomon.__file__).parent, Path(sys.prefix), Path.cwd()):
        assert not [name for name, content in files.items() if bytes(folder) in content]


def test_the_example_reads_a_text_as_it_would_be_read_from_a_file(exported):
    classifier = onnx_example.Classifier(exported.path, threads=1)
    assert (
        classifier.tokens(" w1 cafe\u0301\r\n", "").tolist() == classifier.tokens("w1 caf\xe9", "").tolist()
    )
    assert classifier.labels(classifier.probabilities([])) == []
    with pytest.raises(ValueError, match="1 part"):
        classifier.probabilities([["w1", "w2"]])


def test_the_example_does_not_take_one_string_for_a_list_of_its_characters(exported):
    classifier = onnx_example.Classifier(exported.path, threads=1)
    for arguments in (["w1 good"], [["w1", "w2"], "a1"], [["w1", "w2"], None, "w3"]):
        with pytest.raises(TypeError, match="as lists"):
            classifier.probabilities(*arguments)


def test_int8_leaves_the_logging_of_the_calling_program_as_it_was(exported, monkeypatch, tmp_path):
    monkeypatch.setattr(logging.root, "handlers", [])
    write_int8_folder(Path(exported.path), tmp_path)
    assert logging.root.handlers == []


def test_int8_reports_the_validation_score_of_the_files_that_it_wrote(shared_workspace, trained):
    trial = rashomon.export("tone/1", to="onnx-int8", out="int8").int8
    assert b"MatMulInteger" in Path("int8/model.onnx").read_bytes()

    rashomon.export("tone/1", to="splits", out="splits")
    validation = pd.read_csv("splits/validation.csv")
    classifier = onnx_example.Classifier("int8", threads=1)
    labels = classifier.labels(classifier.probabilities(validation["text"], validation["annotator"]))
    assert trial.int8_score == pytest.approx(f1_score(validation["label"], labels, average="macro"))
    assert trial.fp32_score == pytest.approx(max(seed.metrics["validation/f1"] for seed in trained.seeds))
    assert trial.rows == len(validation)


def test_a_users_own_file_is_never_replaced(exported):
    shutil.copytree(exported.path, "edited")
    Path("edited/settings.json").write_text(json.dumps({"mine": True}))
    with pytest.raises(UserError, match=r"holds settings\.json"):
        rashomon.export("tone/1", to="onnx", out="edited")


def test_nothing_is_written_if_the_answers_differ_from_the_logged_ones():
    (head,) = Path("mlruns").rglob("head.safetensors")
    original = head.read_bytes()
    weights = {name: weight.clone() for name, weight in load_file(head).items()}
    weights["output.bias"][0] += 0.5
    save_file(weights, head)
    try:
        with pytest.raises(UserError, match=r"Nothing was written.* from the logged ones"):
            rashomon.export("tone/1", to="onnx", out="refused")
    finally:
        head.write_bytes(original)
    assert list(Path("refused").iterdir()) == []
