"""Encoders as they are published, and those that cannot work."""

import json
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file
from tiny import (
    CUES,
    WORDS,
    keep_only_a_sentencepiece_tokenizer,
    keep_only_bin_weights,
    tiny_corpus,
    tiny_encoder,
)
from transformers import AutoModel, AutoTokenizer

from benchmarks.synthetic import write_encoder
from rashomon.models.encoders import loading
from rashomon.models.encoders.loading import load_encoder, load_tokenizer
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


@pytest.mark.parametrize(("family", "limit"), [("bert", 130), ("roberta", 128), ("mpnet", 128)])
def test_positions_that_belong_to_padding_do_not_count_towards_the_limit(tmp_path, family, limit):
    assert load_tokenizer(tiny_encoder(tmp_path, family))[1] == limit


def test_weights_that_exist_only_as_bin_are_loaded(tmp_path):
    tiny_encoder(tmp_path, "deberta")
    saved = {name: weight.clone() for name, weight in load_file(tmp_path / "model.safetensors").items()}
    keep_only_bin_weights(tmp_path)
    torch.testing.assert_close(load_encoder(str(tmp_path)).state_dict(), saved, atol=0, rtol=0)


def test_a_bin_file_that_would_run_code_is_refused_and_runs_none(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    keep_only_bin_weights(tiny_encoder(tmp_path))
    torch.save({"weight": MakesAFile()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="objects other than tensors"):
        load_encoder(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_no_layer_is_open_to_kernels_from_the_hub(tmp_path):
    # transformers looks for kernels again at each change of mode, by when the encoder may be on a GPU.
    assert not load_encoder(tiny_encoder(tmp_path)).train().use_kernels


def add_to_config(folder, **settings):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


@pytest.mark.parametrize("attention", ["kernels-community/flash-attn2", "flash_attention_2"])
def test_an_attention_kernel_that_the_config_names_is_not_fetched(tmp_path, monkeypatch, attention):
    tiny_encoder(tmp_path, "llama")
    add_to_config(tmp_path, attn_implementation=attention)
    fetch = Mock()
    monkeypatch.setattr("transformers.modeling_utils.lazy_import_flash_attention", fetch)
    assert load_encoder(str(tmp_path)).config._attn_implementation == "sdpa"
    fetch.assert_not_called()


def test_a_kernel_for_experts_that_the_config_names_is_ignored(tmp_path):
    tiny_encoder(tmp_path, "mixtral", num_key_value_heads=2)
    usual = load_encoder(str(tmp_path)).config._experts_implementation
    add_to_config(tmp_path, experts_implementation="sonicmoe")
    assert load_encoder(str(tmp_path)).config._experts_implementation == usual


@pytest.fixture
def fetch_kernel(monkeypatch):
    """Stands in for the Hub."""
    fetch = Mock(side_effect=FileNotFoundError)
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", fetch)
    return fetch


@pytest.mark.parametrize("method", ["eetq", "bitsandbytes"])
def test_a_quantised_encoder_is_refused_and_fetches_no_kernel(tmp_path, monkeypatch, fetch_kernel, method):
    tiny_encoder(tmp_path)
    add_to_config(tmp_path, quantization_config={"quant_method": method})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(UserError, match="is quantised"):
        load_encoder(str(tmp_path))
    fetch_kernel.assert_not_called()


@pytest.mark.parametrize("family", ["mra", "rwkv", "yoso"])
def test_an_encoder_that_fetches_its_own_kernel_is_refused_on_a_gpu(
    tmp_path, monkeypatch, fetch_kernel, family
):
    tiny_encoder(tmp_path, family)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(UserError, match="download a kernel"):
        load_encoder(str(tmp_path))
    fetch_kernel.assert_not_called()


def test_a_padding_id_that_has_no_embedding_changes_no_vector(tmp_path):
    def vectors():
        setup = prepare(tiny_corpus(), Model(encoder=str(tmp_path), frozen=True))
        return setup.inputs["test"].vectors

    tiny_encoder(tmp_path, "gpt2")
    expected = vectors()
    add_to_config(tmp_path, pad_token_id=68)  # As after adding a padding token to GPT-2's tokenizer.
    torch.testing.assert_close(vectors(), expected)


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "a Git LFS pointer": lambda whole: b"version https://git-lfs.github.com/spec/v1\nsize 1\n",
    "an error page": lambda whole: b"<html>Not found</html>",
    "a line of text": lambda whole: b"Entry not found",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["pytorch_model.bin", "model.safetensors"])
def test_damaged_weights_get_a_message(tmp_path, name, damage):
    tiny_encoder(tmp_path)
    if name.endswith(".bin"):
        keep_only_bin_weights(tmp_path)
    file = tmp_path / name
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with pytest.raises(UserError, match=r"are damaged|with whole safetensors or \.bin weights"):
        load_encoder(str(tmp_path))


def test_a_tokenizer_that_is_only_a_sentencepiece_file_splits_as_sentencepiece_does(tmp_path):
    keep_only_a_sentencepiece_tokenizer(tiny_encoder(tmp_path, "deberta-v2"))
    import sentencepiece

    own = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "spm.model"))
    tokenizer, _ = load_tokenizer(str(tmp_path))
    assert tokenizer("w12 w7 good").input_ids == own.encode("w12 w7 good", add_bos=True, add_eos=True)


@pytest.mark.parametrize(
    ("installed", "cure"), [(True, "Download it again"), (False, "pip install sentencepiece")]
)
def test_a_sentencepiece_file_that_cannot_be_read_is_not_blamed_on_tiktoken(
    tmp_path, monkeypatch, installed, cure
):
    tiny_encoder(tmp_path, "deberta-v2")
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    (tmp_path / "spm.model").write_bytes(b"damaged")
    monkeypatch.setattr(loading, "is_sentencepiece_available", lambda: installed)
    with pytest.raises(UserError, match=cure):
        load_tokenizer(str(tmp_path))
