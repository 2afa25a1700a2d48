"""Rows of text as token ids. Each distinct input is tokenised, stored and encoded once.

A sequence has up to four stretches, here in BERT's format:

    [CLS] annotator | earlier part [SEP] | text [SEP] | context [SEP]
    pooled            attended to          pooled       attended to

Only some architectures have tokens for the annotator. Earlier parts come from a text of several columns,
whose last column is the one that is judged. The context is `data.context`: the preceding sentences.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pandas.api.extensions import ExtensionArray
from transformers import PreTrainedTokenizerBase

from rashomon.models.config import ClassifierConfig
from rashomon.spec.cells import split_parts

TEXTS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """Token sequences end to end."""

    ids: torch.Tensor
    """(tokens,)"""
    starts: torch.Tensor
    """(sequences,): where each begins in `ids`."""
    lengths: torch.Tensor
    focus: torch.Tensor
    """(sequences,): how many of each one's tokens are pooled."""
    pooled: torch.Tensor
    """(tokens,): whether each is pooled. The others are attended to, but not classified."""
    types: torch.Tensor | None = None
    """(tokens,): each one's token type. None if all are 0."""
    states: torch.Tensor | None = None
    """(tokens, hidden): what the encoder's frozen layers make of each, if it has any."""

    def to(self, device: torch.device) -> "Sequences":
        moved = {name: tensor.to(device) for name, tensor in vars(self).items() if tensor is not None}
        return Sequences(**moved)


@dataclass(frozen=True, eq=False)
class Inputs:
    """A table's rows as examples, each of which is a sequence and an annotator.

    A row is one example. If its annotator is unknown and the model asks its panel, it is one example for
    each member. Examples are in the order of their rows.
    """

    sequences: Sequences
    row: np.ndarray
    """(examples,)"""
    sequence: np.ndarray
    """(examples,)"""
    annotator: np.ndarray
    """(examples,): -1 asks for the mean over all the annotators of training."""
    text: np.ndarray
    """(rows,): numbers from 0, equal for rows with the same text and context."""
    truncated: int
    """Rows that lost tokens to the length limit."""
    vectors: torch.Tensor | None = None
    """(sequences, hidden), where they were computed beforehand, as for a frozen encoder."""
    _moved: dict[torch.device, Sequences] = field(default_factory=dict, init=False, repr=False)

    @property
    def lengths(self) -> np.ndarray:
        return self.sequences.lengths.numpy()

    def on(self, device: torch.device) -> Sequences:
        if device not in self._moved:
            self._moved[device] = self.sequences.to(device)
        return self._moved[device]

    def sequences_of(self, examples: np.ndarray, shares_texts: bool) -> tuple[np.ndarray, np.ndarray]:
        """The sequences to encode for some examples, and each example's place among them."""
        if shares_texts:
            return np.unique(self.sequence[examples], return_inverse=True)
        return self.sequence[examples], np.arange(len(examples))

    def __getstate__(self) -> dict[str, object]:
        """Leaves out the copies on devices, which a worker that is sent this may not have."""
        return vars(self) | {"_moved": {}}


def tokenise(
    tokenizer: PreTrainedTokenizerBase,
    config: ClassifierConfig,
    rows: pd.DataFrame,
    template: "Template | None" = None,
) -> Inputs:
    """`rows` has the columns `text`, `context` and `annotator`, and at least one row.

    Finding the `template` takes as long as tokenising a text does, so a caller with many requests keeps it.
    """
    example_row, example_annotator = _examples(config, rows["annotator"])
    row_text, texts, contexts = _distinct_texts(rows["text"].array, rows["context"].array)

    template = template or find_template(tokenizer, is_pair=config.text_parts > 1)
    if any(config.prefixes):
        openings = [template.opening + prefix for prefix in config.prefixes]
        example_opening = example_annotator
    else:
        openings = [template.opening]
        example_opening = np.zeros_like(example_annotator)
    room = config.max_length - len(openings[0])
    bodies = list(_bodies(tokenizer, texts, contexts, template, config.text_parts, room))

    # A sequence is an opening and a body. Each pair that occurs is numbered, and built once.
    example_pair = row_text[example_row] * len(openings) + example_opening
    pairs, example_sequence = np.unique(example_pair, return_inverse=True)
    sequence_body, sequence_opening = np.divmod(pairs, len(openings))
    sequence_openings = np.array(openings, dtype=np.int32)[sequence_opening]
    sequences = _join(sequence_openings, bodies, sequence_body, template)

    is_cut = np.array([body.is_cut for body in bodies])
    truncated = int(is_cut[row_text].sum())
    return Inputs(sequences, example_row, example_sequence, example_annotator, row_text, truncated)


