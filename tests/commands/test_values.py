"""The second paper, from pilot to run file, on a synthetic corpus in ValueEval'24's layout."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from tiny import tiny_encoder
from tokenizers.pre_tokenizers import Whitespace

import rashomon
from rashomon.data.synthetic import write_valueeval24


def write_recipe(family="roberta", labelled_test=True):
    write_valueeval24(Path("corpus"), documents=80, labelled_test=labelled_test)
    text = Path("corpus/training-english/sentences.tsv").read_text()
    encoder = tiny_encoder(
        Path(family), family, sorted({word for word, _ in Whitespace().pre_tokenize_str(text)})
    )
    recipe = {
        "data": {"format": "valueeval24", "path": "corpus", "context": 1},
        "model": {"encoder": encoder},
        "train": {
            "epochs": 3,
            "batch_size": 8,
            "learning_rate": 1e-2,
            "seeds": 1,
            "loss": "bce+f1",
        },
        "upsampling": {"factor": 3},
    }
    Path("values.yaml").write_text(yaml.safe_dump(recipe))


@pytest.mark.parametrize(("family", "thresholds"), [("roberta", False), ("deberta", True)])
def test_scoring_the_written_run_file_gives_the_logged_scores(workspace, family, thresholds):
    write_recipe(family)
    settings = {} if thresholds else {"train.thresholds": False, "train.loss": "f1"}  # The paper's.
    result = rashomon.train("values.yaml", register="values", overrides=settings)
    for split, logged in (
        ("test", "test"),
        ("validation", "validation_refit" if thresholds else "validation"),
    ):
        rashomon.predict("values/1", f"corpus/{split}-english", out="run.tsv")
        scores = rashomon.score(f"corpus/{split}-english", "run.tsv")
        assert scores == {name: result.metrics[f"{logged}/{name}"] for name in scores}
        assert 0 < scores["f1"] < 1


def test_one_logged_pilot_chooses_the_labels_and_only_training_rows_are_repeated(workspace):
    write_recipe(labelled_test=False)
    first = rashomon.train("values.yaml", register="values")
    second = rashomon.train("values.yaml", register="values", overrides={"upsampling.factor": 2})
    assert len(workspace.runs("pilot")) == 1
    assert not any(key.startswith("test") for key in first.metrics)

    run, train = (
        workspace.client.get_run(first.run_id),
        workspace.table(first.run_id, "examples/train.parquet"),
    )
    chosen = [
        name for name in train.filter(like="gold:") if f"{name[5:]} (" in run.data.tags["rashomon.upsampled"]
    ]
    repeated = (train[chosen] > 0).any(axis=1).sum()
    assert repeated > 0
    assert int(run.data.params["count.train_rows_upsampled"]) == len(train) + 2 * repeated
    validation = pd.read_csv("corpus/validation-english/labels.tsv", sep="\t")
    assert len(workspace.table(first.seeds[0].run_id, "predictions/validation.parquet")) == len(validation)
    assert workspace.artifact(first.run_id, "upsampling.html").exists()

    compared = rashomon.compare(first.model, second.model, out="report").comparison
    assert (compared.split, len(compared.labels), len(compared.maps.examples)) == (
        "validation",
        19,
        len(train),
    )
    rashomon.train("values.yaml", overrides={"train.epochs": 2})
    assert len(workspace.runs("pilot")) == 2
