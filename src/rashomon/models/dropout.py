"""Dropout for the CPU, where torch's own spends a whole random number on each element."""

import torch
from torch import Tensor, nn


def dropout(x: Tensor, p: float) -> Tensor:
    """Takes four 16-bit draws from each random number, so `p` holds to within 1e-5."""
    words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    keep = words.view(torch.int16)[: x.numel()].view(x.shape).ge_(round(p * 2**16) - 2**15)
    return x * keep.float().mul_(1 / (1 - p))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input
