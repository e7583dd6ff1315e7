"""One fast way to run any of SB3's Q-networks."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import QNetwork
from torch import Tensor, nn

from qcade.agents.deep.devices import has_bf16, send
from qcade.agents.deep.graphs import Graphed
from qcade.agents.deep.networks import Fovea
from qcade.envs.jit import kernel


class QFunction(nn.Module):
    """What a `QNetwork` computes, with the same weights and less work.

    A Discrete observation picks a column of the first layer and is never made one-hot. Images go
    channels last and, with `mixed_precision`, through the extractor in bfloat16. The head stays in
    float32, since bfloat16 could not tell the values of two actions apart.
    """

    def __init__(self, network: QNetwork, mixed_precision: bool) -> None:
        super().__init__()
        self.network = network
        self._layers: list[Any] = list(network.q_net)
        self._plain = type(network) is QNetwork and not network._forward_hooks
        space, flat = (
            network.observation_space,
            type(network.features_extractor) is FlattenExtractor,
        )
        self._looks_up = (
            flat and isinstance(space, spaces.Discrete) and type(self._layers[0]) is nn.Linear
        )
        self._first_state = int(space.start) if isinstance(space, spaces.Discrete) else 0
        self._sees_images = is_image_space(space) and network.normalize_images
        self._takes_vectors = flat and isinstance(space, spaces.Box) and not self._sees_images
        self._device = network.device
        self._in_bf16 = bool(mixed_precision) and has_bf16(self._device)
        self._arrays = self._as_arrays()
        self._graphed = Graphed(self._without_gradients, network)

    def _as_arrays(self) -> list[tuple[np.ndarray, np.ndarray]] | None:
        """Views of a small ReLU network's weights, which the optimizer changes in place."""
        linear, between = self._layers[::2], self._layers[1::2]
        simple = {type(layer) for layer in linear} == {nn.Linear} and {*map(type, between)} <= {
            nn.ReLU
        }
        if not (
            simple
            and self._plain
            and self._device.type == "cpu"
            and (self._looks_up or self._takes_vectors)
        ):
            return None
        return [(layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in linear]

    def values(self, observations: Any) -> np.ndarray:
        """For a batch. An array comes from a loop of ours, which on a card replays a graph."""
        if isinstance(observations, np.ndarray):
            return self._graphed(send(observations, self._device)).cpu().numpy()
        return self._without_gradients([], observations).cpu().numpy()

    def _without_gradients(self, _weights: list[Tensor], observations: Any) -> Tensor:
        with torch.no_grad():
            return self.forward(observations)

    def greedy(self, observations: Any) -> np.ndarray:
        """The best action for each of a batch. For a few, NumPy takes a fifth of torch's time."""
        few = isinstance(observations, np.ndarray) and len(observations) <= 8
        if self._arrays is None or not few:
            return self.values(observations).argmax(axis=1)
        (weights, bias), *rest = self._arrays
        if self._looks_up:
            values = weights[observations - self._first_state] + bias
        else:
            values = observations.reshape(len(observations), -1).astype(np.float32) @ weights + bias
        for weights, bias in rest:
            values = np.maximum(values, 0) @ weights + bias
        return values.argmax(axis=1)

    def forward(self, observations: Any) -> Tensor:
        if not self._plain:
            return self.network(observations)
        layers = self._layers
        if self._looks_up:
            states = observations.view(-1).long()
            states = states - self._first_state if self._first_state else states
            features = _columns(layers[0].weight, states) + layers[0].bias
            layers = layers[1:]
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

    def _image_features(self, images: Tensor) -> Tensor:
        extractor = self.network.features_extractor
        if isinstance(extractor, Fovea) and images.dtype == torch.uint8:
            return extractor(images)
        # An extractor of the user's own may use `view`, which needs the usual layout.
        if (
            type(extractor).__module__.startswith("stable_baselines3")
            and images.dtype == torch.uint8
        ):
            return extractor(
                _channels_last(images, torch.bfloat16 if self._in_bf16 else torch.float32)
            )
        return extractor(images / 255)


def _columns(weight: Tensor, states: Tensor) -> Tensor:
    if weight.is_cuda:  # there `index_select` sums its gradients in no fixed order
        return nn.functional.embedding(states, weight.t())
    return weight.index_select(1, states).t()


def _channels_last(images: Tensor, dtype: torch.dtype) -> Tensor:
    """Bytes as shares of 255. On a CPU, torch's own way takes longer than the convolutions."""
    if images.device.type != "cpu" or not images.is_contiguous():
        return images.to(dtype, memory_format=torch.channels_last).div_(255)
    count, channels, height, width = images.shape
    if count == 1 and dtype == torch.float32:  # one image convolves sooner as it is
        return images / 255
    out = torch.empty((count, height, width, channels), dtype=dtype)
    bits = torch.int16 if dtype == torch.bfloat16 else torch.int32  # NumPy has no bfloat16
    shares = (torch.arange(256) / 255).to(dtype).view(bits)
    _interleave(images.flatten(2).numpy(), shares.numpy(), out.view(bits).flatten(1, 2).numpy())
    return out.permute(0, 3, 1, 2)


@kernel
def _interleave(images: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    count, channels, pixels = images.shape
    for image in range(count):
        for channel in range(channels):
            for pixel in range(pixels):
                out[image, pixel, channel] = shares[images[image, channel, pixel]]
