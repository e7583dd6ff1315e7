"""One fast way to run SB3's stock Q-networks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import QNetwork
from torch import Tensor, nn

from qcade.agents.deep.cuda_graphs import Graphed
from qcade.agents.deep.devices import has_bf16, send
from qcade.agents.deep.networks import BYTE_EXTRACTORS
from qcade.agents.deep.stock import Inspection


class QFunction(nn.Module):
    """What a `QNetwork` computes, with the same weights and less work.

    A Discrete observation picks a column of the first layer and is never made one-hot. Images go
    channels last and, with `mixed_precision`, through the extractor in bfloat16. The head stays in
    float32, since bfloat16 could not tell the values of two actions apart.

    A network that is not stock is simply called. `greedy`, `shortcut` and `vjp` are only for a
    caller that has just asked `is_stock`.
    """

    def __init__(self, network: QNetwork, mixed_precision: bool) -> None:
        super().__init__()
        self.network, self._mixed_precision = network, bool(mixed_precision)
        self._inspect()

    def is_stock(self) -> bool:
        """As of now: a callback may add a hook, or freeze or replace a layer, at any step."""
        if self.inspection.is_outdated():
            self._inspect()
        return self._stock

    def _inspect(self) -> None:
        network = self.network
        self.inspection, self._device = Inspection(network), next(network.parameters()).device
        usual = type(network) is QNetwork and type(network.q_net) is nn.Sequential
        self._stock = usual and self.inspection.stock
        if not self._stock:
            return
        self._layers: list[Any] = list(network.q_net)
        space = network.observation_space
        flat = type(network.features_extractor) is FlattenExtractor
        affine = type(self._layers[0]) is nn.Linear and self._layers[0].bias is not None
        self._looks_up = flat and affine and isinstance(space, spaces.Discrete)
        self._first_state = int(space.start) if isinstance(space, spaces.Discrete) else 0
        self._sees_images = is_image_space(space) and network.normalize_images
        self._takes_vectors = flat and isinstance(space, spaces.Box) and not self._sees_images
        self._in_bf16 = self._mixed_precision and has_bf16(self._device)
        self._arrays = self._as_arrays()
        # No weight is frozen, and none is used twice.
        learning = sum(weight.requires_grad for weight in network.parameters())
        self.has_vjp = self._arrays is not None and learning == 2 * len(self._arrays)
        self._graphed = Graphed(self._without_gradients, network)

    def _as_arrays(self) -> list[tuple[np.ndarray, np.ndarray]] | None:
        """Views of a ReLU network's weights, which the optimizer changes in place."""
        linear = self._layers[::2]
        kinds = [nn.Linear, nn.ReLU] * (len(linear) - 1) + [nn.Linear]
        simple = [*map(type, self._layers)] == kinds and all(x.bias is not None for x in linear)
        if not (simple and self._device.type == "cpu" and (self._looks_up or self._takes_vectors)):
            return None
        return [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linear]

    def forward(self, observations: Any) -> Tensor:
        self.is_stock()
        return self.as_inspected(observations)

    def as_inspected(self, observations: Any) -> Tensor:
        """As `forward`, for a caller that has just asked `is_stock`."""
        return self.shortcut(observations) if self._stock else self.network(observations)

    def values(self, observations: Any) -> np.ndarray:
        """For a batch, without gradients."""
        batch = observations if isinstance(observations, dict) else send(observations, self._device)
        with torch.no_grad():
            return (self._graphed(batch) if self.is_stock() else self.network(batch)).cpu().numpy()

    def _without_gradients(self, _weights: list[Tensor], observations: Any) -> Tensor:
        with torch.no_grad():
            return self.shortcut(observations)

    def greedy(self, observations: Any) -> np.ndarray:
        """The best action for each of a batch. For a few, NumPy takes a fifth of torch's time."""
        if not isinstance(observations, np.ndarray):  # a CUDA graph pays only in our own loops
            return self._without_gradients([], observations).cpu().numpy().argmax(axis=1)
        if self._arrays is None or len(observations) > 8:
            return self._graphed(send(observations, self._device)).cpu().numpy().argmax(axis=1)
        (weights, bias), *rest = self._arrays
        if self._looks_up:
            values = weights[observations - self._first_state] + bias
        else:
            values = observations.reshape(len(observations), -1).astype(np.float32) @ weights + bias
        for weights, bias in rest:
            values = np.maximum(values, 0) @ weights + bias
        return values.argmax(axis=1)

    def shortcut(self, observations: Any) -> Tensor:
        layers = self._layers
        if self._looks_up:
            features, layers = _look_up(layers[0], self._states(observations)), layers[1:]
        elif self._takes_vectors:
            features = observations.flatten(1).float()
        elif self._sees_images:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bf16):
                features = self._image_features(observations).float()
        else:
            features = self.network.extract_features(observations, self.network.features_extractor)
        for layer in layers:
            features = layer.forward(features)
        return features

    def vjp(self, observations: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        """Q, and backpropagation from a gradient for Q to those of the weights, if `has_vjp`.

        For a ReLU network on a CPU, autograd's bookkeeping takes longer than the arithmetic.
        """
        first, *rest = self._layers[::2]
        inputs = self._states(observations) if self._looks_up else observations.flatten(1).float()
        q, hidden = _look_up(first, inputs) if self._looks_up else first.forward(inputs), []
        for layer in rest:
            hidden.append(q.relu_())
            q = layer.forward(q)

        def backpropagate(error: Tensor) -> list[Tensor]:
            later: list[Tensor] = []
            for layer, features in zip(rest[::-1], hidden[::-1], strict=True):
                later[:0] = error.t().mm(features), error.sum(0)
                error = error.mm(layer.weight).mul_(features.sign())
            if self._looks_up:
                columns = torch.zeros_like(first.weight).index_add_(1, inputs, error.t())
                return [columns, error.sum(0), *later]
            return [error.t().mm(inputs), error.sum(0), *later]

        return q, backpropagate

    def _states(self, observations: Tensor) -> Tensor:
        states = observations.view(-1).long()
        return states - self._first_state if self._first_state else states

    def _image_features(self, images: Tensor) -> Tensor:
        extractor = self.network.features_extractor
        if images.dtype != torch.uint8:
            return extractor(images / 255)
        if type(extractor) in BYTE_EXTRACTORS.values():
            return extractor(images)
        return extractor(_channels_last(images, torch.bfloat16 if self._in_bf16 else torch.float32))


def _look_up(layer: nn.Linear, states: Tensor) -> Tensor:
    """The layer's output for the states made one-hot."""
    if states.is_cuda:  # there `index_select` sums its gradients in no fixed order
        return nn.functional.embedding(states, layer.weight.t()) + layer.bias
    return layer.weight.index_select(1, states).t() + layer.bias


def _channels_last(images: Tensor, dtype: torch.dtype) -> Tensor:
    """Bytes as shares of 255. On a CPU, stacking the channels is twice as quick as `to`."""
    if not images.is_cpu:
        return images.to(dtype, memory_format=torch.channels_last).div_(255)
    if len(images) == 1 and dtype == torch.float32:  # one image convolves sooner as it is
        return images / 255
    return torch.stack(images.unbind(1), dim=-1).to(dtype).div_(255).permute(0, 3, 1, 2)
