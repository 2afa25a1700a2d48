import numpy as np
import pytest
import torch
from torch.nn import functional

from rashomon.spec.errors import UserError
from rashomon.tasks import make_task

MULTI_LABEL = make_task("multi_label", ("a", "b"))


def test_the_losses_have_their_worked_values_and_ignore_an_empty_place():
    logits = torch.logit(torch.tensor([[0.8, 0.5], [0.4, 0.5], [0.9, 0.9]]))
    targets = torch.tensor([[1.0, 0], [0, 0], [1, 1]])
    weights = torch.tensor([[1.0], [1], [0]])
    f1 = 1 - (2 * 0.8 / (1.2 + 1) + 0) / 2
    bce = -np.log([0.8, 0.5, 0.6, 0.5]).mean()
    found = [MULTI_LABEL.loss(name).compute(logits, targets, weights) for name in ("f1", "bce", "bce+f1")]
    assert found == pytest.approx([f1, bce, f1 + bce])


def test_binary_cross_entropy_has_torchs_gradient_at_zero_and_at_extremes():
    logits = torch.tensor([[0.0, 200], [-200, 3]], requires_grad=True)
    targets = torch.tensor([[1.0, 0], [1, 1]])
    ours = MULTI_LABEL.loss("bce").compute(logits, targets, torch.ones(2, 1))
    torchs = functional.binary_cross_entropy_with_logits(logits, targets)
    torch.testing.assert_close(ours, torchs)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(torchs, logits))


def test_a_loss_for_other_labels_is_refused_with_those_that_suit():
    with pytest.raises(UserError, match=r"Use bce\+f1 or bce or f1"):
        MULTI_LABEL.loss("cross_entropy")
