"""What an architecture is: a head on the text's vector, and perhaps tokens that name the annotator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from rashomon.models.architectures.links import make_link
from rashomon.models.architectures.offsets import AnnotatorOffsets

if TYPE_CHECKING:
    from rashomon.models.config import ClassifierConfig

AnnotatorTokens = Callable[[PreTrainedTokenizerBase, int, int], list[list[int]]]


class Head(nn.Module):
    """From a text's vector and an annotator to logits.

    A head computes `self.link.scores` numbers and passes them through `self.link`, which makes it work for
    every kind of label. It runs inside a CUDA graph, so it must not branch on a tensor's values.
    """

    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__()
        self.link = make_link(config.task, config.outputs)
        self.people: AnnotatorOffsets | None = None
        """A head that keeps all it knows of annotators here can be fitted to new ones."""

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        """(..., outputs), from vectors (..., hidden) and annotators' numbers (...).

        The leading axes broadcast: (texts, 1) against (1, people) asks everyone about every text.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Architecture:
    """All that differs between models. `register_architecture` shows how to add one."""

    name: str
    head: type[Head]
    uses_annotators: bool = True
    annotator_tokens: AnnotatorTokens | None = None
    """From the tokenizer, the encoder's number of word embeddings and the number of annotators, to equally
    many token ids for each annotator. They follow the start token. An id past the last embedding gets a new
    one. With such tokens a text is encoded again for each of its ratings."""
    head_learning_rate: float | None = None
    """The default of `train.head_learning_rate`, if the head should learn faster than the encoder."""
