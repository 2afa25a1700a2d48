"""What a loss is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rashomon.spec.records import TaskKind

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Loss:
    """A training objective. `rashomon.tasks.register_loss` shows how to add one."""

    name: str
    kinds: tuple[TaskKind, ...]
    """The kinds of label that it suits."""
    compute: Callable[[Tensor, Tensor, Tensor], Tensor]
    """From logits and targets (batch, outputs) and row weights (batch, 1) to one number.

    Where a row may have several labels, each has its own weight: (batch, outputs). A weight of 0 marks an
    empty place in a short batch. The function runs inside a CUDA graph, so it must not branch on a tensor's
    values. Ours use only the tensors' own methods, since a comparison imports this package and must not
    need torch.
    """
