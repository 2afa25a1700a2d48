"""Attention for a packed row where there is no FlashAttention: in a few padded blocks of similar texts.

The row is (total, heads, width). Each of its (total * heads) vectors is gathered into a place of a block,
which is (texts, heads, longest, width). The blocks lie end to end in one (places, width) tensor.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rashomon.models.cpu_layers import kept_by_dropout

# A block holds the texts that are at least this share of its longest.
BLOCK_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Blocks:
    heads: int
    from_row: Tensor
    """(places,) The vector of the row that each place holds. Padding repeats its text's first token."""
    to_row: Tensor
    """(total * heads,) The place that holds each vector of the row."""
    padding: Tensor
    """The places that hold padding."""
    is_real: list[Tensor]
    """For each block, (texts, longest): False for padding."""
    _biases: dict[int | None, list[Tensor]] = field(default_factory=dict, init=False)

    def gather(self, row: Tensor) -> Tensor:
        """From (total, heads, width) to (places, width)."""
        return row.flatten(0, 1).index_select(0, self.from_row)

    def scatter(self, places: Tensor) -> Tensor:
        """From (places, width) back to (total, heads, width), without the padding."""
        return places.index_select(0, self.to_row).unflatten(0, (-1, self.heads))

    def split(self, places: Tensor) -> list[Tensor]:
        """Views of (places, width): a (texts, heads, longest, width) for each block."""
        shapes = [(len(is_real), self.heads, is_real.shape[1]) for is_real in self.is_real]
        parts = places.split([texts * heads * longest for texts, heads, longest in shapes])
        return [part.view(*shape, -1) for part, shape in zip(parts, shapes, strict=True)]

    def biases(self, reach: int | None) -> list[Tensor]:
        """For each block, minus infinity where a query does not see a key. Layers of one reach share them."""
        if reach not in self._biases:
            visible = (_visible_keys(is_real, reach) for is_real in self.is_real)
            self._biases[reach] = [torch.where(is_visible, 0.0, -torch.inf) for is_visible in visible]
        return self._biases[reach]


def similar_lengths(lengths: np.ndarray, share: float) -> list[np.ndarray]:
    """Indices of `lengths` in groups, longest first. Each length is at least `share` of its group's longest.

    >>> [group.tolist() for group in similar_lengths(np.array([3, 10, 8, 4]), share=0.7)]
    [[1, 2], [3, 0]]
    """
    remaining = np.argsort(-lengths, kind="stable")
    groups = []
    while len(remaining) > 0:
        longest = lengths[remaining[0]]
        size = np.count_nonzero(lengths[remaining] >= share * longest)
        groups.append(remaining[:size])
        remaining = remaining[size:]
    return groups


def arrange_in_blocks(lengths: np.ndarray, heads: int, device: torch.device) -> Blocks:
    """For a row of texts with these lengths, none of which is 0."""
    starts = lengths.cumsum() - lengths
    head = np.arange(heads)[:, None]
    vectors_of_blocks = []
    is_real_of_blocks = []
    for group in similar_lengths(lengths, BLOCK_SHARE):
        position = np.arange(lengths[group].max())
        is_real = position < lengths[group, None]  # (texts, longest)
        tokens = starts[group, None] + np.where(is_real, position, 0)
        vectors_of_blocks.append((tokens[:, None] * heads + head).ravel())
        is_real_of_blocks.append(is_real)

    from_row = np.concatenate(vectors_of_blocks)
    is_real_place = np.concatenate([is_real.repeat(heads, axis=0).ravel() for is_real in is_real_of_blocks])
    to_row = np.empty(lengths.sum() * heads, dtype=np.int64)
    to_row[from_row[is_real_place]] = np.flatnonzero(is_real_place)
    return Blocks(
        heads=heads,
        from_row=torch.from_numpy(from_row).to(device),
        to_row=torch.from_numpy(to_row).to(device),
        padding=torch.from_numpy(np.flatnonzero(~is_real_place)).to(device),
        is_real=[torch.from_numpy(is_real).to(device) for is_real in is_real_of_blocks],
    )


def is_near(length: int, reach: int, device: torch.device) -> Tensor:
    """(queries, keys): which tokens see each other in a layer with local attention."""
    position = torch.arange(length, device=device)
    return (position[:, None] - position).abs() <= reach


