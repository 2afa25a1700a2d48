"""What a classifier is, apart from its weights: its architecture, its labels and its annotators."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from transformers import PreTrainedTokenizerBase

from rashomon.models.architectures import Architecture
from rashomon.spec.errors import UserError
from rashomon.spec.records import Corpus, TaskKind
from rashomon.tasks import multi_label

PANEL_SIZE = 8


@dataclass(frozen=True)
class ClassifierConfig:
    architecture: str
    task: TaskKind
    outputs: int
    max_length: int
    text_parts: int = 1
    """How many columns make up a text."""
    annotators: list[str] = field(default_factory=list)
    """Those of training, then any who were fitted later. Empty if the architecture does not use them."""
    ratings: list[int] = field(default_factory=list)
    """For each annotator of training, their number of training ratings."""
    prefixes: list[list[int]] = field(default_factory=list)
    """For each annotator, the token ids that follow the start token."""
    new_tokens: int = 0
    """How many word embeddings the prefixes add to the pretrained encoder's."""
    panel: list[int] = field(default_factory=list)
    """A few annotators who span the range from the lowest labels to the highest."""
    averages_logits: bool = False
    """A model of format 1 keeps answering an unknown annotator as it was scored: by mean logits."""

    @property
    def is_multi_label(self) -> bool:
        return self.task in multi_label.KINDS

    @property
    def asks_panel(self) -> bool:
        """Whether the panel answers for an unknown annotator, rather than everyone from training.

        Where tokens name the annotator, each person who is asked costs a pass of the encoder.
        """
        return any(self.prefixes) or self.averages_logits

    def annotator_indices(self, names: pd.Series) -> np.ndarray:
        """Each name's number, or -1 if it is unknown. To a model without annotators, everyone is 0."""
        if not self.annotators:
            return np.zeros(len(names), dtype=np.int64)
        return self._annotator_index.get_indexer(names)

    @cached_property
    def _annotator_index(self) -> pd.Index:
        return pd.Index(self.annotators)


def make_config(
    architecture: Architecture,
    corpus: Corpus,
    tokenizer: PreTrainedTokenizerBase,
    embeddings: int,
    max_length: int,
) -> ClassifierConfig:
    """The configuration for a corpus, and an encoder with that many word embeddings."""
    text_parts = max(1, len(corpus.text_columns))
    config = ClassifierConfig(architecture.name, corpus.task, len(corpus.labels), max_length, text_parts)
    if not architecture.uses_annotators:
        return config

    train = corpus.splits["train"]
    assert train.targets is not None
    if (train.rows["annotator"] == "").all():
        raise UserError(
            f"{architecture.name} learns from annotators, and the training rows have none: name their column "
            "in data.annotator, and leave data.majority_vote off."
        )
    label_numbers = pd.Series(train.targets @ np.arange(config.outputs))
    by_annotator = label_numbers.groupby(train.rows["annotator"])
    mean_labels = by_annotator.mean()

    prefixes: list[list[int]] = [[] for _ in mean_labels]
    if architecture.annotator_tokens:
        prefixes = architecture.annotator_tokens(tokenizer, embeddings, len(mean_labels))
    highest_id = max((token for prefix in prefixes for token in prefix), default=0)
    return replace(
        config,
        annotators=mean_labels.index.tolist(),
        ratings=by_annotator.size().tolist(),
        prefixes=prefixes,
        new_tokens=max(0, highest_id + 1 - embeddings),
        panel=_choose_panel(mean_labels.to_numpy()),
    )


def _choose_panel(mean_labels: np.ndarray) -> list[int]:
    """Rank the annotators by their mean label, cut the ranking into equal parts, and take each middle."""
    ranking = np.argsort(mean_labels, kind="stable")
    size = min(PANEL_SIZE, len(ranking))
    middles = (2 * np.arange(size) + 1) * len(ranking) // (2 * size)
    return ranking[middles].tolist()
