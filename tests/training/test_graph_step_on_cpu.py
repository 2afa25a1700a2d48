"""As much of the graph step as a CPU can run. Streams, capture and the Triton kernel are stood in for."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from tiny import CUES, tiny_corpus, tiny_recipe

import rashomon.training.steps
from rashomon.models.encoders.packing import Pack
from rashomon.tasks import make_task
from rashomon.training.setup import prepare
from rashomon.training.steps.self_check import check_against_fp32

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real thing is tested instead")


def first_adamw_update(state, working, gradient, settings, _):
    state[0] -= settings[0] * gradient.float() / (gradient.float().abs() + 1e-8)
    working.copy_(state[0])


@pytest.fixture
def step(encoder, monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda _: None)
    for name in ("Stream", "current_stream", "graph_pool_handle", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, lambda **_: stream)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(
        rashomon.training.steps, "fused_adamw", SimpleNamespace(update=first_adamw_update), False
    )
    monkeypatch.setattr(
        "rashomon.models.encoders.packing.Pack", lambda ends, n, _: Pack(ends, n, np.diff(ends))
    )
    from rashomon.training.steps.graph_step import GraphStep

    def capture(self, total):
        self.graphs[total] = SimpleNamespace(replay=lambda: (self._backward(total), self._update()))

    monkeypatch.setattr(GraphStep, "_capture", capture)
    model = tiny_recipe(encoder, model_architecture="user_id").model
    loss = make_task("multi_class", CUES).loss("cross_entropy")
    yield GraphStep(prepare(tiny_corpus(), model), loss, torch.device("cpu"), 16)
    del sys.modules["rashomon.training.steps.graph_step"]


def test_a_sound_step_passes_the_self_check_and_gets_its_dropout_back(step):
    check_against_fp32(step)
    assert (step.dropout, step.graphs) == (True, {})


def test_the_self_check_finds_texts_that_attend_to_their_neighbours(step, monkeypatch):
    def leaky(ends, longest, lengths):
        return Pack(ends, longest, np.array([int(ends[-1])]) if lengths is None else lengths)

    monkeypatch.setattr("rashomon.models.encoders.packing.Pack", leaky)
    for name, parameter in step.setup.pretrained.named_parameters():
        if "attention" in name and parameter.ndim > 1:
            parameter.data *= 8  # Random weights barely attend, where trained ones do.
    with pytest.raises(ArithmeticError, match="the gradient is"):
        check_against_fp32(step)


def test_the_self_check_finds_an_update_that_does_nothing(step, monkeypatch):
    monkeypatch.setattr(step, "_update", lambda: None)
    with pytest.raises(ArithmeticError, match="the update is"):
        check_against_fp32(step)
