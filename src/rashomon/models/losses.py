"""Losses of logits and targets (batch, outputs). `real` (batch, 1) is 0 for an empty place in a batch."""

from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rashomon.spec.recipe import Loss


def cross_entropy(logits: Tensor, targets: Tensor, real: Tensor) -> Tensor:
    return -(real * targets * logits.log_softmax(dim=1)).sum() / real.sum()


def bce(logits: Tensor, targets: Tensor, real: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets, real) / real.mean()


def soft_f1(logits: Tensor, targets: Tensor, real: Tensor) -> Tensor:
    """One minus the mean over labels of the batch's soft F1."""
    predicted, gold = real * logits.sigmoid(), real * targets
    return 1 - (2 * (predicted * gold).sum(0) / (predicted.sum(0) + gold.sum(0) + 1e-8)).mean()


def bce_and_soft_f1(logits: Tensor, targets: Tensor, real: Tensor) -> Tensor:
    return bce(logits, targets, real) + soft_f1(logits, targets, real)


LOSSES: dict[Loss, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "cross_entropy": cross_entropy,
    "bce": bce,
    "f1": soft_f1,
    "bce+f1": bce_and_soft_f1,
}
