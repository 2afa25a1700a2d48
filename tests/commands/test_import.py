import numpy as np
import pandas as pd
import pytest
import transformers as hf
from datasets import Dataset
from tiny import CUES, ratings

import rashomon
from rashomon.callback import Recorder
from rashomon.spec.errors import UserError


def test_imported_cartography_runs_give_that_programs_measures(workspace, reference):
    for side in "ab":
        rashomon.import_runs([reference / "data-maps" / side], register="maps")
    assert rashomon.compare("maps/1", "maps/2", out="out").comparison.verdict == "inconclusive"
    expected = pd.read_csv(reference / "data-maps/expected.csv", index_col="id")
    found = pd.read_csv("out/examples.csv", index_col="id")
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected, atol=1e-5)
    with pytest.raises(UserError, match="can only be compared"):
        rashomon.predict("maps/1", "ratings.csv", out="out.csv")
    assert rashomon.promote("maps/1", override="please").outcome == "refused"


def test_one_run_given_twice_is_not_two_seeds(workspace, reference):
    with pytest.raises(UserError, match="count one seed twice"):
        rashomon.import_runs([reference / "data-maps/a"] * 2, register="maps")


@pytest.mark.parametrize("label", [[0.5, 0.5, 0.9], 0.9, float("nan"), [0, 2, 1], "good", None])
def test_the_callback_refuses_a_label_that_it_would_have_to_change(tmp_path, label):
    with pytest.raises(UserError, match="class number or a list of 0s and 1s"):
        Recorder(tmp_path, labels=CUES, train=[{"text": "w1", "input_ids": [4], "labels": label}])


@pytest.mark.parametrize(("label", "gold"), [([0.0, 1.0, 1.0], [0, 1, 1]), (2.0, 2), (True, 1), (-1, -1)])
def test_the_callback_takes_whole_numbers_of_any_type(tmp_path, label, gold):
    recorder = Recorder(tmp_path, labels=CUES, train=[{"text": "w1", "input_ids": [4], "labels": label}])
    assert recorder.gold.tolist() == [gold]


def test_a_plain_trainer_script_with_the_callback_is_comparable_with_our_own_runs(workspace, encoder):
    tokenizer, splits, accuracies = hf.AutoTokenizer.from_pretrained(encoder), {}, []
    for seed, name in enumerate(("train", "validation", "test")):
        (table := ratings(200, seed).drop_duplicates("text")).to_csv(f"{name}.csv", index=False)
        rows = Dataset.from_pandas(table.assign(label=table["label"].map(CUES.index)), preserve_index=False)
        splits[name] = rows.map(lambda row: tokenizer(row["text"]))
    for seed in (1, 2):
        hf.set_seed(seed)
        trainer = hf.Trainer(
            hf.AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=3),
            hf.TrainingArguments(
                "out",
                seed=seed,
                learning_rate=3e-3,
                label_smoothing_factor=0.1 * (seed - 1),
                save_strategy="no",
                report_to="none",
            ),
            train_dataset=splits["train"],
            processing_class=tokenizer,
            callbacks=[Recorder(f"runs/{seed}", labels=CUES, annotator="annotator", **splits)],
        )
        trainer.train()
        output = trainer.predict(splits["test"])
        accuracies.append((output.predictions.argmax(axis=1) == output.label_ids).mean())

    theirs = rashomon.import_runs(["runs/1", "runs/2"], register="tone")
    paths = {name: f"{name}.csv" for name in splits}
    ours = rashomon.train(
        "recipe.yaml", register="tone", overrides={"data.path": paths, "data.classes": CUES}
    )
    compared = rashomon.compare(theirs.model, ours.model).comparison
    assert compared.mismatches == ()
    assert compared.metrics["accuracy"].a == pytest.approx(accuracies)
    assert (compared.maps.epochs, set(compared.maps.examples["text"])) == (3, set(splits["train"]["text"]))
