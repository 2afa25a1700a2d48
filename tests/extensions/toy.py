"""An architecture and a metric, as someone outside the package would add them."""

import torch
from torch import nn

from rashomon.models.architectures import Architecture, Head, register_architecture
from rashomon.tasks import Metric, register_metric, weighted_mean, weighted_terms


class GatedHead(Head):
    """Each annotator turns the text's features up or down."""

    def __init__(self, hidden, config):
        super().__init__(hidden, config)
        self.features = nn.Linear(hidden, 64).requires_grad_(False)  # Random, and never trained.
        self.gates = nn.Embedding(len(config.annotators), 64)
        self.output = nn.Linear(64, self.link.scores)

    def forward(self, vectors, annotators):
        return self.link(self.output(self.features(vectors) * torch.sigmoid(self.gates(annotators))))


def mistakes(task, answers):
    return weighted_terms(answers.decisions.argmax(axis=1) != answers.targets.argmax(axis=1))


register_architecture(Architecture("gated", GatedHead, head_learning_rate=2e-2))
register_metric(Metric("mistakes", ("multi_class",), mistakes, weighted_mean, higher_is_better=False))