def token_ids_of_row(inputs: Inputs, row: int) -> list[list[int]]:
    """What the encoder reads for a row: one sequence, or one for each panel member."""
    first_example, end = inputs.row.searchsorted([row, row + 1])
    read = []
    for sequence in inputs.sequence[first_example:end]:
        start = int(inputs.sequences.starts[sequence])
        read.append(inputs.sequences.ids[start : start + inputs.lengths[sequence]].tolist())
    return read


def unknown_share(tokenizer: PreTrainedTokenizerBase, texts: pd.Series) -> float:
    """The share of these texts' tokens that the tokenizer does not know, from a sample if they are many."""
    distinct = texts.drop_duplicates()
    sample = distinct.sample(min(len(distinct), TEXTS_AT_ONCE), random_state=0)
    tokenised = _plain_ids(tokenizer, [part for text in sample for part in split_parts(text)])
    unknown = sum(ids.count(tokenizer.unk_token_id) for ids in tokenised)
    return unknown / max(1, sum(map(len, tokenised)))


def _distinct_texts(
    texts: ExtensionArray, contexts: ExtensionArray
) -> tuple[np.ndarray, ExtensionArray, ExtensionArray]:
    """Each row's number among the distinct pairs of text and context, and those texts and contexts."""
    if len(texts) == 1:  # As in most requests. The search below takes longer than tokenising one text does.
        return np.zeros(1, dtype=np.intp), texts, contexts
    text_numbers, _ = texts.factorize()
    context_numbers, distinct_contexts = contexts.factorize()
    row_text, _ = pd.factorize(text_numbers * len(distinct_contexts) + context_numbers)
    _, first_rows = np.unique(row_text, return_index=True)
    return row_text, texts[first_rows], contexts[first_rows]


