"""The four architectures: an encoder, mean pooling and a head. Two of them differ only in their tokens."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders.encoding import encode
from rashomon.models.tokens import Inputs


class LinearHead(nn.Module):
    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__()
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(hidden, config.outputs)

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        return self.output(self.dropout(vectors))


class HubiMedium(nn.Module):
    """Collaborative filtering: the text's features times the annotator's (Kocoń et al., 2021)."""

    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(config.annotators), 50)
        nn.init.uniform_(self.embedding.weight, -0.01, 0.01)
        self.dropout = nn.Dropout(0.25)
        self.text = nn.Linear(hidden, 100)
        self.annotator = nn.Linear(50, 100)
        self.output = nn.Linear(100, config.outputs)

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        person = self.annotator(self.dropout(self.embedding(annotators)))
        return self.output(nn.functional.softplus(self.text(vectors)) * nn.functional.softplus(person))


class Classifier(nn.Module):
    def __init__(self, encoder: PreTrainedModel, config: ClassifierConfig) -> None:
        super().__init__()
        self.config = config
        self.hidden: int = encoder.config.hidden_size
        self.encoder: PreTrainedModel | None = encoder  # None while a frozen encoder's vectors are used.
        self.head = self.new_head()

    def new_head(self) -> nn.Module:
        head = HubiMedium if self.config.architecture == "hubi_medium" else LinearHead
        return head(self.hidden, self.config)

    @property
    def device(self) -> torch.device:
        return next(self.head.parameters()).device

    def forward(self, inputs: Inputs, examples: np.ndarray) -> Tensor:
        """Logits (len(examples), outputs) in fp32."""
        vectors = encode(self.encoder, inputs, inputs.sequence[examples], self.device)
        return self.head(vectors, torch.from_numpy(inputs.annotator[examples]).to(self.device)).float()
