"""What a classifier is, apart from its weights: the architecture and how it knows each annotator."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from transformers import PreTrainedTokenizerBase

from rashomon.spec.recipe import Architecture
from rashomon.spec.records import Split

IDENTIFIER_TOKENS = 10
PANEL_SIZE = 8


@dataclass(frozen=True)
class ClassifierConfig:
    architecture: Architecture
    outputs: int
    max_length: int
    annotators: list[str]
    """Those seen in training; none for the baseline."""
    prefixes: list[list[int]]
    """For each annotator, the token ids that follow the start token."""
    panel: list[int]
    """The annotators whose mean logits stand in for one unseen in training."""

    @property
    def new_tokens(self) -> int:
        return len(self.annotators) if self.architecture == "user_id" else 0

    def annotator_indices(self, names: pd.Series) -> np.ndarray:
        """-1 for an unseen annotator. To the baseline, everyone is annotator 0."""
        if not self.annotators:
            return np.zeros(len(names), dtype=np.int64)
        return pd.Index(self.annotators).get_indexer(names)


def make_config(
    architecture: Architecture,
    train: Split,
    tokenizer: PreTrainedTokenizerBase,
    vocabulary_size: int,
    max_length: int,
) -> ClassifierConfig:
    assert train.targets is not None
    outputs = train.targets.shape[1]
    if architecture == "baseline":
        return ClassifierConfig(architecture, outputs, max_length, [], [], [])
    # The panel spans the annotators evenly, from those who give the lowest labels to the highest.
    leaning = pd.Series(train.targets @ np.arange(outputs)).groupby(train.rows["annotator"]).mean()
    count, size = len(leaning), min(PANEL_SIZE, len(leaning))
    panel = np.argsort(leaning.to_numpy(), kind="stable")[(2 * np.arange(size) + 1) * count // (2 * size)]
    prefixes: list[list[int]] = [[] for _ in range(count)]
    if architecture == "user_id":
        prefixes = [[vocabulary_size + index] for index in range(count)]
    elif architecture == "user_identifier":
        prefixes = _identifiers(tokenizer, count)
    return ClassifierConfig(
        architecture, outputs, max_length, leaning.index.tolist(), prefixes, panel.tolist()
    )


def _identifiers(tokenizer: PreTrainedTokenizerBase, count: int) -> list[list[int]]:
    """Distinct strings of ordinary ids. They are part of the data, so training seeds do not change them."""
    special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
    vocabulary = tokenizer.get_vocab().items()
    ordinary = np.sort([id_ for token, id_ in vocabulary if id_ not in special and "[unused" not in token])
    rng = np.random.default_rng(0)
    drawn: dict[tuple[int, ...], None] = {}
    while len(drawn) < count:
        drawn[tuple(rng.choice(ordinary, IDENTIFIER_TOKENS).tolist())] = None
    return [list(identifier) for identifier in drawn]
