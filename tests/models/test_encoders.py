"""Encoders that differ from BERT, and those that cannot work."""

from dataclasses import replace

import pytest
from tiny import CUES, WORDS, tiny_corpus, tiny_encoder
from transformers import AutoModel, AutoTokenizer

from benchmarks.synthetic import write_encoder
from rashomon.models.tokens import token_ids_of_row
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Model
from rashomon.training.setup import prepare


def with_context(corpus):
    splits = {
        name: replace(split, rows=split.rows.assign(context="w1 w2")) for name, split in corpus.splits.items()
    }
    return replace(corpus, splits=splits)


def test_xlnet_has_no_limit_and_reads_every_token(tmp_path):
    folder = write_encoder(tmp_path, "xlnet", [*WORDS, *CUES], d_model=32, n_layer=1, n_head=2, d_head=16)
    corpus = tiny_corpus()
    inputs = prepare(corpus, Model(encoder=folder)).inputs["train"]
    whole = AutoTokenizer.from_pretrained(folder)(corpus.splits["train"].rows["text"].tolist()).input_ids
    assert [token_ids_of_row(inputs, row)[0] for row in range(len(whole))] == whole
    assert inputs.truncated == 0


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_decoder_is_refused_only_with_context(tmp_path, family):
    model = Model(encoder=tiny_encoder(tmp_path, family))
    assert len(prepare(tiny_corpus(), model).inputs["train"].row) == 150
    with pytest.raises(UserError, match=r"is a decoder.*data.context"):
        prepare(with_context(tiny_corpus()), model)


@pytest.mark.parametrize("family", ["bert", "deberta-v2", "modernbert", "mpnet"])
def test_an_encoder_is_given_the_context(tmp_path, family):
    setup = prepare(with_context(tiny_corpus()), Model(encoder=tiny_encoder(tmp_path, family)))
    assert token_ids_of_row(setup.inputs["train"], 0)[0][-4:] == [2, 5, 6, 2]


def test_added_tokens_are_refused_until_they_have_embeddings(tmp_path):
    model = Model(encoder=tiny_encoder(tmp_path))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(["😍", "😡"])
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"has 70 tokens, and the encoder has embeddings for 68"):
        prepare(tiny_corpus(), model)
    encoder = AutoModel.from_pretrained(tmp_path)
    encoder.resize_token_embeddings(70)
    encoder.save_pretrained(tmp_path)
    assert prepare(tiny_corpus(), model).corpus.notes == ()


def test_an_added_special_token_that_no_text_can_get_is_allowed(tmp_path):
    model = Model(encoder=tiny_encoder(tmp_path))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    tokenizer.save_pretrained(tmp_path)
    assert prepare(tiny_corpus(), model).token_ids.max() < 68


def test_loaded_weights_do_not_change_when_their_file_is_written_over(tmp_path):
    setup = prepare(tiny_corpus(), Model(encoder=tiny_encoder(tmp_path)))
    before = [weight.sum().item() for weight in setup.pretrained.parameters()]
    file = tmp_path / "model.safetensors"
    with file.open("r+b") as stream:
        stream.write(bytes(file.stat().st_size))
    assert [weight.sum().item() for weight in setup.pretrained.parameters()] == before
