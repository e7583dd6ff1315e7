"""SB3's Q-networks for PQN: with LayerNorm, and without a target network."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import CombinedExtractor, NatureCNN
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn


def normalised(layers: nn.Sequential) -> nn.Sequential:
    """With LayerNorm before each activation. After a convolution that is GroupNorm of one group."""
    result = nn.Sequential()
    for i, layer in enumerate(layers, 1):
        result.append(layer)
        if i < len(layers) and isinstance(layer, nn.Linear):
            result.append(nn.LayerNorm(layer.out_features))
        elif isinstance(layer, nn.Conv2d):
            result.append(nn.GroupNorm(1, layer.out_channels))
    return result


class PQNPolicy(DQNPolicy):
    def _build(self, lr_schedule: Schedule) -> None:
        self.q_net = self.make_q_net()
        optimizer: Any = self.optimizer_class
        self.optimizer = optimizer(self.q_net.parameters(), lr_schedule(1), **self.optimizer_kwargs)

    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        network.q_net = normalised(network.q_net)
        with torch.no_grad():  # or the first targets would be mostly the network's own noise
            network.q_net[-1].get_parameter("weight").mul_(0.1)
        for part in network.features_extractor.modules():
            if type(part) is NatureCNN:
                part.cnn, part.linear = normalised(part.cnn), normalised(part.linear)
        return network


class PQNCnnPolicy(PQNPolicy):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **{"features_extractor_class": NatureCNN, **settings})


class PQNMultiInputPolicy(PQNPolicy):
    """SB3 knows no Tuple, so the network sees one as a Dict with the keys "0", "1" and so on."""

    def __init__(self, observation_space: spaces.Space, *arguments: Any, **settings: Any) -> None:
        if isinstance(observation_space, spaces.Tuple):
            observation_space = spaces.Dict({str(i): s for i, s in enumerate(observation_space)})
        settings = {"features_extractor_class": CombinedExtractor, **settings}
        super().__init__(observation_space, *arguments, **settings)

    def obs_to_tensor(self, observation: Any) -> tuple[Any, bool]:
        if isinstance(observation, list):  # of tuples
            observation = tuple(zip(*observation, strict=True))
        if isinstance(observation, tuple):
            observation = {str(i): np.asarray(part) for i, part in enumerate(observation)}
        return super().obs_to_tensor(observation)
