"""The rows on which a saved or exported model is tried."""

import pytest
from tiny import add_no_special_tokens, tiny_corpus, tiny_encoder

from rashomon.execution.served_model import telling_rows
from rashomon.spec.recipe import Model
from rashomon.training.setup import prepare


@pytest.mark.parametrize("empty", [slice(59, 60), slice(0, 60)], ids=["the last", "all"])
def test_texts_without_tokens_are_tried_too(tmp_path, empty):
    encoder = tiny_encoder(tmp_path, "gpt2")
    add_no_special_tokens(encoder)
    corpus = tiny_corpus()
    rows = corpus.splits["test"].rows
    rows.loc[rows.index[empty], "text"] = ""  # ValueEval's readers keep such rows.
    inputs = prepare(corpus, Model(encoder=encoder)).inputs["test"]
    assert "" in rows["text"].iloc[telling_rows(rows, inputs)].tolist()
