"""Attention in padded blocks, against each text's own attention and against numerical gradients."""

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from rashomon.models.encoders.blocks import arrange_in_blocks, attention_in_blocks

LENGTHS = [4, 1, 9, 5, 7]  # Three blocks, two of which have padding.
HEADS = 2
BLOCKS = arrange_in_blocks(np.array(LENGTHS), HEADS, torch.device("cpu"))


def random_row(dtype):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(3, sum(LENGTHS), HEADS, 3, generator=generator, dtype=dtype).requires_grad_().unbind()


@pytest.mark.parametrize("needs_gradient", [True, False])
@pytest.mark.parametrize("reach", [None, 1])
def test_each_text_attends_as_it_would_alone(reach, needs_gradient):
    row = random_row(torch.float32)
    expected = []
    for text in zip(*(x.split(LENGTHS) for x in row), strict=True):
        sees = torch.ones(len(text[0]), len(text[0]), dtype=torch.bool)
        mask = sees if reach is None else sees.tril(reach).triu(-reach)
        attended = scaled_dot_product_attention(*(x.transpose(0, 1) for x in text), mask, scale=0.4)
        expected.append(attended.transpose(0, 1))
    with torch.set_grad_enabled(needs_gradient):
        found = attention_in_blocks(*row, BLOCKS, 0.4, 0.0, reach)
    torch.testing.assert_close(found, torch.cat(expected))


@pytest.mark.parametrize("dropout", [0.0, 0.3])
@pytest.mark.parametrize("reach", [None, 1])
def test_the_written_out_gradient_is_the_numerical_one(reach, dropout):
    def attend(*row):
        torch.manual_seed(0)  # Each call drops the same weights.
        with torch.enable_grad():
            return attention_in_blocks(*row, BLOCKS, 0.4, dropout, reach)

    assert torch.autograd.gradcheck(attend, random_row(torch.float64))


def test_dropout_drops_its_share_of_the_weights_and_keeps_their_mean():
    torch.manual_seed(0)
    ones = torch.ones(20_000, HEADS, 1)
    single_tokens = arrange_in_blocks(np.ones(len(ones), dtype=int), HEADS, torch.device("cpu"))
    attended = attention_in_blocks(ones, ones, ones, single_tokens, 1.0, 0.25, None)
    assert (attended == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert attended.mean().item() == pytest.approx(1, abs=0.015)
