"""Numbers that move predictions directly, such as an annotator's strictness or a scale's cut points.

A weight matrix changes a logit through hundreds of small changes, and an offset has to do it alone. So
offsets train at a far higher rate, `train.offset_learning_rate`, and without weight decay.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Offsets(nn.Module):
    """A tensor of offsets, which start at zero."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))


class AnnotatorOffsets(Offsets):
    """A row of offsets for each annotator, under a normal prior that keeps rare annotators near the crowd.

    Args:
        ratings: How many ratings each annotator's row is fitted to.
        width: The length of a row.
        prior: What the square of an offset costs, in units of one rating's loss. It is one number for the
            whole row, or (width,).
    """

    prior: Tensor
    ratings: Tensor

    def __init__(self, ratings: Sequence[int], width: int, prior: float | Tensor) -> None:
        super().__init__(len(ratings), width)
        self.register_buffer("prior", torch.as_tensor(prior), persistent=False)
        self.register_buffer("ratings", torch.tensor(ratings), persistent=False)

    def forward(self, annotators: Tensor) -> Tensor:
        """(..., width) in fp32, from annotators' numbers (...)."""
        return nn.functional.embedding(annotators, self.weight).float()

    def penalty(self, annotators: Tensor) -> Tensor:
        """(n,): each rating's share of its annotator's prior, so that an epoch counts every prior once."""
        return (self.prior * self(annotators).square()).sum(dim=-1) / self.ratings[annotators]

    def add_people(self, ratings: Sequence[int]) -> None:
        """Append a row of zeros for each new annotator, who has that many ratings."""
        zeros = self.weight.new_zeros(len(ratings), self.weight.shape[1])
        self.weight = nn.Parameter(torch.cat([self.weight.detach(), zeros]))
        self.ratings = torch.cat([self.ratings, self.ratings.new_tensor(ratings)])
