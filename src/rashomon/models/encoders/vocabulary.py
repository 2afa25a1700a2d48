"""Training keeps only the embedding rows that the data uses.

The others get no gradient, yet they are a third of RoBERTa-base and most of a small BERT, and the
optimizer would read and write them on every step.
"""

from typing import cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel


def word_table(encoder: PreTrainedModel) -> nn.Embedding:
    return cast(nn.Embedding, encoder.get_input_embeddings())


def narrow(encoder: PreTrainedModel, used: Tensor, new_tokens: int) -> Tensor:
    """Shrink the word embeddings in place, and give the ids that remain. New tokens get the last rows."""
    table = word_table(encoder)
    size = len(table.weight)
    padding = torch.tensor([encoder.config.pad_token_id or 0])
    ids = torch.cat([used.long(), padding, torch.arange(size, size + new_tokens)]).unique()
    rows = torch.zeros(size + new_tokens, dtype=torch.long).index_put_((ids,), torch.arange(len(ids)))
    _replace(table, _extended(table, new_tokens)[ids])
    if table.padding_idx is not None:
        table.padding_idx = int(rows[table.padding_idx])
    table.register_buffer("rows", rows, persistent=False)
    table.register_forward_pre_hook(_to_rows)
    return ids


def widen(encoder: PreTrainedModel, ids: Tensor, trained: Tensor, new_tokens: int) -> None:
    """Put trained rows back into a whole encoder's word embeddings."""
    table = word_table(encoder)
    _replace(table, _extended(table, new_tokens).index_put_((ids,), trained))
    encoder.config.vocab_size = len(table.weight)


def _extended(table: nn.Embedding, new_tokens: int) -> Tensor:
    weight = table.weight.detach()
    return torch.cat([weight, weight.mean(0).expand(new_tokens, -1)])


def _replace(table: nn.Embedding, weight: Tensor) -> None:
    table.weight, table.num_embeddings = nn.Parameter(weight), len(weight)


def _to_rows(table: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    return (table.get_buffer("rows")[arguments[0]],)
