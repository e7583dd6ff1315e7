"""Networks of our own."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
)
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn
from torch.nn import functional

from qcade.agents.deep.patch_layer import PATCH, PatchEmbedding, is_traced


class Patches(BaseFeaturesExtractor):
    """For a small image of any game: one shared layer for each 4×4 patch, then two wide layers.

    It knows nothing of the game, and suits a view in which a place always means the same.
    """

    def __init__(
        self, observation_space: spaces.Box, features_dim: int = 256, channels: int = 16
    ) -> None:
        super().__init__(observation_space, features_dim)
        frames, height, width = observation_space.shape
        if height % PATCH or width % PATCH:
            raise ValueError(f"Patches needs sides divisible by {PATCH}, not {height}×{width}")
        self.patches = PatchEmbedding(frames, channels)
        self.combine = nn.Sequential(
            nn.Linear(height * width // PATCH**2 * channels, features_dim),
            nn.LayerNorm(features_dim),
            nn.ReLU(),
            nn.Linear(features_dim, features_dim),
            nn.LayerNorm(features_dim),
            nn.ReLU(),
        )

    def forward(self, images: Tensor) -> Tensor:
        """Takes bytes, or SB3's floats from 0 to 1."""
        return self.combine(self.patches(_as_bytes(images)))


def _as_bytes(images: Tensor) -> Tensor:
    if images.is_floating_point():
        if images.is_cpu and not is_traced() and images.amax() > 1:  # a GPU would be waited for
            raise ValueError("this network takes images as uint8, or as floats from 0 to 1")
        images = (images * 255).round().to(torch.uint8)
    return images.contiguous()


class Fovea(BaseFeaturesExtractor):
    """For the platformer's gray frames: looks only at a window that follows the hero.

    The hero is the brightest patch of the newest frame. An obstacle then looks the same at any
    height and scroll, so it has to be learned only once. The window is cut into patches that share
    one small layer, as in a convolution, and a wide layer combines them.
    """

    ROWS, COLUMNS, ABOVE, BEHIND, CHANNELS = 44, 44, 20, 6, 24
    _SEARCHED = 20  # the camera keeps the hero within so many pixels of the left edge
    _SCALE = 64  # a byte is divided by it

    def __init__(self, observation_space: spaces.Box, features_dim: int = 192) -> None:
        super().__init__(observation_space, features_dim)
        frames, self._height, _ = observation_space.shape
        self.patches = nn.Linear(frames * PATCH**2, self.CHANNELS)
        patches = self.ROWS * self.COLUMNS // PATCH**2
        self.combine = nn.Linear(patches * self.CHANNELS, features_dim)
        self.place = nn.Linear(2, features_dim, bias=False)

    def forward(self, stacks: Tensor) -> Tensor:
        """Takes bytes, or SB3's floats from 0 to 1."""
        from_sb3, stacks = stacks.is_floating_point(), _as_bytes(stacks)
        strip = stacks[:, -1, ::2, : self._SEARCHED : 2].to(torch.int16)
        strip = strip[:, :, :-1] + strip[:, :, 1:]  # the hero is two of these wide, and three high
        brightness = strip[:, :-2] + strip[:, 1:-1] + strip[:, 2:]
        best, across = brightness.flatten(1).argmax(dim=1), brightness.shape[-1]
        y, x = best // across * 2, best % across * 2

        window = self._cut(stacks, y - self.ABOVE, (x - self.BEHIND).clamp(min=0))
        seen = self._embed(window, from_sb3)
        place = torch.stack([y / self._height, x / self._SEARCHED], dim=1)
        return (self.combine(seen.view(len(stacks), -1)) + self.place(place)).relu_()

    def _embed(self, lines: Tensor, may_be_hooked: bool) -> Tensor:
        layer, device = self.patches, lines.device.type
        words = lines.view(torch.int32)  # four pixels move as one
        patches = words.movedim(-1, -3).contiguous().view(torch.uint8).view(-1, layer.in_features)
        casts = torch.is_autocast_enabled(device)
        patches = patches.to(torch.get_autocast_dtype(device) if casts else torch.float32)
        if may_be_hooked:
            return layer(patches / self._SCALE).relu()
        return functional.linear(patches, layer.weight / self._SCALE, layer.bias).relu_()

    def _cut(self, stacks: Tensor, top: Tensor, left: Tensor) -> Tensor:
        """[stacks, rows of patches, frames, 4 lines, width]. Edge rows repeat outwards."""
        count, frames, height, width = stacks.shape
        rows = (top[:, None] + torch.arange(self.ROWS, device=top.device)).clamp(0, height - 1)
        planes = torch.arange(count * frames, device=top.device).view(count, 1, frames, 1)
        starts = (planes * height + rows.view(count, -1, 1, PATCH)) * width
        starts = starts + left.view(-1, 1, 1, 1)
        lines = stacks.view(-1).unfold(0, self.COLUMNS, 1).index_select(0, starts.view(-1))
        return lines.view(count, -1, frames, PATCH, self.COLUMNS)


class ScalarExtractor(FlattenExtractor):
    """For a Box of shape (), whose batches have no axis for SB3 to flatten."""

    def forward(self, observations: Tensor) -> Tensor:
        return observations.reshape(-1, 1)


class CombinedScalarExtractor(CombinedExtractor):
    """For a Dict that holds such a Box."""

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        return super().forward(
            {key: part[:, None] if part.ndim == 1 else part for key, part in observations.items()}
        )


def scalar_network(space: spaces.Space) -> dict[str, Any]:
    """The `policy_kwargs` without which SB3's policies fail on a Box of shape ()."""
    if not has_scalar(space):
        return {}
    extractor = ScalarExtractor if isinstance(space, spaces.Box) else CombinedScalarExtractor
    return {"features_extractor_class": extractor}


def has_scalar(space: spaces.Space) -> bool:
    return any(isinstance(part, spaces.Box) and part.shape == () for part in parts_of(space))


def parts_of(space: spaces.Space) -> list[Any]:
    """The spaces in a Dict or a Tuple, or else the space itself."""
    if isinstance(space, spaces.Dict):
        return [*space.values()]
    return [*space] if isinstance(space, spaces.Tuple) else [space]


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


BYTE_EXTRACTORS = {"Fovea": Fovea, "Patches": Patches}  # they take an image's bytes as they are
