"""The whole step as a CUDA graph: packing, bf16 forward and backward, clipping and AdamW."""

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
from rashomon.training.steps.step import BETAS, Plan, Step


class GraphStep(Step):
    """Has its own stream and random state, so several can share a GPU without changing each other."""

    path = "cuda, graphs, packed, bf16"

    def __init__(self, setup: TrainingSetup, loss: Loss, device: torch.device, batch_size: int) -> None:
        super().__init__(setup, loss, device)
        self.stream, self.side = torch.cuda.Stream(priority=-1), SideStream()
        self.random = torch.Generator(device)
        self.pool = torch.cuda.graph_pool_handle()
        self.graphs: dict[int, torch.cuda.CUDAGraph] = {}

        # Not views of one tensor: autograd would take each write of a gradient for a change of weights.
        self.working = torch.zeros(self.layout.size, dtype=torch.bfloat16, device=device)
        self.gradient = torch.zeros_like(self.working)
        self.fast, self.dropout = self._model_over(self.working), True
        slots = self.layout.views(self.gradient)
        for name, module in list(self.fast.named_modules()):
            if type(module) is nn.Linear and name.startswith("encoder."):
                linear = SideLinear(module, slots[f"{name}.weight"], slots[f"{name}.bias"], self.side)
                self.fast.set_submodule(name, linear)
        self.slots = [slots[name] for name, _ in self.fast.named_parameters()]

        self.inputs = setup.inputs["train"]
        self.sequences = self.inputs.on(device)
        self.examples = torch.from_numpy(np.stack([self.inputs.sequence, self.inputs.annotator])).to(device)
        # What the graphs read and write.
        self.rows = torch.zeros(batch_size, dtype=torch.long, device=device)
        self.settings = torch.ones(6, device=device)
        self.logits = torch.zeros(batch_size, self.targets.shape[1], device=device)
        self.value = torch.zeros((), device=device)
        self._update()  # Compiles the kernel, before there are weights to spoil.

    def _run(self, plan: Plan) -> Iterator[None]:
        tokens = (self.inputs.lengths[self.inputs.sequence[plan.batches]] * (plan.batches >= 0)).sum(axis=1)
        totals = [-(-count // _granule(count)) * _granule(count) for count in tokens.tolist()]
        number = plan.steps_before + 1 + np.arange(len(totals))[:, None]
        constants = np.tile([plan.weight_decay, plan.max_grad_norm], (len(totals), 1))
        table = np.hstack([plan.rates, 1 - np.array(BETAS) ** number, constants])
        settings = torch.tensor(table, dtype=torch.float32, device=self.device)
        batches = torch.from_numpy(plan.batches).to(self.device)
        self.working.copy_(self.state[0])
        self.fast.train(self.dropout)
        for total in sorted(set(totals) - self.graphs.keys(), reverse=True):  # The largest sizes the pool.
            self.rows.copy_(batches[totals.index(total)])
            self._capture(total)
        self.random.manual_seed(plan.dropout_seed)
        self.stream.wait_stream(torch.cuda.current_stream())
        try:
            for step, total in enumerate(totals):
                with torch.cuda.stream(self.stream):
                    self.rows.copy_(batches[step])
                    self.settings.copy_(settings[step])
                    self.graphs[total].replay()
                    self._logits[step].copy_(self.logits)
                    self._losses[step].copy_(self.value)
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self.stream)

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        """A graph holds on to the mode that it was captured in, so these are dropped afterwards."""
        assert not self.graphs
        self.dropout = False
        yield
        torch.cuda.synchronize()
        self.dropout, self.graphs, self.pool = True, {}, torch.cuda.graph_pool_handle()

    def _capture(self, total: int) -> None:
        """Keeps weights and random state: warm-up stops short of the update, and capture runs nothing."""
        self.stream.wait_stream(torch.cuda.current_stream())
        default, graph = torch.cuda.default_generators[self.device.index], torch.cuda.CUDAGraph()
        outer = default.graphsafe_get_state()
        with torch.cuda.stream(self.stream):
            if not self.graphs:
                with torch.random.fork_rng([self.device]):
                    self._backward(total)
            default.graphsafe_set_state(self.random)
            try:
                with torch.cuda.graph(graph, self.pool, self.stream):
                    self._backward(total)
                    self._update()
            finally:
                default.graphsafe_set_state(outer)
        self.graphs[total] = graph

    def _backward(self, total: int) -> None:
        assert self.fast.encoder is not None
        real = self.rows >= 0
        sequence, annotator = self.examples[:, self.rows]
        longest = max(int(self.inputs.lengths.max()), _granule(total))
        vectors = encode_packed(self.fast.encoder, self.sequences, sequence.where(real, -1), total, longest)
        logits = self.fast.head(vectors, annotator).float()
        loss = self.loss(logits, self.targets[self.rows], real[:, None].float())
        with self.side.forked():
            torch._foreach_copy_(self.slots, torch.autograd.grad(loss, list(self.fast.parameters())))
        self.logits.copy_(logits.detach())
        self.value.copy_(loss.detach())

    def _update(self) -> None:
        fused_adamw.update(self.state, self.working, self.gradient, self.settings, self.layout.bounds)

    def quick_logits(self, inputs: Inputs) -> np.ndarray:
        return predict_logits(self.fast, inputs)


def _granule(tokens: int) -> int:
    """Totals are rounded up to a multiple of this: eight shapes for each doubling."""
    return max(64, 1 << max(0, tokens.bit_length() - 4))
