"""The last step of every head: from its scores to a logit for each label."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

from rashomon.models.architectures.offsets import Offsets
from rashomon.spec.records import TaskKind


class PlainLink(nn.Module):
    """A score for each label, which is its logit."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.scores = outputs
        """How many numbers the head gives it."""
        self.biases = outputs
        """How many numbers a bias has."""

    def forward(self, scores: Tensor, bias: Tensor | None = None) -> Tensor:
        return scores if bias is None else scores + bias


class CumulativeLink(nn.Module):
    """For ordinal labels: one latent score, and cut points that divide its range into the scale's steps.

    The chance of a rating of at most step k is sigmoid(cut k - score) (McCullagh, 1980). The cut points are
    held as their centre and the logarithms of the gaps between them, so that no bias can disorder them.
    """

    even_gaps: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.scores = 1
        self.biases = classes - 1
        self.cuts = Offsets(classes - 1)
        even_cuts = torch.logit(torch.arange(1, classes) / classes)  # At score 0, every step is as likely.
        self.register_buffer("even_gaps", even_cuts.diff(), persistent=False)

    def forward(self, scores: Tensor, bias: Tensor | None = None) -> Tensor:
        """Log probabilities (..., classes), from scores (..., 1) and a bias (..., classes - 1)."""
        offsets = self.cuts.weight.float()
        if bias is not None:
            offsets = offsets + bias
        centre = offsets[..., :1]
        gaps = self.even_gaps * offsets[..., 1:].exp()  # (..., classes - 2)
        cuts = pad(gaps, (1, 0)).cumsum(dim=-1)
        cuts = centre + cuts - cuts.mean(dim=-1, keepdim=True)
        above_score = cuts - scores.float()  # (..., classes - 1)

        # A step's probability is sigmoid(upper) - sigmoid(lower), which cancels to 0 far from the score. It
        # equals sigmoid(upper) * sigmoid(-lower) * (1 - exp(-gap)), whose logarithm is always finite. The
        # first step has no lower cut and the last no upper one, hence the padding.
        below_upper_cut = pad(logsigmoid(above_score), (0, 1))
        above_lower_cut = pad(logsigmoid(-above_score), (1, 0))
        width = pad(torch.log(-torch.expm1(-gaps)), (1, 1))
        return below_upper_cut + above_lower_cut + width


def make_link(task: TaskKind, outputs: int) -> PlainLink | CumulativeLink:
    return CumulativeLink(outputs) if task == "ordinal" else PlainLink(outputs)