def _examples(config: ClassifierConfig, names: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each example's row and annotator."""
    row_annotator = config.annotator_indices(names)
    if not config.asks_panel:
        return np.arange(len(names)), row_annotator
    is_unknown = row_annotator < 0
    example_row = np.repeat(np.arange(len(names)), np.where(is_unknown, len(config.panel), 1))
    example_annotator = row_annotator[example_row]
    example_annotator[example_annotator < 0] = np.tile(config.panel, is_unknown.sum())
    return example_row, example_annotator


@dataclass(frozen=True)
class Template:
    """The special tokens that a tokenizer puts around and between texts."""

    opening: list[int]
    between: list[int]
    closing: list[int]
    first_type: int = 0
    second_type: int = 0


def find_template(tokenizer: PreTrainedTokenizerBase, is_pair: bool) -> Template:
    """Found by trying it, since tokenizers have no common way to say it."""
    probe = tokenizer("a", "b" if is_pair else None, return_special_tokens_mask=True)
    ids = probe["input_ids"]
    ordinary = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
    opening = ids[: ordinary[0]]
    closing = ids[ordinary[-1] + 1 :]
    if not is_pair:
        return Template(opening, [], closing)
    first_length = len(_plain_ids(tokenizer, ["a"])[0])
    between = ids[ordinary[first_length - 1] + 1 : ordinary[first_length]]
    types = probe.get("token_type_ids", [0] * len(ids))
    return Template(opening, between, closing, types[ordinary[0]], types[ordinary[-1]])


@dataclass(frozen=True, eq=False)
class _Body:
    """All of a sequence that follows its opening."""

    ids: np.ndarray
    stretches: tuple[int, int, int]
    """The lengths of the earlier parts, the text and the context."""
    is_cut: bool
    """Whether the text or an earlier part lost tokens. The context does not count."""


def _bodies(
    tokenizer: PreTrainedTokenizerBase,
    texts: ExtensionArray,
    contexts: ExtensionArray,
    template: Template,
    text_parts: int,
    room: int,
) -> Iterator[_Body]:
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        chunk = slice(start, start + TEXTS_AT_ONCE)
        parts_of_texts = [_parts(text, text_parts) for text in texts[chunk].tolist()]
        chunk_contexts = contexts[chunk].tolist()
        # One call, and each string once: most contexts are empty, and a pair's first part often repeats.
        strings = list(dict.fromkeys(chain(*parts_of_texts, chunk_contexts)))
        ids = dict(zip(strings, _plain_ids(tokenizer, strings), strict=True))
        for parts, context in zip(parts_of_texts, chunk_contexts, strict=True):
            yield _body([ids[part] for part in parts], ids[context], template, room)


def _parts(text: str, count: int) -> list[str]:
    """Exactly `count` parts. A text that lacks some, such as an empty one, lacks the earliest."""
    if count == 1:
        return [text]
    return ([""] * count + split_parts(text))[-count:]


def _body(parts: list[list[int]], context: list[int], template: Template, room: int) -> _Body:
    room_for_parts = room - len(template.between) * (len(parts) - 1) - len(template.closing)
    is_cut = sum(map(len, parts)) > room_for_parts
    if is_cut:
        parts = _cut_longest_first(parts, max(0, room_for_parts))
    earlier = [token for part in parts[:-1] for token in part + template.between]
    text = parts[-1] + template.closing

    # The context comes last and nearest first, so the length limit takes the farthest sentence first.
    room_for_context = room - len(earlier) - len(text) - len(template.closing)
    context = context[: max(0, room_for_context)]
    if context:
        context += template.closing
    ids = np.array(earlier + text + context, dtype=np.int32)
    return _Body(ids, (len(earlier), len(text), len(context)), is_cut)


def _cut_longest_first(parts: list[list[int]], room: int) -> list[list[int]]:
    """Each part may fill an equal share of the room, and passes on what it does not need to longer ones."""
    kept = list(parts)
    shortest_first = sorted(range(len(parts)), key=lambda index: len(parts[index]))
    for done, index in enumerate(shortest_first):
        share = room // (len(parts) - done)
        kept[index] = parts[index][:share]
        room -= len(kept[index])
    return kept


def _join(openings: np.ndarray, bodies: list[_Body], chosen: np.ndarray, template: Template) -> Sequences:
    """Sequence `i` is `openings[i]` and then `bodies[chosen[i]]`. There may be millions, so nothing loops."""
    body_stretches = np.array([body.stretches for body in bodies])[chosen]
    stretches = np.column_stack([np.full(len(chosen), openings.shape[1]), body_stretches])  # (sequences, 4)

    def for_each_token(by_stretch: np.ndarray) -> np.ndarray:
        return np.repeat(np.tile(by_stretch, len(stretches)), stretches.ravel())

    in_opening = for_each_token(np.array([True, False, False, False]))
    body_ids = pa.array([body.ids for body in bodies], pa.large_list(pa.int32()))
    ids = np.empty(len(in_opening), dtype=np.int32)
    ids[in_opening] = openings.ravel()
    ids[~in_opening] = body_ids.take(chosen).flatten().to_numpy()

    is_pooled = np.array([True, False, True, False])
    types = np.repeat([template.first_type, template.second_type], 2).astype(np.int8)
    lengths = stretches.sum(axis=1)
    return Sequences(
        ids=torch.from_numpy(ids),
        starts=torch.from_numpy(lengths.cumsum() - lengths),
        lengths=torch.from_numpy(lengths),
        focus=torch.from_numpy(stretches[:, is_pooled].sum(axis=1)),
        pooled=torch.from_numpy(for_each_token(is_pooled)),
        types=torch.from_numpy(for_each_token(types)) if types.any() else None,
    )


def _plain_ids(tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> list[list[int]]:
    return tokenizer(texts, add_special_tokens=False, return_attention_mask=False).input_ids
