"""The whole step as a CUDA graph: packing, bf16 forward and backward, clipping and AdamW.

A graph replays fixed kernels on fixed memory. So each step's batch and settings are copied into the same
tensors, and there is a graph for each total of tokens, which is rounded up to keep them few.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from rashomon.models.encoders.packing import encode_packed
from rashomon.models.inference import predict_logits
from rashomon.models.tokens import Inputs
from rashomon.tasks import Loss
from rashomon.training.setup import TrainingSetup
from rashomon.training.steps import fused_adamw
from rashomon.training.steps.side_gradients import SideLinear, SideStream
from rashomon.training.steps.step import Plan, Step


class GraphStep(Step):
    """Has its own stream and random state, so several can share a GPU without changing each other."""

    path = "cuda, graphs, packed, bf16"

    def __init__(self, setup: TrainingSetup, loss: Loss, device: torch.device, batch_size: int) -> None:
        super().__init__(setup, loss, device)
        self.batch_size = batch_size
        self.sequences = self.inputs.on(device)
        self.stream = torch.cuda.Stream(priority=-1)
        self.side = SideStream()
        self.random = torch.Generator(device)
        self.pool = torch.cuda.graph_pool_handle()
        self.graphs: dict[int, torch.cuda.CUDAGraph] = {}
        """By their total of tokens."""
        self.dropout = True

        # Not views of one tensor: autograd would take each write of a gradient for a change of weights.
        self.working = torch.zeros(self.layout.size, dtype=torch.bfloat16, device=device)
        self.gradient = torch.zeros_like(self.working)
        self.fast = self.layout.model_over(self.working, setup.pretrained)
        """The model in bf16, which the graphs run. `model` has the same weights in fp32."""
        self._move_linear_gradients_aside()
        gradients = self.layout.views(self.gradient)
        from_autograd = {name: weight for name, weight in self.fast.named_parameters() if name in gradients}
        self.autograd_parameters = list(from_autograd.values())
        self.autograd_gradients = [gradients[name] for name in from_autograd]

        # What the graphs read and write.
        self.batch = torch.zeros(3, batch_size, dtype=torch.long, device=device)
        self.settings = torch.ones(fused_adamw.SETTINGS, device=device)
        self.batch_logits = torch.zeros(batch_size, self.targets.shape[1], device=device)
        self.batch_loss = torch.zeros((), device=device)
        self._update()  # Compiles the kernel, before there are weights to spoil.

    def _move_linear_gradients_aside(self) -> None:
        assert self.fast.encoder is not None
        if not all(parameter.requires_grad for parameter in self.fast.encoder.parameters()):
            return  # A side layer learns only if the gradient goes on through it to something below.
        gradients = self.layout.views(self.gradient)
        for name, module in list(self.fast.encoder.named_modules(prefix="encoder")):
            if type(module) is nn.Linear:
                linear = SideLinear(
                    module, gradients[f"{name}.weight"], gradients.get(f"{name}.bias"), self.side
                )
                self.fast.set_submodule(name, linear)

    def _run(self, plan: Plan) -> Iterator[None]:
        host_batches, totals = self._lay_out(plan)
        batches = torch.from_numpy(host_batches).to(self.device)
        settings = torch.tensor(fused_adamw.settings_table(plan), dtype=torch.float32, device=self.device)
        self.working.copy_(self.weights)
        self.fast.train(self.dropout)
        for total in sorted(set(totals) - self.graphs.keys(), reverse=True):  # The largest sizes the pool.
            self.batch.copy_(batches[totals.index(total)])
            self._capture(total)
        self.random.manual_seed(plan.dropout_seed)
        self.stream.wait_stream(torch.cuda.current_stream())
        try:
            for step, total in enumerate(totals):
                with torch.cuda.stream(self.stream):
                    self.batch.copy_(batches[step])
                    self.settings.copy_(settings[step])
                    self.graphs[total].replay()
                    self._logits[step].copy_(self.batch_logits)
                    self._losses[step].copy_(self.batch_loss)
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self.stream)

    def _lay_out(self, plan: Plan) -> tuple[np.ndarray, list[int]]:
        """Each step's `batch`, as (steps, 3, batch size), and its rounded total of tokens.

        The three are the rows, the sequences to encode, and each row's place among those. -1 is empty.
        """
        sequences = np.full_like(plan.batches, -1)
        places = np.zeros_like(plan.batches)
        totals = []
        for step, rows in enumerate(plan.batches):
            chosen, row_places = self.inputs.sequences_of(rows[rows >= 0], plan.shares_texts)
            sequences[step, : len(chosen)] = chosen
            places[step, : len(row_places)] = row_places
            totals.append(_round_up(int(self.inputs.lengths[chosen].sum())))
        return np.stack([plan.batches, sequences, places], axis=1), totals

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        """A graph holds on to the mode that it was captured in, so these are dropped afterwards."""
        assert not self.graphs
        self.dropout = False
        yield
        torch.cuda.synchronize()
        self.dropout = True
        self.graphs = {}
        self.pool = torch.cuda.graph_pool_handle()

    def _capture(self, total: int) -> None:
        """Keeps weights and random state: warm-up stops short of the update, and capture runs nothing."""
        self.stream.wait_stream(torch.cuda.current_stream())
        graph = torch.cuda.CUDAGraph()
        default_generator = torch.cuda.default_generators[self.device.index]
        callers_state = default_generator.graphsafe_get_state()
        with torch.cuda.stream(self.stream):
            if not self.graphs:
                with torch.random.fork_rng([self.device]):
                    self._compute_gradient(total)
            default_generator.graphsafe_set_state(self.random)
            try:
                with torch.cuda.graph(graph, self.pool, self.stream):
                    self._compute_gradient(total)
                    self._update()
            finally:
                default_generator.graphsafe_set_state(callers_state)
        self.graphs[total] = graph

    def _compute_gradient(self, total: int) -> None:
        assert self.fast.encoder is not None
        rows, sequences, places = self.batch
        # The filler that rounds up the total counts as a sequence too, and may be the longest.
        longest = max(int(self.inputs.lengths.max()), _granule(total))
        vectors = encode_packed(self.fast.encoder, self.sequences, sequences, total, longest)
        logits = self.fast.logits(vectors.index_select(0, places), self.annotators[rows])
        loss = self.objective(self.fast, logits, rows)
        with self.side.forked():
            gradients = torch.autograd.grad(loss, self.autograd_parameters, materialize_grads=True)
            torch._foreach_copy_(self.autograd_gradients, gradients)
        self.batch_logits.copy_(logits.detach())
        self.batch_loss.copy_(loss.detach())

    def _update(self) -> None:
        fused_adamw.update(self.state, self.working, self.gradient, self.settings, self.layout.bounds)

    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        return predict_logits(self.fast, inputs)


def _round_up(tokens: int) -> int:
    granule = _granule(tokens)
    return max(1, math.ceil(tokens / granule)) * granule


def _granule(tokens: int) -> int:
    """Totals are multiples of this: at least 64, and such that there are eight for each doubling."""
    power_of_two_above = 2 ** tokens.bit_length()
    return max(64, power_of_two_above // 16)
