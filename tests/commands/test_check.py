import pandas as pd
import pytest

import rashomon
from rashomon.data import token_sample
from rashomon.spec.errors import UserError


def test_a_large_splits_token_counts_are_estimated_and_its_long_texts_all_found(workspace, monkeypatch):
    words = [60] * 8 + [3 + number % 9 for number in range(992)]
    texts = [f"w{n % 50} w{n // 50}" + " w1" * (count - 2) for n, count in enumerate(words)]
    table = pd.DataFrame({"text": texts, "label": ["bad", "good"] * 500, "annotator": "a"})
    tables = {"train": table, "validation": table[500:520]}
    settings = {"model.max_length": 32}
    exact = rashomon.check("recipe.yaml", data=tables, overrides=settings)
    for name, value in {"MOST_TEXTS": 500, "LONGEST_TEXTS": 30, "SAMPLED_TEXTS": 200}.items():
        monkeypatch.setattr(token_sample, name, value)
    sampled = rashomon.check("recipe.yaml", data=tables, overrides=settings)

    for checked in (exact, sampled):
        train = checked.splits["train"]
        assert (train["rows"], train["rows truncated"], train["tokens, longest"]) == (1000, 8, 32)
        assert train["tokens, median"] == pytest.approx(7 + 2, abs=1)  # With two special tokens.
    assert [note for note in sampled.notes if note not in exact.notes] == [
        "The token counts of train are estimated from the longest texts and a sample of the others."
    ]


def test_check_refuses_a_frozen_encoder_where_training_would(workspace):
    with pytest.raises(UserError, match="frozen must be false"):
        rashomon.check("recipe.yaml", overrides={"model.architecture": "user_id", "model.frozen": True})
