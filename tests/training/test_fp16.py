"""The fp16 step against the fp32 one, which test_steps.py holds to the textbook's."""

from collections import deque

import numpy as np
import pytest
import torch
from tiny import CUES, tiny_corpus, tiny_encoder, tiny_recipe

from rashomon.tasks import Loss, make_task
from rashomon.training.setup import prepare
from rashomon.training.steps import engine, loss_scale
from rashomon.training.steps.plain_step import PlainStep
from rashomon.training.steps.step import Plan

CROSS_ENTROPY = make_task("multi_class", CUES).loss("cross_entropy")
NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


def gradient(setup, precision, loss_size=1.0, device="cpu"):
    loss = Loss("resized", CROSS_ENTROPY.kinds, lambda *given: loss_size * CROSS_ENTROPY.compute(*given))
    step = PlainStep(setup, loss, torch.device(device), precision)
    step.reset(7)
    step.model.eval().train = lambda: None  # No dropout, whose masks differ between precisions.
    deque(step.run(Plan.idle(np.arange(16)[None])), 0)
    return step.gradient.cpu().double()


def error_of_fp16(setup, **options):
    found, expected = (gradient(setup, precision, **options) for precision in ("fp16", "fp32"))
    return float((found - expected).norm() / expected.norm())


@pytest.fixture(scope="module")
def setup(encoder):
    return prepare(tiny_corpus(), tiny_recipe(encoder).model)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
@pytest.mark.parametrize("family", ["roberta", "modernbert", "deberta-v2"])
def test_the_gradient_agrees_within_fp16_rounding(tmp_path, family, device):
    recipe = tiny_recipe(tiny_encoder(tmp_path, family), model_architecture="user_id")
    assert error_of_fp16(prepare(tiny_corpus(), recipe.model), device=device) < 5e-3


def test_small_gradients_survive_only_because_the_loss_is_scaled(setup, monkeypatch):
    assert error_of_fp16(setup, loss_size=1e-6) < 5e-3
    monkeypatch.setattr(loss_scale, "LARGEST", 1.0)
    assert error_of_fp16(setup, loss_size=1e-6) > 0.1


def test_a_batch_that_overflows_is_computed_again_and_not_skipped(setup):
    assert error_of_fp16(setup, loss_size=1e3) < 5e-3


def test_a_loss_that_is_no_number_ends_the_step_instead_of_being_tried_for_ever(setup):
    assert not gradient(setup, "fp16", loss_size=float("nan")).isfinite().all()


@pytest.mark.parametrize(
    ("capability", "family", "expected"),
    [
        ((7, 5), "bert", "fp16"),
        ((7, 0), "bert", "fp16"),
        ((6, 1), "bert", "fp32"),
        ((7, 5), "deberta", "fp32"),
    ],
)
def test_a_t4_or_v100_trains_in_fp16_unless_the_encoder_overflows(
    tmp_path, monkeypatch, capability, family, expected
):
    encoder = prepare(tiny_corpus(), tiny_recipe(tiny_encoder(tmp_path, family)).model).pretrained.encoder
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert engine._fastest_precision(torch.device("cuda"), encoder) == expected
