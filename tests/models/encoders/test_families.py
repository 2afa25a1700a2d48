"""The contract of a family: each of its members trains, is registered, and answers as a served model."""

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from tiny import (
    CUES,
    WORDS,
    add_no_special_tokens,
    keep_only_a_sentencepiece_tokenizer,
    keep_only_bin_weights,
    tiny_encoder,
)

import rashomon
from rashomon.models.encoders import FAMILIES

MODEL_TYPES = [model_type for family in FAMILIES for model_type in family.model_types]
AS_PUBLISHED = {
    "deberta": keep_only_bin_weights,
    "deberta-v2": keep_only_a_sentencepiece_tokenizer,
    "gpt2": add_no_special_tokens,
}


@pytest.fixture(scope="module")
def easy_ratings(shared_workspace):
    """Short texts whose last word is the label, which even the weakest tiny encoder learns in seconds."""
    texts = [f"{word} {other} {cue}" for word in WORDS[:10] for other in WORDS[:10] for cue in CUES]
    table = pd.DataFrame({"text": texts, "annotator": ["a0", "a1"] * 150, "label": CUES * 100})
    table.to_csv("ratings.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_an_encoder_learns_and_is_served(easy_ratings, tmp_path, model_type):
    folder = tiny_encoder(tmp_path, model_type)
    if model_type in AS_PUBLISHED:
        AS_PUBLISHED[model_type](folder)
    # user_id adds tokens to the vocabulary. But with its token in front, GPT-2's empty text would have one.
    architecture = "baseline" if model_type == "gpt2" else "user_id"
    overrides = {"model.encoder": folder, "model.architecture": architecture}
    rashomon.train("recipe.yaml", seeds=1, register=model_type, overrides=overrides)
    model = mlflow.pyfunc.load_model(f"models:/{model_type}/1")

    texts = ["w1 w2 bad", "w5 w6 good", "", "w9 " * 600]
    rows = pd.DataFrame({"text": texts, "annotator": "a1"})
    answers = model.predict(rows)
    assert answers["prediction"][:2].tolist() == ["bad", "good"]
    probabilities = answers.filter(like="p(")
    np.testing.assert_allclose(probabilities.to_numpy().sum(axis=1), 1, atol=1e-5)
    alone = pd.concat([model.predict(rows[index : index + 1]) for index in range(len(rows))])
    np.testing.assert_allclose(alone.filter(like="p("), probabilities, atol=1e-5)
