"""`personal`: one encoding of the text, and a few numbers for each annotator.

A shared layer scores the text as the crowd would. Each annotator then has

- a shift, for how high they rate;
- a scale, for how strongly they react to the text;
- a bias for each class, or each cut point of a scale, for the answers that they favour;
- a taste, for how much a few further features of the text matter to them.

All start at zero, which is the crowd, and a normal prior holds them near it. Since nothing else depends on
the annotator, a text's ratings share one pass of the encoder, and a new person is fitted without it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from rashomon.models.architectures.architecture import Architecture, Head
from rashomon.models.architectures.offsets import AnnotatorOffsets

if TYPE_CHECKING:
    from rashomon.models.config import ClassifierConfig

DROPOUT = 0.1
TASTES = 4
PRIORS = {"shift": 1.0, "log_scale": 4.0, "bias": 2.0, "taste": 8.0}
"""In nats for each squared unit: a normal prior with a variance of 1 / (2 * prior).

Scales and tastes are held closer, because they multiply the text's scores, which are too sure of the
training texts.
"""


class PersonalHead(Head):
    people: AnnotatorOffsets

    def __init__(self, hidden: int, config: ClassifierConfig) -> None:
        super().__init__(hidden, config)
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(hidden, self.link.scores)
        self.features = nn.Linear(hidden, self.link.scores * TASTES)
        self.widths = [1, 1, self.link.biases, TASTES]
        prior = torch.tensor(list(PRIORS.values())).repeat_interleave(torch.tensor(self.widths))
        if config.is_multi_label:
            prior /= config.outputs  # A row's loss is the mean over its labels, so each nat counts less.
        self.people = AnnotatorOffsets(config.ratings, sum(self.widths), prior)

    def forward(self, vectors: Tensor, annotators: Tensor) -> Tensor:
        vectors = self.dropout(vectors)
        crowd = self.output(vectors).float()  # (..., scores)
        features = self.features(vectors).float().unflatten(-1, (-1, TASTES))  # (..., scores, tastes)

        shift, log_scale, bias, taste = self.people(annotators).split(self.widths, dim=-1)
        # Taste by taste, since a sum over so short a dimension is slow when thousands of people are asked.
        tilt = sum(features[..., each] * taste[..., each, None] for each in range(TASTES))  # (..., scores)
        return self.link(crowd * log_scale.exp() + shift + tilt, bias)


ARCHITECTURE = Architecture("personal", PersonalHead, head_learning_rate=1e-3)
