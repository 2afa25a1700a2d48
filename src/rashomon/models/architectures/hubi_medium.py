"""`hubi_medium`: as in collaborative filtering, the text's features times the annotator's.

From Kocoń et al. (2021), with the sizes of their code.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.nn.functional import softplus

from rashomon.models.architectures.architecture import Architecture, Head

if TYPE_CHECKING:
    from rashomon.models.config import ClassifierConfig

EMBEDDING_WIDTH = 50
FEATURES = 100
DROPOUT = 0.25


class HubiMediumHead(Head):
    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__(hidden, config)
        self.embedding = nn.Embedding(len(config.annotators), EMBEDDING_WIDTH)
        nn.init.uniform_(self.embedding.weight, -0.01, 0.01)
        self.dropout = nn.Dropout(DROPOUT)
        self.text = nn.Linear(hidden, FEATURES)
        self.annotator = nn.Linear(EMBEDDING_WIDTH, FEATURES)
        self.output = nn.Linear(FEATURES, self.link.scores)

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        annotator_features = softplus(self.annotator(self.dropout(self.embedding(annotators))))
        text_features = softplus(self.text(vectors))
        return self.link(self.output(text_features * annotator_features))


ARCHITECTURE = Architecture("hubi_medium", HubiMediumHead, head_learning_rate=8e-3)
