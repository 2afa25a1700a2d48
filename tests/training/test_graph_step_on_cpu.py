"""As much of the graph step as a CPU can run.

Streams and capture are stood in for. The Triton kernel's own source runs, on torch's tensors.
"""

import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from corpora import shared_corpus
from tiny import tiny_corpus, tiny_encoder, tiny_recipe

import rashomon.training.steps
from rashomon.models.encoders.packing import Pack
from rashomon.training.setup import prepare
from rashomon.training.steps.plain_step import PlainStep
from rashomon.training.steps.self_check import check_against_fp32
from rashomon.training.steps.step import Plan

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real thing is tested instead")
CPU = torch.device("cpu")


@dataclass
class Pointer:
    memory: torch.Tensor
    offset: torch.Tensor

    def __add__(self, offset):
        return Pointer(self.memory, self.offset + offset)


class Language:
    """The part of `triton.language` that the kernel uses."""

    constexpr = None
    int64, float32, bfloat16 = torch.int64, torch.float32, torch.bfloat16
    arange, where, sqrt = torch.arange, torch.where, torch.sqrt
    program = 0

    def program_id(self, axis):
        return torch.tensor(self.program)

    def maximum(self, values, least):
        return values.clamp(min=least)

    def load(self, pointer, mask=True):
        return pointer.memory[pointer.offset * mask]

    def store(self, pointer, values, mask):
        pointer.memory[pointer.offset[mask]] = values[mask]


class Kernel:
    def __init__(self, function):
        self.function = function

    def __getitem__(self, grid):
        def launch(*arguments, num_warps):
            given = [Pointer(x.view(-1), torch.tensor(0)) if torch.is_tensor(x) else x for x in arguments]
            for program in range(grid[0]):
                Language.program = program
                self.function(*given)

        return launch


def pack_with_lengths(ends, heads, longest, _, states):
    """A CPU's attention needs the lengths, which a graph leaves on the device."""
    return Pack(ends, heads, longest, np.diff(ends), states)


@pytest.fixture
def graph_step(monkeypatch):
    """Makes a graph step from a setup."""
    stream = SimpleNamespace(wait_stream=lambda _: None)
    for name in ("Stream", "current_stream", "graph_pool_handle", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, lambda **_: stream)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr("rashomon.models.encoders.packing.Pack", pack_with_lengths)
    triton = SimpleNamespace(language=Language(), jit=Kernel, cdiv=lambda top, bottom: -(-top // bottom))
    with monkeypatch.context() as only_for_this_import:
        only_for_this_import.setitem(sys.modules, "triton", triton)
        only_for_this_import.setitem(sys.modules, "triton.language", triton.language)
        step_class = import_module("rashomon.training.steps.graph_step").GraphStep

    def capture(self, total):
        self.graphs[total] = SimpleNamespace(replay=lambda: (self._compute_gradient(total), self._update()))

    monkeypatch.setattr(step_class, "_capture", capture)
    yield lambda setup, loss: step_class(setup, loss, CPU, 16)
    for name in ("graph_step", "fused_adamw"):
        del sys.modules[f"rashomon.training.steps.{name}"]
        delattr(rashomon.training.steps, name)


@pytest.fixture
def step(encoder, graph_step):
    recipe = tiny_recipe(encoder, model_architecture="user_id")
    setup = prepare(tiny_corpus(), recipe.model)
    return graph_step(setup, setup.task(recipe).loss(None))


def test_the_kernel_takes_the_steps_of_torchs_adamw(encoder, graph_step):
    recipe = tiny_recipe(encoder, model_architecture="personal")
    setup = prepare(shared_corpus("ordinal"), recipe.model)
    step = graph_step(setup, setup.task(recipe).loss(None))
    step.reset(0)
    reference = {name: view.clone() for name, view in step.layout.views(step.weights).items()}
    groups = []
    for name, weights in reference.items():
        is_offset = name in ("head.people.weight", "head.link.cuts.weight")
        rate = 0.05 if is_offset else 0.03 if name.startswith("head") else 0.01
        decays = weights.ndim > 1 and not is_offset and "word_embeddings" not in name
        groups.append({"params": [weights], "lr": rate, "weight_decay": 0.5 if decays else 0})
    optimizer = torch.optim.AdamW(groups)

    for number in range(4):
        batch = np.arange(16 * number, 16 * number + 16)[None]
        list(step.run(Plan(batch, np.array([[0.01, 0.03, 0.05]]), number, 0.5, 0.05)))
        for name, gradient in step.layout.views(step.gradient).items():
            reference[name].grad = gradient.float()
        assert torch.nn.utils.clip_grad_norm_(reference.values(), 0.05) > 0.05
        optimizer.step()
    for name, weights in step.layout.views(step.weights).items():
        torch.testing.assert_close(weights, reference[name], atol=2e-5, rtol=1e-4)
    assert torch.equal(step.working, step.weights.bfloat16())


@pytest.mark.parametrize("task", ["ordinal", "multi_label"])
def test_a_short_batch_of_shared_and_weighted_texts_has_the_plain_steps_gradient(encoder, graph_step, task):
    recipe = tiny_recipe(encoder, model_architecture="personal")
    setup = prepare(shared_corpus(task), recipe.model)
    loss = setup.task(recipe).loss(None)
    weights = setup.task(recipe).balanced_weights(setup.targets.numpy(), np.arange(30))
    plan = replace(Plan.idle(np.array([[*range(13), -1, -1, -1]])), weights=weights)
    plain, graph = PlainStep(setup, loss, CPU, "fp32"), graph_step(setup, loss)
    plain.model.eval().train = lambda: None
    graph.dropout = False
    for each, shares_texts in ((plain, False), (graph, True)):
        each.reset(0)
        each.layout.views(each.weights)["head.people.weight"].fill_(0.2)
        list(each.run(replace(plan, shares_texts=shares_texts)))
    assert (graph.gradient - plain.gradient).norm() < 0.04 * plain.gradient.norm()


def test_a_sound_step_passes_the_self_check_and_gets_its_dropout_back(step):
    check_against_fp32(step)
    assert (step.dropout, step.graphs) == (True, {})


def test_the_self_check_finds_texts_that_attend_to_their_neighbours(step, monkeypatch):
    def leaky(ends, heads, longest, lengths, states):
        return Pack(ends, heads, longest, np.array([int(ends[-1])]) if lengths is None else lengths, states)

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


def test_modernbert_which_has_no_biases_passes_the_self_check(tmp_path, graph_step):
    recipe = tiny_recipe(tiny_encoder(tmp_path, "modernbert"), model_architecture="user_id")
    setup = prepare(tiny_corpus(), recipe.model)
    check_against_fp32(graph_step(setup, setup.task(recipe).loss(None)))


def test_frozen_layers_pass_the_self_check(encoder, graph_step):
    recipe = tiny_recipe(encoder, model_architecture="personal", model_frozen_layers=1)
    setup = prepare(shared_corpus("ordinal"), recipe.model)
    check_against_fp32(graph_step(setup, setup.task(recipe).loss(None)))
