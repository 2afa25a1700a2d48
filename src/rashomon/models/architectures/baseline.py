"""`baseline`: a linear layer on the text's vector. It gives every annotator the same answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor, nn

from rashomon.models.architectures.architecture import Architecture, Head

if TYPE_CHECKING:
    from rashomon.models.config import ClassifierConfig

DROPOUT = 0.1


class LinearHead(Head):
    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__(hidden, config)
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(hidden, self.link.scores)

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        return self.link(self.output(self.dropout(vectors)))


ARCHITECTURE = Architecture("baseline", LinearHead, uses_annotators=False)
