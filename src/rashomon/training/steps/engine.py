"""Chooses the step for this device and encoder, and how many seeds run at once."""

import gc
import logging
import time
from collections import deque
from contextlib import suppress
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import torch
from transformers import PreTrainedModel

from rashomon.models.encoders.packing import is_packed
from rashomon.models.inference import best_device
from rashomon.spec.errors import UserError
from rashomon.spec.recipe import Recipe
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps.plain_step import PlainStep, Precision
from rashomon.training.steps.self_check import check_against_fp32
from rashomon.training.steps.step import Plan, Step

if TYPE_CHECKING:
    from rashomon.training.steps.graph_step import GraphStep

log = logging.getLogger(__name__)

MAX_SEEDS_AT_ONCE = 4


class Engine:
    def __init__(self, setup: TrainingSetup, recipe: Recipe) -> None:
        self.setup, self.recipe, self.device = setup, recipe, best_device()
        self.loss = setup.task(recipe).loss(recipe.train.loss)
        encoder = setup.pretrained.encoder
        self.precision = _fastest(self.device, encoder) if recipe.train.precision == "auto" else "fp32"
        self.graphs = self.precision == "bf16" and self.device.type == "cuda" and is_packed(encoder)
        self.parts, self.most = 1, MAX_SEEDS_AT_ONCE
        self._steps: list[Step] = []

    def steps(self, wanted: int) -> list[Step]:
        """One for each seed that should run at once."""
        if not self._steps and self.graphs:
            self._steps = self._checked_graph_step()
        if not self._steps:
            self.graphs, self.most = False, 1
            self._steps = [PlainStep(self.setup, self.loss, self.device, self.precision, self.parts)]
        while len(self._steps) < min(wanted, self.most):
            self._try_sharing()
        return self._steps[:wanted]

    def use_less_memory(self) -> None:
        """After running out: fewer seeds at once, then no graphs, then ever smaller parts of the batch."""
        if len(self._steps) > 1:
            self.most = len(self._steps) - 1
        elif self.graphs:
            self.graphs = False
        elif self._steps and self.parts < self.recipe.train.batch_size:
            self.parts *= 2
        else:
            raise UserError(
                "The GPU's memory does not hold this model even with one text at a time. Lower "
                "model.max_length, choose a smaller model.encoder, or stop other programs on the GPU."
            )
        log.warning("Out of GPU memory. Going on with less at once; batches and gradients stay the same.")
        self._steps = []

    def _graph_step(self) -> "GraphStep":
        from rashomon.training.steps.graph_step import GraphStep  # Imports Triton.

        return GraphStep(self.setup, self.loss, self.device, self.recipe.train.batch_size)

    def _checked_graph_step(self) -> list[Step]:
        try:
            check_against_fp32(step := self._graph_step())
            self._seconds_a_seed([step])  # Captures with dropout too.
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:
            log.warning("CUDA graphs do not work here, so training takes the slower plain step: %s", failure)
            self.precision = "tf32"  # In bf16 it would share the attention kernel, which may be at fault.
            return []
        return [step]

    def _try_sharing(self) -> None:
        """Add a seed if there is room for it and the seeds then run faster."""
        before, count = self._seconds_a_seed(self._steps), len(self._steps)
        with suppress(torch.OutOfMemoryError):
            if torch.cuda.mem_get_info()[0] > 2 * torch.cuda.memory_reserved() / count:
                self._steps.append(self._graph_step())
                if self._seconds_a_seed(self._steps) < 0.97 * before:
                    return
        self._steps, self.most = self._steps[:count], count
        free_memory()

    def _seconds_a_seed(self, steps: list[Step]) -> float:
        batch = np.random.default_rng(0).integers(len(steps[0].targets), size=self.recipe.train.batch_size)
        plan = Plan(np.tile(batch, (8, 1)), np.zeros((8, 2)), 0, 0.0, 1.0, 0)
        for _ in range(2):  # The first round captures.
            torch.cuda.synchronize()
            start = time.perf_counter()
            deque(zip_longest(*(step.run(plan) for step in steps)), 0)
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / len(steps)


class EngineCache:
    """Keeps the last engine, so that the seeds of a group and the trials of a sweep share its graphs."""

    def __init__(self) -> None:
        self._latest: dict[tuple[object, ...], Engine] = {}

    def engine_for(self, setup: TrainingSetup, recipe: Recipe) -> Engine:
        key = setup.key, recipe.train.loss, recipe.train.batch_size, recipe.train.precision
        if key not in self._latest:
            self.release()
            self._latest[key] = Engine(setup, recipe)
        return self._latest[key]

    def release(self) -> None:
        self._latest.clear()
        free_memory()


def free_memory() -> None:
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def _fastest(device: torch.device, encoder: PreTrainedModel | None) -> Precision:
    if encoder is None:
        return "fp32"
    overflows = (
        encoder.config.model_type == "deberta"
    )  # The first DeBERTa masks with a number too large for bf16.
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "tf32" if overflows else "bf16"
    return (
        "bf16" if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and not overflows else "fp32"
    )
