"""A classifier: an encoder, whose last layer is averaged into a text's vector, and an architecture's head."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from rashomon.models.architectures import Head, find_architecture
from rashomon.models.config import ClassifierConfig
from rashomon.models.encoders.encoding import encode
from rashomon.models.tokens import Inputs


class Classifier(nn.Module):
    def __init__(self, encoder: PreTrainedModel, config: ClassifierConfig) -> None:
        super().__init__()
        self.config = config
        self.hidden: int = encoder.config.hidden_size
        self.encoder: PreTrainedModel | None = encoder  # None while a frozen encoder's vectors are used.
        self.head = self.new_head()

    def new_head(self) -> Head:
        return find_architecture(self.config.architecture).head(self.hidden, self.config)

    @property
    def device(self) -> torch.device:
        return next(self.head.parameters()).device

    def forward(self, inputs: Inputs, examples: np.ndarray, shares_texts: bool = False) -> Tensor:
        """Logits (examples, outputs). With `shares_texts`, examples of one sequence share its encoding."""
        sequences, places = inputs.sequences_of(examples, shares_texts)
        vectors = encode(self.encoder, inputs, sequences, self.device)
        vectors = vectors.index_select(0, torch.from_numpy(places).to(self.device))
        return self.logits(vectors, torch.from_numpy(inputs.annotator[examples]).to(self.device))

    def logits(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        """(..., outputs) in fp32, from vectors (..., hidden) and annotators' numbers (...)."""
        return self.head(vectors, annotators).float()
