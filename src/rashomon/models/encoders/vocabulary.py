"""Training keeps only the rows of the word embeddings that the data uses.

The others get no gradient, yet they are a third of RoBERTa-base and most of a small BERT, and the
optimizer would read and write them on every step. `narrow` takes them out before training, and `widen`
puts the trained rows back into the whole table before a model is saved.
"""

from typing import cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel


def word_table(encoder: PreTrainedModel) -> nn.Embedding:
    """The encoder's word embeddings, whose weight is (vocabulary, width)."""
    return cast(nn.Embedding, encoder.get_input_embeddings())


def narrow(encoder: PreTrainedModel, used: Tensor, new_tokens: int) -> Tensor:
    """Shrink the word embeddings in place. The encoder still takes the tokenizer's own ids.

    Args:
        encoder: A pretrained encoder with its whole table.
        used: Every token id that the encoder will be given, in any order and with repeats.
        new_tokens: How many tokens to add after the vocabulary's last. They get the last rows.

    Returns:
        (kept,) The token id of each row that remains, in rising order.
    """
    table = word_table(encoder)
    vocabulary_size = len(table.weight)
    padding_id = torch.tensor([encoder.config.pad_token_id or 0])
    new_ids = torch.arange(vocabulary_size, vocabulary_size + new_tokens)
    kept_ids = torch.cat([used.long(), padding_id, new_ids]).unique()
    _set_weight(table, _with_new_rows(table, new_tokens)[kept_ids])

    # Ids become rows only at the table, since models also read ids elsewhere, as RoBERTa does for positions.
    row_of_id = torch.zeros(vocabulary_size + new_tokens, dtype=torch.long)
    row_of_id[kept_ids] = torch.arange(len(kept_ids))
    table.register_buffer("row_of_id", row_of_id, persistent=False)
    table.register_forward_pre_hook(_ids_to_rows)
    if table.padding_idx is not None:
        table.padding_idx = int(row_of_id[table.padding_idx])
    return kept_ids


def widen(encoder: PreTrainedModel, ids: Tensor, trained: Tensor, new_tokens: int) -> None:
    """Put trained rows into the word embeddings, in place.

    Args:
        encoder: A pretrained encoder with its whole table.
        ids: (kept,) What `narrow` returned.
        trained: (kept, width) The narrow table after training.
        new_tokens: What `narrow` was given.
    """
    table = word_table(encoder)
    weight = _with_new_rows(table, new_tokens)
    weight[ids] = trained
    _set_weight(table, weight)
    encoder.config.vocab_size = len(weight)


def _with_new_rows(table: nn.Embedding, new_tokens: int) -> Tensor:
    """A copy of the table's weight, in which each new token starts as the mean word."""
    weight = table.weight.detach()
    new_rows = weight.mean(dim=0).expand(new_tokens, -1)
    return torch.cat([weight, new_rows])


def _set_weight(table: nn.Embedding, weight: Tensor) -> None:
    table.weight = nn.Parameter(weight)
    table.num_embeddings = len(weight)


def _ids_to_rows(table: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    (ids,) = arguments
    return (table.get_buffer("row_of_id")[ids],)
