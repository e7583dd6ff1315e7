"""CUDA graphs. A card runs a small network's kernels sooner than Python can launch them."""

import functools
import gc
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_CALLS_BEFORE_RECORDING, _MOST_GRAPHS = 3, 4


class _Graph(NamedTuple):
    kernels: torch.cuda.CUDAGraph
    inputs: list[Any]
    outputs: Any


class Graphed:
    """Calls `function(weights, *inputs)`, with the weights of `module` that learn.

    On a card, a call that keeps coming with the same shapes is recorded and then replayed, and its
    outputs last until the next call. A replay runs no Python, so the caller says whether all that
    the function calls is `stock`, and makes a new one when the module changes. Inputs are tensors
    on the module's device, or constants.
    """

    def __init__(self, function: Callable[..., Any], module: nn.Module, stock: bool = True) -> None:
        self._function, self._module = function, module
        self._parameters = list(module.parameters())
        self._weights: list[Tensor] = [each for each in self._parameters if each.requires_grad]
        # `functional_call` would leave its alias in a layer that is used twice.
        uses = len([*module.named_parameters(remove_duplicate=False)])
        self._possible = stock and 0 < uses == sum(each.is_cuda for each in self._parameters)
        self._graphs: dict[Hashable, _Graph] = {}
        self._calls: Counter[Hashable] = Counter()

    def set_gradients(self, gradients: Iterable[Tensor | None]) -> None:
        """From one for each weight that learns."""
        given = iter(gradients)
        for weight in self._parameters:
            weight.grad = next(given) if weight.requires_grad else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_graphs": {}, "_calls": Counter()}

    def __call__(self, *inputs: Any) -> Any:
        graph = self._graph_for(inputs) if self._possible else None
        if graph is None:
            return self._function(self._weights, *inputs)
        for recorded, given in zip(graph.inputs, inputs, strict=True):
            if isinstance(given, Tensor):
                recorded.copy_(given)
        graph.kernels.replay()
        return graph.outputs

    def _graph_for(self, inputs: tuple[Any, ...]) -> _Graph | None:
        if any(isinstance(x, dict) or getattr(x, "requires_grad", False) for x in inputs):
            return None
        key = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in inputs)
        if key not in self._graphs and len(self._graphs) < _MOST_GRAPHS:
            self._calls[key] += 1
            if self._calls[key] > _CALLS_BEFORE_RECORDING:
                self._graphs[key] = self._record(inputs)
        return self._graphs.get(key)

    def _record(self, inputs: tuple[Any, ...]) -> _Graph:
        recorded = [x.clone() if isinstance(x, Tensor) else x for x in inputs]
        holder = _Holder(self._module, self._function)

        def run() -> Any:
            # On aliases, or an output that the user still holds would tie the weights to a stream.
            aliases = {
                name: weight.detach().requires_grad_()
                for name, weight in holder.named_parameters()
                if weight.requires_grad
            }
            return torch.func.functional_call(holder, aliases, ([*aliases.values()], *recorded))

        device, kernels = self._parameters[0].device, torch.cuda.CUDAGraph()
        collecting = gc.isenabled()
        stream = _recording_stream(device)
        stream.wait_stream(torch.cuda.current_stream(device))
        gc.disable()  # freeing an old graph would break the recording
        try:
            with torch.cuda.stream(stream):
                run()  # cuBLAS and cuDNN set themselves up once for each stream
                with torch.cuda.graph(kernels, stream=stream, capture_error_mode="thread_local"):
                    outputs = run()
        finally:
            if collecting:
                gc.enable()
        return _Graph(kernels, recorded, outputs)


class _Holder(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.forward = module, function


@functools.cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