def _visible_keys(is_real: Tensor, reach: int | None) -> Tensor:
    """A mask that broadcasts to (texts, heads, queries, keys)."""
    longest = is_real.shape[1]
    is_real_key = is_real[:, None, None, :]
    if reach is None or reach >= longest - 1:
        return is_real_key
    # Padding may have no real key near it, and a softmax over nothing is NaN. So it sees its whole text.
    is_padding_query = ~is_real[:, None, :, None]
    return is_real_key & (is_near(longest, reach, is_real.device) | is_padding_query)


def attention_in_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    blocks: Blocks,
    scaling: float,
    dropout: float,
    reach: int | None,
) -> Tensor:
    """Takes and gives (total, heads, width)."""
    biases = blocks.biases(reach)
    with torch.autocast(query.device.type, enabled=False):
        if query.is_cpu and torch.is_grad_enabled():
            return _CpuAttention.apply(query, key, value, blocks, biases, scaling, dropout)
        # A CPU attends in fp32, since the blocks' shapes are ever new, and it builds a bf16 kernel for each.
        dtype = torch.float32 if query.is_cpu else value.dtype
        queries, keys, values = (blocks.split(blocks.gather(x).to(dtype)) for x in (query, key, value))
        outputs = [
            nn.functional.scaled_dot_product_attention(q, k, v, bias.to(dtype), dropout, scale=scaling)
            for q, k, v, bias in zip(queries, keys, values, biases, strict=True)
        ]
    return blocks.scatter(torch.cat([output.flatten(0, 2) for output in outputs])).to(query.dtype)


class _CpuAttention(torch.autograd.Function):
    """Attention with its gradient written out, which takes about half the time of leaving that to autograd.

    torch's fused attention has no dropout on a CPU, and its softmax's gradient rounds differently for each
    number of threads.
    """

    @staticmethod
    def forward(
        context: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        blocks: Blocks,
        biases: list[Tensor],
        scaling: float,
        dropout: float,
    ) -> Tensor:
        # Both factors are applied here, to tensors that are smaller than the attention weights.
        queries = _in_full_precision(blocks.gather(query)).mul_(scaling)
        keys = _in_full_precision(blocks.gather(key))
        values = _in_full_precision(blocks.gather(value)).div_(1 - dropout)
        attended = torch.empty_like(values)

        saved = []
        each_block = zip(*map(blocks.split, (queries, keys, values, attended)), biases, strict=True)
        for q, k, v, output, bias in each_block:
            weights = (q @ k.mT).add_(bias).softmax(dim=-1)  # (texts, heads, longest, longest)
            kept = kept_by_dropout(weights, dropout).mul_(weights) if dropout else weights
            torch.matmul(kept, v, out=output)
            saved += [weights, kept]

        context.save_for_backward(queries, keys, values, *saved)
        context.settings = blocks, scaling, dropout
        return blocks.scatter(attended).to(query.dtype)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        blocks, scaling, dropout = context.settings
        queries, keys, values, *saved = context.saved_tensors
        upstream = _in_full_precision(blocks.gather(gradients[0])).index_fill_(0, blocks.padding, 0)
        # d_x is the gradient of x.
        d_queries, d_keys, d_values = (torch.empty_like(x) for x in (queries, keys, values))

        inputs = map(blocks.split, (queries, keys, values, upstream, d_queries, d_keys, d_values))
        each_block = zip(*inputs, saved[::2], saved[1::2], strict=True)
        for q, k, v, d_output, d_q, d_k, d_v, weights, kept in each_block:
            torch.matmul(kept.mT, d_output, out=d_v)
            # Through a softmax y, a gradient g becomes g * y - y * sum(g * y). Dropped weights have no g.
            products = (d_output @ v.mT).mul_(kept)
            d_scores = products.addcmul_(weights, products.sum(dim=-1, keepdim=True), value=-1)
            torch.matmul(d_scores, k, out=d_q)
            torch.matmul(d_scores.mT, q, out=d_k)

        # No real token sees the padding, so its places hold zeros and can be left out.
        d_query = blocks.scatter(d_queries).mul_(scaling)
        d_value = blocks.scatter(d_values).div_(1 - dropout)
        return d_query, blocks.scatter(d_keys), d_value, None, None, None, None


def _in_full_precision(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
