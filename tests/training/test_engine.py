"""Which step is chosen, and training beside whatever state the GPU and the calling program are in."""

import logging
import pickle

import numpy as np
import pytest
import torch
from tiny import lower_precision, tiny_corpus, tiny_encoder, tiny_recipe

from rashomon.training.loop import train_seeds
from rashomon.training.setup import prepare
from rashomon.training.steps import engine
from rashomon.training.steps.plain_step import PlainStep

CUBLAS_FAILURE = "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="expects the plain step on a CPU")


def engine_for(folder, **settings):
    recipe = tiny_recipe(folder, **settings)
    return engine.Engine(prepare(tiny_corpus(), recipe.model), recipe)


def trained_seed(encoder):
    recipe = tiny_recipe(encoder, train_epochs=1, train_precision="fp32")
    *_, (_, trained) = train_seeds(prepare(tiny_corpus(), recipe.model), recipe, np.arange(48), [0])
    return trained


@without_gpu
def test_the_device_and_the_path_are_said_once(encoder, caplog):
    chooser = engine_for(encoder, train_precision="fp32")
    with caplog.at_level(logging.INFO, "rashomon"):
        chooser.steps(2)
        chooser.steps(1)
    (message,) = caplog.messages
    assert message.startswith("Training on the CPU")
    assert message.endswith("(cpu, eager, packed, fp32).")


@pytest.mark.parametrize(
    ("family", "device", "fastest", "precision", "graphs"),
    [
        ("modernbert", "cuda", "bf16", "bf16", True),
        ("modernbert", "cuda", "fp16", "fp16", False),
        ("modernbert", "cuda", "fp32", "fp32", False),
        ("modernbert", "cpu", "bf16", "bf16", False),
        ("deberta-v2", "cuda", "bf16", "bf16", False),
        ("deberta", "cuda", "bf16", "tf32", False),
        ("deberta", "cuda", "fp16", "fp32", False),
        ("deberta", "cpu", "bf16", "fp32", False),
    ],
)
def test_precision_and_graphs_follow_the_family_and_the_hardware(
    tmp_path, monkeypatch, family, device, fastest, precision, graphs
):
    monkeypatch.setattr(engine, "best_device", lambda: torch.device(device))
    monkeypatch.setattr(engine, "has_fast_bf16", lambda _: fastest == "bf16")
    monkeypatch.setattr(engine, "has_fast_fp16", lambda _: fastest != "fp32")
    chooser = engine_for(tiny_encoder(tmp_path, family))
    assert (chooser.precision, chooser.graphs) == (precision, graphs)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_modernbert_passes_the_self_check_and_trains_in_graphs(tmp_path):
    (step,) = engine_for(tiny_encoder(tmp_path, "modernbert")).steps(1)
    assert step.path == "cuda, graphs, packed, bf16"


def fail_unless_split(monkeypatch, message):
    run = PlainStep.run

    def failing(step, plan):
        if step.parts == 1:
            raise RuntimeError(message)
        return run(step, plan)

    monkeypatch.setattr(PlainStep, "run", failing)


def test_cublas_finding_no_memory_splits_the_batch(encoder, monkeypatch):
    fail_unless_split(monkeypatch, CUBLAS_FAILURE)
    assert trained_seed(encoder).path.endswith("2 parts")


def test_another_cuda_error_is_not_taken_for_a_lack_of_memory(encoder, monkeypatch):
    fail_unless_split(monkeypatch, "CUDA error: device-side assert triggered")
    with pytest.raises(RuntimeError, match="device-side assert"):
        trained_seed(encoder)


@without_gpu
def test_a_caller_who_chose_lower_precision_gets_the_same_seed(encoder):
    expected = trained_seed(encoder)
    with lower_precision():
        found = trained_seed(encoder)
    torch.testing.assert_close(found.weights, expected.weights, atol=0, rtol=0)
    assert found.evaluation.metrics == pytest.approx(expected.evaluation.metrics, abs=0, nan_ok=True)


def test_a_used_setup_is_sent_to_workers_without_its_copies_on_a_device(encoder):
    setup = prepare(tiny_corpus(), tiny_recipe(encoder).model)
    assert b"meta" not in pickle.dumps(setup.inputs)
    assert setup.inputs["train"].on(torch.device("meta")).ids.is_meta  # Stands in for a GPU.
    assert b"meta" not in pickle.dumps(setup.inputs)
    assert pickle.loads(pickle.dumps(setup)).inputs["train"].on(torch.device("cpu")).ids.is_cpu
