"""GPUs that cannot be used. torch's answers are stood in for, with the messages that it gives."""

from types import SimpleNamespace

import pytest
import torch
from tiny import lower_precision

from rashomon.models import devices
from rashomon.models.devices import best_device, describe_device, fp32_products
from rashomon.spec.errors import UserError


def failing(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.fixture
def gpu(monkeypatch):
    answers = {
        "device_count": 1,
        "current_device": 0,
        "get_device_name": "Tesla V100",
        "get_device_capability": (7, 0),
        "get_arch_list": ["sm_75", "sm_80"],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: SimpleNamespace(item=lambda: 1.0))


def test_a_gpu_that_works_is_chosen_and_named(gpu):
    assert best_device() == torch.device("cuda", 0)
    assert describe_device(best_device()) == "the GPU Tesla V100"


def test_a_driver_that_is_too_old_stops_the_command_and_does_not_mean_the_cpu(gpu, monkeypatch):
    too_old = "The NVIDIA driver on your system is too old (found version 11040)."
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "current_device", failing(too_old))
    with pytest.raises(UserError, match=r'Update the driver.*CUDA_VISIBLE_DEVICES="".*found version 11040'):
        best_device()


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("no kernel image is available for execution on the device", r"Tesla V100, sm_70.*for sm_75, sm_80"),
        ("CUDA-capable device(s) is/are busy or unavailable", "busy or unavailable.*another program"),
    ],
)
def test_a_gpu_that_runs_no_kernel_is_refused_with_the_cause(gpu, monkeypatch, failure, message):
    monkeypatch.setattr(torch, "ones", failing(f"CUDA error: {failure}\nFor debugging consider..."))
    with pytest.raises(UserError, match=message):
        best_device()


@pytest.mark.parametrize("has_driver", [True, False])
def test_a_torch_without_cuda_is_pointed_out_on_a_machine_with_a_gpu(monkeypatch, has_driver):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name if has_driver else None)
    assert ("built without CUDA" in describe_device(torch.device("cpu"))) == has_driver


def test_a_callers_precision_is_set_aside_and_comes_back():
    with lower_precision() as (gpu, cpu):
        with fp32_products(tf32=False):
            assert (gpu.fp32_precision, cpu.fp32_precision) == ("ieee", "ieee")
            assert torch.backends.cudnn.conv.fp32_precision == "ieee"
        assert (gpu.fp32_precision, cpu.fp32_precision) == ("tf32", "bf16")
        assert torch.backends.cudnn.allow_tf32
