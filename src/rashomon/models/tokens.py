"""Rows of text as token ids. Each distinct input is tokenised, stored and encoded once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd
import torch
from transformers import PreTrainedTokenizerBase

from rashomon.models.config import ClassifierConfig

TEXTS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """Token sequences end to end."""

    ids: torch.Tensor
    starts: torch.Tensor
    lengths: torch.Tensor
    focus: torch.Tensor
    """How many of each sequence's tokens are pooled."""
    pooled: torch.Tensor
    """For each of `ids`, whether it is pooled. The others are attended to, but not classified."""
    types: torch.Tensor | None = None
    """For each of `ids`, its token type. None if all are 0."""

    def to(self, device: torch.device) -> "Sequences":
        return Sequences(*(None if tensor is None else tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Inputs:
    """A row is one example, or one for each panel member if its annotator is unseen. In row order."""

    sequences: Sequences
    row: np.ndarray
    sequence: np.ndarray
    annotator: np.ndarray
    truncated: int
    """Rows that lost tokens to the length limit."""
    vectors: torch.Tensor | None = None
    """Each sequence's text vector, where the encoder is frozen."""
    _moved: dict[torch.device, Sequences] = field(default_factory=dict, init=False, repr=False)

    @property
    def lengths(self) -> np.ndarray:
        return self.sequences.lengths.numpy()

    def on(self, device: torch.device) -> Sequences:
        if device not in self._moved:
            self._moved[device] = self.sequences.to(device)
        return self._moved[device]


def tokenise(tokenizer: PreTrainedTokenizerBase, config: ClassifierConfig, rows: pd.DataFrame) -> Inputs:
    known = config.annotator_indices(rows["annotator"])
    row = np.repeat(np.arange(len(rows)), np.where(known < 0, len(config.panel), 1))
    annotator = known[row]
    annotator[annotator < 0] = np.tile(config.panel, (known < 0).sum())

    prefixes = config.prefixes if any(config.prefixes) else [[]]
    passage = rows.groupby(["text", "context"], sort=False).ngroup().to_numpy()
    distinct = rows.iloc[np.unique(passage, return_index=True)[1]]
    opening, closing = _special_tokens(tokenizer)
    room = config.max_length - len(prefixes[0]) - len(opening)
    bodies, focus, cut = zip(*_bodies(tokenizer, distinct, closing, room), strict=True)

    keys, sequence = np.unique(passage[row] * len(prefixes) + annotator % len(prefixes), return_inverse=True)
    body, prefix = np.divmod(keys, len(prefixes))
    heads = np.array([opening + tokens for tokens in prefixes], dtype=np.int32)
    ids = np.concatenate(list(chain(*((heads[p], bodies[b]) for b, p in zip(body, prefix, strict=True)))))
    lengths = np.array([len(tokens) for tokens in bodies])[body] + heads.shape[1]
    arrays = ids, lengths.cumsum() - lengths, lengths, np.array(focus)[body] + heads.shape[1]
    position = np.arange(len(ids)) - np.repeat(arrays[1], lengths)
    pooled = position < np.repeat(arrays[3], lengths)
    truncated = int(np.array(cut)[passage].sum())
    return Inputs(Sequences(*map(torch.from_numpy, (*arrays, pooled))), row, sequence, annotator, truncated)


def token_ids_of_row(inputs: Inputs, row: int) -> list[list[int]]:
    """What the encoder reads for a row: one sequence, or one for each panel member."""
    first, end = inputs.row.searchsorted([row, row + 1])
    ids, starts = inputs.sequences.ids, inputs.sequences.starts
    return [ids[starts[index] :][: inputs.lengths[index]].tolist() for index in inputs.sequence[first:end]]


def unknown_share(tokenizer: PreTrainedTokenizerBase, texts: pd.Series) -> float:
    """The share of these texts' tokens that the tokenizer does not know, from a sample if they are many."""
    distinct = texts.drop_duplicates()
    sample = distinct.sample(min(len(distinct), TEXTS_AT_ONCE), random_state=0)
    tokenised = tokenizer(sample.tolist(), add_special_tokens=False, return_attention_mask=False).input_ids
    unknown = sum(ids.count(tokenizer.unk_token_id) for ids in tokenised)
    return unknown / max(1, sum(map(len, tokenised)))


def _special_tokens(tokenizer: PreTrainedTokenizerBase) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before and after a text."""
    probe = tokenizer("a", return_special_tokens_mask=True)
    ordinary = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
    return probe["input_ids"][: ordinary[0]], probe["input_ids"][ordinary[-1] + 1 :]


def _bodies(
    tokenizer: PreTrainedTokenizerBase, rows: pd.DataFrame, closing: list[int], room: int
) -> Iterator[tuple[np.ndarray, int, bool]]:
    """`text [SEP] context [SEP]`, the length of the text's part, and whether the text was cut.

    Context comes last and nearest first, so the length limit takes the farthest sentence first.
    """
    for start in range(0, len(rows), TEXTS_AT_ONCE):
        chunk = rows.iloc[start : start + TEXTS_AT_ONCE]
        texts, contexts = (
            tokenizer(chunk[column].tolist(), add_special_tokens=False, return_attention_mask=False).input_ids
            for column in ("text", "context")
        )
        for text, context in zip(texts, contexts, strict=True):
            body = text[: room - len(closing)] + closing
            extra = context[: max(0, room - len(body) - len(closing))]
            tokens = np.array(body + extra + closing if extra else body, dtype=np.int32)
            yield tokens, len(body), len(text) + len(closing) > room
