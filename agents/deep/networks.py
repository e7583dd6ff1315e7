"""Networks of our own."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn
from torch.nn import functional


class Fovea(BaseFeaturesExtractor):
    """For the platformer's gray frames: looks only at a window that follows the hero.

    The hero is the brightest patch of the newest frame. An obstacle then looks the same at any
    height and scroll, so it has to be learned only once. The window is cut into patches that share
    one small layer, as in a convolution, and a wide layer combines them.
    """

    ROWS, COLUMNS, ABOVE, BEHIND, PATCH, CHANNELS = 44, 44, 20, 6, 4, 24
    _SEARCHED = 20  # the camera keeps the hero within so many pixels of the left edge

    def __init__(self, observation_space: spaces.Box, features_dim: int = 192) -> None:
        super().__init__(observation_space, features_dim)
        frames, self._height, _ = observation_space.shape
        self.patches = nn.Linear(frames * self.PATCH**2, self.CHANNELS)
        patches = self.ROWS * self.COLUMNS // self.PATCH**2
        self.combine = nn.Linear(patches * self.CHANNELS, features_dim)
        self.place = nn.Linear(2, features_dim, bias=False)

    def forward(self, stacks: Tensor) -> Tensor:
        """Takes bytes, or SB3's floats from 0 to 1."""
        if stacks.is_floating_point():
            stacks = (stacks * 255).round().to(torch.uint8)
        strip = stacks[:, -1, ::2, : self._SEARCHED : 2].to(torch.int16)
        strip = strip[:, :, :-1] + strip[:, :, 1:]  # the hero is two of these wide, and three high
        brightness = strip[:, :-2] + strip[:, 1:-1] + strip[:, 2:]
        best, across = brightness.flatten(1).argmax(dim=1), brightness.shape[-1]
        y, x = best // across * 2, best % across * 2

        window = self._cut(stacks.contiguous(), y - self.ABOVE, (x - self.BEHIND).clamp(min=0))
        kind = torch.get_autocast_dtype(stacks.device.type)
        window = window.to(kind if torch.is_autocast_enabled(stacks.device.type) else torch.float32)
        seen = functional.linear(window, self.patches.weight / 64, self.patches.bias).relu_()
        place = torch.stack([y / self._height, x / self._SEARCHED], dim=1)
        return (self.combine(seen.view(len(stacks), -1)) + self.place(place)).relu_()

    def _cut(self, stacks: Tensor, top: Tensor, left: Tensor) -> Tensor:
        """[patches of all stacks, a patch's pixels in all frames]. Edge rows repeat outwards."""
        count, frames, height, width = stacks.shape
        rows = (top[:, None] + torch.arange(self.ROWS, device=top.device)).clamp(0, height - 1)
        planes = torch.arange(count * frames, device=top.device).view(count, 1, frames, 1)
        starts = (planes * height + rows.view(count, -1, 1, self.PATCH)) * width
        starts = starts + left.view(-1, 1, 1, 1)
        lines = stacks.view(-1).unfold(0, self.COLUMNS, 1).index_select(0, starts.view(-1))
        # A patch's four pixels in a line move as one int32, which is four times as quick.
        words = lines.view(torch.int32).view(-1, frames * self.PATCH, self.COLUMNS // self.PATCH)
        return words.transpose(1, 2).contiguous().view(torch.uint8).view(-1, frames * self.PATCH**2)


class DuelingHead(nn.Linear):
    """Q = V + A - mean A (Wang and others, 2016). The last output is V."""

    def forward(self, input: Tensor) -> Tensor:
        outputs = super().forward(input)
        advantages = outputs[:, :-1]
        return outputs[:, -1:] + advantages - advantages.mean(dim=1, keepdim=True)


class DuelingPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        network = super().make_q_net()
        last: Any = network.q_net[-1]
        network.q_net[-1] = DuelingHead(last.in_features, last.out_features + 1, device=self.device)
        return network
