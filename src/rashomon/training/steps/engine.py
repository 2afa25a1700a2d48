"""Chooses the step for this device and encoder, and how many seeds run at once.

The fastest is the graph step, which needs a packed encoder and a GPU with bf16. Everything else takes the
plain step, as does a GPU on which graphs fail their self-check or do not fit in memory.
"""

import gc
import logging
import time
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import torch
from transformers import PreTrainedModel

from rashomon.models.devices import (
    best_device,
    describe_device,
    has_fast_bf16,
    has_fast_fp16,
    is_out_of_memory,
)
from rashomon.models.encoders.family import family_of
from rashomon.models.encoders.packing import is_packed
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
# Another seed may share the GPU if each seed's time then falls below this share. Less gain may be noise.
WORTH_SHARING = 0.97


class Engine:
    """Makes the steps for one setup and recipe, and keeps them for the next seeds."""

    def __init__(self, setup: TrainingSetup, recipe: Recipe) -> None:
        self.setup = setup
        self.recipe = recipe
        self.device = best_device()
        self.loss = setup.task(recipe).loss(recipe.train.loss)

        encoder = setup.pretrained.encoder
        self.precision: Precision = "fp32"
        if recipe.train.precision == "auto":
            self.precision = _fastest_precision(self.device, encoder)

        # `use_less_memory` gives these up in turn.
        self.seeds_at_once = MAX_SEEDS_AT_ONCE
        self.graphs = self.device.type == "cuda" and self.precision == "bf16" and is_packed(encoder)
        self.parts = 1  # Into how many parts the plain step splits a batch.

        self._steps: list[Step] = []

    def steps(self, wanted: int) -> list[Step]:
        """A step for each seed that should run at once: at least one, and at most `wanted`."""
        if not self._steps:
            self._steps = [self._first_step()]
            log.info("Training on %s (%s).", describe_device(self.device), self._steps[0].path)
        while len(self._steps) < min(wanted, self.seeds_at_once):
            self._try_another_seed()
        return self._steps[:wanted]

    def use_less_memory(self) -> None:
        """After running out: fewer seeds at once, then no graphs, then ever smaller parts of the batch."""
        if len(self._steps) > 1:
            self.seeds_at_once = len(self._steps) - 1
        elif self.graphs:
            self.graphs = False
        elif self._steps and self.parts < self.recipe.train.batch_size:
            self.parts *= 2
        else:  # One text is too much, or the weights themselves did not fit and no step was made.
            raise UserError(
                "The GPU's memory does not hold this model even with one text at a time. Lower "
                "model.max_length, choose a smaller model.encoder, or stop other programs on the GPU."
            )
        log.warning("Out of GPU memory. Going on with less at once; batches and gradients stay the same.")
        self._steps = []

    def _first_step(self) -> Step:
        if self.graphs:
            try:
                return self._checked_graph_step()
            except Exception as failure:  # Triton, its compiler and CUDA each fail in ways of their own.
                if is_out_of_memory(failure):
                    raise
                log.warning(
                    "CUDA graphs do not work here, so training takes the slower plain step: %s", str(failure)
                )
            self.graphs = False
            self.precision = "tf32"  # In bf16 it would share the attention kernel, which may be at fault.
        self.seeds_at_once = 1  # Plain steps have no streams of their own, so they would only take turns.
        return PlainStep(self.setup, self.loss, self.device, self.precision, self.parts)

    def _graph_step(self) -> "GraphStep":
        from rashomon.training.steps.graph_step import GraphStep  # Imports Triton, which a CPU's torch lacks.

        return GraphStep(self.setup, self.loss, self.device, self.recipe.train.batch_size)

    def _checked_graph_step(self) -> Step:
        step = self._graph_step()
        check_against_fp32(step)
        self._seconds_for_each_seed([step])  # The check ran without dropout, and this captures with it.
        return step

    def _try_another_seed(self) -> None:
        """Add a step if there is room for it and the seeds then run faster. Otherwise stop adding."""
        count = len(self._steps)
        seconds_before = self._seconds_for_each_seed(self._steps)
        free_bytes, _ = torch.cuda.mem_get_info()
        bytes_for_each_seed = torch.cuda.memory_reserved() / count
        # Twice the room, because longer batches than the trial's are still to be captured.
        if free_bytes > 2 * bytes_for_each_seed:
            try:
                self._steps.append(self._graph_step())
                if self._seconds_for_each_seed(self._steps) < WORTH_SHARING * seconds_before:
                    return
            except RuntimeError as failure:
                if not is_out_of_memory(failure):
                    raise
        self._steps = self._steps[:count]
        self.seeds_at_once = count
        free_memory()

    def _seconds_for_each_seed(self, steps: list[Step]) -> float:
        """Times a few batches on all the steps at once, with learning rates of zero."""
        batch = np.random.default_rng(0).integers(len(steps[0].targets), size=self.recipe.train.batch_size)
        plan = Plan.idle(np.tile(batch, (8, 1)))
        _run_in_turns(steps, plan)  # Captures the graphs, which is not to be timed.
        start = time.perf_counter()
        _run_in_turns(steps, plan)
        return (time.perf_counter() - start) / len(steps)


class EngineCache:
    """Keeps the last engine, so that the seeds of a group and the trials of a sweep share its graphs."""

    def __init__(self) -> None:
        self._latest: dict[tuple[object, ...], Engine] = {}

    def engine_for(self, setup: TrainingSetup, recipe: Recipe) -> Engine:
        """The kept engine if it suits, or else a new one in its place."""
        # All that a graph holds fixed. Rates, decay and clipping are read anew at each step.
        key = setup.key, recipe.train.loss, recipe.train.batch_size, recipe.train.precision
        if key not in self._latest:
            self.release()
            self._latest[key] = Engine(setup, recipe)
        return self._latest[key]

    def release(self) -> None:
        """Drop the kept engine, and give its GPU memory back."""
        self._latest.clear()
        free_memory()


def free_memory() -> None:
    """Give the GPU back the memory of steps that are no longer in use."""
    if torch.cuda.is_initialized():
        gc.collect()  # A step that failed is still held by cycles through its traceback.
        torch.cuda.empty_cache()


def _run_in_turns(steps: list[Step], plan: Plan) -> None:
    """Launch one batch of each step in turn, as the loop does, and wait until the GPU has done them all."""
    for _ in zip_longest(*(step.run(plan) for step in steps)):
        pass
    torch.cuda.synchronize()


def _fastest_precision(device: torch.device, encoder: PreTrainedModel | None) -> Precision:
    # With a frozen encoder only the head trains, which is too small to gain anything.
    if encoder is None:
        return "fp32"
    if family_of(encoder).overflows_in_bf16:  # Then it overflows in fp16 too.
        has_tf32 = device.type == "cuda" and has_fast_bf16(device)  # The same GPUs brought both.
        return "tf32" if has_tf32 else "fp32"
    if has_fast_bf16(device):
        return "bf16"
    return "fp16" if has_fast_fp16(device) else "fp32"
