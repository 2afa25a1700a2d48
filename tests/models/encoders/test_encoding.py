"""Our text vectors against transformers' own, computed for one text at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import tiny_encoder
from transformers import AutoModel

from rashomon.models import encoders
from rashomon.models.encoders import FAMILIES, Family, register_family
from rashomon.models.encoders.encoding import encode
from rashomon.models.encoders.loading import load_encoder
from rashomon.models.encoders.packing import encode_packed, is_packed
from rashomon.models.tokens import Inputs, Sequences
from rashomon.spec.errors import UserError

MODEL_TYPES = [model_type for family in FAMILIES for model_type in family.model_types]
# Some are shorter than a local window, some far longer, and some share a padded block.
LENGTHS = [40, 3, 29, 5, 6, 17, 1, 31]
# Random weights of the usual size barely attend, so a wrong mask would not show.
SHARP = {"initializer_range": 0.3}
CPU = torch.device("cpu")


def random_inputs(lengths):
    """Each text has two parts. The second has token type 1, and it alone is pooled."""
    lengths = torch.tensor(lengths)
    ids = torch.randint(4, 60, (int(lengths.sum()),), generator=torch.Generator().manual_seed(0))
    in_second_part = torch.cat([torch.arange(length) >= length // 2 for length in lengths])
    sequences = Sequences(
        ids=ids.int(),
        starts=lengths.cumsum(0) - lengths,
        lengths=lengths,
        focus=lengths - lengths // 2,
        pooled=in_second_part,
        types=in_second_part.to(torch.int8),
    )
    every = np.arange(len(lengths))
    return Inputs(
        sequences, row=every, sequence=every, annotator=np.zeros_like(every), text=every, truncated=0
    )


def one_at_a_time(reference, inputs, with_types=False):
    vectors = []
    for ids in inputs.sequences.ids.long().split(inputs.lengths.tolist()):
        half = len(ids) // 2
        types = {"token_type_ids": (torch.arange(len(ids)) >= half).long()[None]} if with_types else {}
        vectors.append(reference(input_ids=ids[None], **types).last_hidden_state[0, half:].mean(dim=0))
    return torch.stack(vectors)


def reference_encoder(folder):
    return AutoModel.from_pretrained(folder, attn_implementation="eager")


@pytest.mark.parametrize("model_type", MODEL_TYPES)
@torch.no_grad()
def test_a_batch_has_the_vectors_that_its_texts_have_alone(tmp_path, model_type):
    folder = tiny_encoder(tmp_path, model_type, **SHARP)
    inputs = random_inputs(LENGTHS)
    has_two_types = model_type in (
        *("bert", "electra", "albert", "squeezebert"),
        *("roberta", "xlm-roberta", "camembert"),  # In their default configs; the pretrained ones have one.
    )
    expected = one_at_a_time(reference_encoder(folder), inputs, has_two_types)
    chosen = np.array([5, 0, 1, 7, 2, 6, 3, 4, 0])
    found = encode(load_encoder(folder), inputs, chosen, CPU)
    torch.testing.assert_close(found, expected[chosen], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_an_encoder_with_one_token_type_is_given_none(tmp_path):
    folder = tiny_encoder(tmp_path, "roberta", type_vocab_size=1)
    inputs = random_inputs(LENGTHS)
    found = encode(load_encoder(folder), inputs, inputs.sequence, CPU)
    torch.testing.assert_close(found, one_at_a_time(reference_encoder(folder), inputs))


def sharp_modernbert(folder, **settings):
    """Its own initialisation keeps what attention adds small, so that is scaled up."""
    encoder = AutoModel.from_pretrained(tiny_encoder(folder, "modernbert", **settings))
    for layer in encoder.layers:
        layer.attn.Wqkv.weight.data *= 12
        layer.attn.Wo.weight.data *= 10
    encoder.save_pretrained(folder)
    return str(folder)


def relative_error(found, expected):
    return float((found.detach().float().cpu() - expected.detach()).norm() / expected.detach().norm())


def check_local_attention(folder, encoder, vectors, inputs, tolerance):
    """Vectors and gradients match the true window, which differs by far more from the next wider one."""
    direction = torch.randn(vectors.shape, generator=torch.Generator().manual_seed(0))

    def gradient(model, outputs):
        total = (outputs * direction.to(outputs.device)).sum()
        return torch.autograd.grad(total, model.layers[1].attn.Wqkv.weight)[0]  # Layer 1 is local.

    reference = reference_encoder(folder)
    expected = one_at_a_time(reference, inputs)
    expected_gradient = gradient(reference, expected)
    assert relative_error(vectors, expected) < tolerance
    assert relative_error(gradient(encoder, vectors), expected_gradient) < tolerance

    wider = AutoModel.from_pretrained(folder, attn_implementation="eager", local_attention=10)
    assert relative_error(gradient(wider, one_at_a_time(wider, inputs)), expected_gradient) > 2 * tolerance


@pytest.mark.parametrize("dropout", [0.0, 1e-9], ids=["torch's attention", "ours with dropout"])
def test_packed_modernbert_keeps_to_its_local_window(tmp_path, dropout):
    folder = sharp_modernbert(tmp_path, attention_dropout=dropout)
    encoder = load_encoder(folder).train()
    inputs = random_inputs(LENGTHS)
    assert is_packed(encoder)
    check_local_attention(folder, encoder, encode(encoder, inputs, inputs.sequence, CPU), inputs, 1e-4)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_flash_attention_keeps_to_modernberts_local_window(tmp_path):
    folder = sharp_modernbert(tmp_path)
    encoder = load_encoder(folder).to("cuda", torch.bfloat16)
    inputs = random_inputs(LENGTHS)
    chosen = torch.arange(len(LENGTHS), device="cuda")
    # As a graph calls it: with filler, and without the lengths on the host.
    vectors = encode_packed(encoder, inputs.on(encoder.device), chosen, total=192, longest=64)
    check_local_attention(folder, encoder, vectors, inputs, 4e-2)


@pytest.mark.parametrize("model_type", ["gpt2", "bert"])
@torch.no_grad()
def test_a_text_without_tokens_has_a_zero_vector_and_changes_no_other(tmp_path, model_type):
    folder = tiny_encoder(tmp_path, model_type)
    encoder = load_encoder(folder)
    inputs = random_inputs([0, 4, 7, 0])
    found = encode(encoder, inputs, inputs.sequence, CPU)
    expected = one_at_a_time(reference_encoder(folder), random_inputs([4, 7]), model_type == "bert")
    torch.testing.assert_close(found[1:3], expected)
    assert found[[0, 3]].tolist() == encode(encoder, inputs, np.array([0, 3]), CPU).tolist() == [[0] * 32] * 2


@torch.no_grad()
def test_a_family_from_outside_is_packed_even_where_it_is_not_registered(tmp_path, monkeypatch):
    folder = tiny_encoder(tmp_path, "data2vec-text", **SHARP)
    assert not is_packed(load_encoder(folder))
    with monkeypatch.context() as patch:
        patch.setattr(encoders, "FAMILIES", list(FAMILIES))
        register_family(Family(("data2vec-text",), packs=True, positions_follow_padding_id=True))
        encoder = load_encoder(folder)
    inputs = random_inputs(LENGTHS)
    expected = one_at_a_time(reference_encoder(folder), inputs, with_types=True)
    assert is_packed(encoder)
    torch.testing.assert_close(encode(encoder, inputs, inputs.sequence, CPU), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "model_type",
    ["data2vec-text", "roformer", "mistral"],
    ids=["other positions", "its own attention", "a decoder"],
)
def test_a_family_from_outside_that_is_wrong_about_packing_is_refused(tmp_path, monkeypatch, model_type):
    monkeypatch.setattr(encoders, "FAMILIES", [Family((model_type,), packs=True)])
    with pytest.raises(UserError, match="gives other vectors when its texts are packed"):
        load_encoder(tiny_encoder(tmp_path, model_type, num_key_value_heads=2))


def test_a_model_type_belongs_to_one_family():
    with pytest.raises(ValueError, match="'bert' already belongs"):
        register_family(replace(FAMILIES[0], packs=False))


def test_a_bert_that_is_configured_as_a_decoder_is_not_packed(tmp_path):
    assert not is_packed(load_encoder(tiny_encoder(tmp_path, "bert", is_decoder=True)))
