"""The device that a model runs on: choosing it, naming it, its arithmetic, and its running out of memory."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from rashomon.spec.errors import UserError

# Only torch's own allocator raises OutOfMemoryError. When one of CUDA's libraries finds no memory for its
# handle or workspace, torch raises a plain RuntimeError that holds one of these.
ALLOCATION_FAILURES = (
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
    "CUDA error: out of memory",
    "[CUDA]: out of memory",  # Triton's, when it loads a kernel.
)
FIND_A_FREE_GPU = (
    "See with nvidia-smi whether another program holds it, or choose another GPU with CUDA_VISIBLE_DEVICES."
)
USE_THE_CPU = 'To run on the CPU instead, which is far slower, set CUDA_VISIBLE_DEVICES="".'


def best_device() -> torch.device:
    """The current GPU, or the CPU if there is none.

    Raises:
        UserError: There is a GPU, and this torch cannot use it. A job that was meant for a GPU would
            otherwise spend days on the CPU.
    """
    # Unlike is_available(), this asks the driver's management library, so it also counts a GPU whose
    # driver is too old for this torch. It leaves out those that CUDA_VISIBLE_DEVICES hides.
    if torch.cuda.device_count() == 0:
        return torch.device("cpu")
    try:
        device = torch.device("cuda", torch.cuda.current_device())
    except RuntimeError as error:
        raise UserError(
            f"This machine has a GPU, but torch {torch.__version__} cannot start CUDA on it. Usually the "
            f"NVIDIA driver is too old for CUDA {torch.version.cuda}. Update the driver, or install a torch "
            f"built for the CUDA version that nvidia-smi shows. {USE_THE_CPU} ({_first_line(error)})"
        ) from None
    _require_working_kernels(device)
    return device


def _require_working_kernels(device: torch.device) -> None:
    """Runs one kernel, since torch only warns about a GPU that it was not compiled for."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        name = torch.cuda.get_device_name(device)
        if "no kernel image" not in str(error):
            raise UserError(
                f"The GPU ({name}) cannot be used: {_first_line(error)}. {FIND_A_FREE_GPU} {USE_THE_CPU}"
            ) from None
        major, minor = torch.cuda.get_device_capability(device)
        raise UserError(
            f"torch {torch.__version__} has no kernels for this GPU ({name}, sm_{major}{minor}). It was "
            f"built for {', '.join(torch.cuda.get_arch_list())}. Install a torch that is built for this GPU: "
            f"see https://pytorch.org/get-started/locally/. {USE_THE_CPU}"
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def describe_device(device: torch.device) -> str:
    """The device in words, to follow "on".

    >>> describe_device(torch.device("cpu")).startswith("the CPU")
    True
    """
    if device.type == "cuda":
        return f"the GPU {torch.cuda.get_device_name(device)}"
    if shutil.which("nvidia-smi") and not torch.backends.cuda.is_built():
        return f"the CPU, because torch {torch.__version__} is built without CUDA and cannot use a GPU"
    return "the CPU"


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 numbers itself. Emulated, they are slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def has_fast_fp16(device: torch.device) -> bool:
    """Whether it is a GPU with tensor cores, which the V100 was the first to have."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0)


@contextmanager
def fp32_products(*, tf32: bool) -> Iterator[None]:
    """Set how fp32 matrices are multiplied, whatever the calling program chose, and then restore its choice.

    Args:
        tf32: Whether a GPU may round the factors to TF32's ten bits. A CPU always keeps all of fp32's.
    """
    # Not the older `allow_tf32`, which torch refuses to read once a program has set `fp32_precision`.
    backends: Any = torch.backends
    on_gpu = "tf32" if tf32 else "ieee"
    wanted = [
        (backends.cuda.matmul, on_gpu),
        (backends.cudnn.conv, on_gpu),  # Its default is TF32. SqueezeBERT and DeBERTa-v2 have convolutions.
        (backends.mkldnn.matmul, "ieee"),
        (backends.mkldnn.conv, "ieee"),
    ]
    before = [(operation, operation.fp32_precision) for operation, _ in wanted]
    for operation, precision in wanted:
        operation.fp32_precision = precision
    try:
        yield
    finally:
        for operation, precision in before:
            operation.fp32_precision = precision


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the GPU ran out of memory, so that trying again with less at once may help.

    >>> is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"))
    True
    >>> is_out_of_memory(RuntimeError("CUDA error: device-side assert triggered"))
    False
    """
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(failure in str(error) for failure in ALLOCATION_FAILURES)


@contextmanager
def explaining_full_gpu() -> Iterator[None]:
    """For inference, whose batches are small: if they do not fit, the weights hardly do either."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"The GPU has too little free memory for this model. {FIND_A_FREE_GPU} {USE_THE_CPU}"
        ) from None
