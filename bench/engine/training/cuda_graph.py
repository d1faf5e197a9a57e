"""Steps replayed as a CUDA graph, since small batches are bound by kernel launches.

A graph repeats the GPU's work and none of Python's. A step that waits for the GPU, or whose Python code
changes anything from one step to the next, trains without a graph.
"""

import contextlib
import random
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from bench.engine.runtime import Runtime, memory_format
from bench.engine.training.recipe import Recipe, StepOptions
from bench.engine.training.step import Stepper

STEPS_BEFORE_CAPTURE = 3


def stepper_for(network: nn.Module, recipe: Recipe, runtime: Runtime, options: StepOptions) -> Stepper:
    """Readies a network for training on the runtime's device, and returns the stepper that suits that device."""
    network.to(runtime.device, memory_format=memory_format(runtime.device)).train()  # type: ignore[call-overload]
    return (GraphedStepper if runtime.device.type == "cuda" else Stepper)(network, recipe, runtime, options)


class GraphedStepper(Stepper):
    """Takes a few ordinary steps, then captures one and replays it for every full batch."""

    def __init__(self, network: nn.Module, recipe: Recipe, runtime: Runtime, options: StepOptions) -> None:
        super().__init__(network, recipe, runtime, options)
        self.graph: torch.cuda.CUDAGraph | None = None
        self._rates = [torch.zeros((), device=runtime.device) for _ in self.optimizer.param_groups]
        self._stream = torch.cuda.Stream(runtime.device)
        self._batch: list[Tensor] = []
        """Where the graph reads its inputs and labels."""
        self._full_batches = 0
        self._can_be_captured = True

    def __call__(self, inputs: Sequence[Tensor], labels: Tensor, rate: float) -> None:
        for group, place in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = place.fill_(rate * group["share"])
        if len(labels) != self.recipe.batch_size:
            self._step_without_graph(inputs, labels)
            return
        self._full_batches += 1
        if self._full_batches == STEPS_BEFORE_CAPTURE + 1 and self._can_be_captured:
            self._capture(inputs, labels)
        if self.graph is not None:
            for place, tensor in zip(self._batch, (*inputs, labels), strict=True):
                place.copy_(tensor)
            self.graph.replay()
        elif self._full_batches == STEPS_BEFORE_CAPTURE:
            before = _python_state(self.network)
            self._step_without_graph(inputs, labels)
            self._can_be_captured = _python_state(self.network) == before
        else:
            self._step_without_graph(inputs, labels)

    def close(self) -> None:
        """Frees the graph too. Left to the garbage collector, it might go during a later capture, and spoil that."""
        super().close()
        self.graph, self._batch = None, []

    def _step_without_graph(self, inputs: Sequence[Tensor], labels: Tensor) -> None:
        with self._on_side_stream(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            self._step(inputs, labels)

    def _capture(self, inputs: Sequence[Tensor], labels: Tensor) -> None:
        """Records a step without taking it. If that fails, there is no graph."""
        batch, graph = [tensor.clone() for tensor in (*inputs, labels)], torch.cuda.CUDAGraph()
        scale = self.scaler.get_scale()
        try:
            with self._on_side_stream(), torch.cuda.graph(graph, stream=self._stream), _refusing_to_wait():
                self._step(batch[:-1], batch[-1])
        except RuntimeError:  # a fault of the network's own is raised again by the step that follows
            self.scaler = self._scaler(scale)  # the old one may have been left midway through a step
        else:
            self.graph, self._batch = graph, batch
            return
        # After a capture that CUDA itself refused, older torch draws no random number until one has succeeded.
        self._drop_gradients()
        del graph
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=self._stream):
            batch[-1].zero_()

    @contextlib.contextmanager
    def _on_side_stream(self) -> Iterator[None]:
        """Capture wants the steps before it on its own stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)


@contextlib.contextmanager
def _refusing_to_wait() -> Iterator[None]:
    """Makes torch raise before a wait for the GPU reaches CUDA, so that a capture ends cleanly."""
    previous = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(previous)


def _python_state(network: nn.Module) -> list[object]:
    """What a replay would leave unchanged: the CPU's random generators, and the modules' attributes."""
    state: list[object] = [random.getstate(), repr(np.random.get_state(legacy=False)), torch.get_rng_state().tolist()]
    for module in network.modules():
        state += map(_fingerprint, (*vars(module).values(), *module.buffers(recurse=False)))
    return state


def _fingerprint(value: object) -> object:
    """Differs once an attribute is replaced, grows, or gives a random number."""
    if isinstance(value, Tensor):
        return value.data_ptr() if value.is_cuda else value.tolist()
    if isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, list | dict):
        return len(value)
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return repr(value.get_state(legacy=False))
    if isinstance(value, random.Random):
        return value.getstate()
    return id(value)
