"""Observations with their action values. Large observations are drawn when a batch needs them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose
from torch import Tensor

from qcade.agents.deep import devices
from qcade.envs.solvable import Arrays, SolvableEnv

MOST_KEPT_BYTES = 16 << 20


@dataclass
class Examples:
    q: np.ndarray  # [examples, actions]
    observations: Callable[[np.ndarray], np.ndarray]  # from the numbers of examples

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        """As a model with that observation space takes them."""
        return devices.send(maybe_transpose(self.observations(numbers), space), device)

    def sample(self, rng: np.random.Generator) -> Arrays:
        """A bounded sample as plain arrays, from which `restore` makes examples again."""
        each = self.observations(np.zeros(1, np.int64)).nbytes + self.q[0].nbytes
        numbers = rng.permutation(len(self.q))[: max(1, MOST_KEPT_BYTES // each)]
        return {"q": self.q[numbers], "observations": self.observations(numbers)}


def stored(q: np.ndarray, observations: np.ndarray) -> Examples:
    return Examples(q, partial(observations.take, axis=0))


class PackedExamples(Examples):
    """A game's own observations, of `states` as `SolvableEnv.pack` stores them."""

    def __init__(
        self, q: np.ndarray, env: SolvableEnv, packed: Arrays, states: np.ndarray | None = None
    ) -> None:
        super().__init__(q, partial(env.observe_packed, packed))
        self.env, self.packed, self.states = env, packed, states

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        own: Any = self.env.observation_space
        if own.shape != space.shape:
            return super().inputs(numbers, space, device)
        batch = devices.staged((len(numbers), *own.shape), own.dtype, device)
        room = batch.numpy()
        drawn = self.env.observe_packed(self.packed, numbers, room)
        return devices.send(batch if drawn is room else drawn, device)

    def sample(self, rng: np.random.Generator) -> Arrays:
        assert self.states is not None
        each = self.states[0].nbytes + self.q[0].nbytes
        numbers = rng.permutation(len(self.q))[: MOST_KEPT_BYTES // each]
        return {"q": self.q[numbers], **self.env.pack(self.states[numbers])}

    @property
    def origin(self) -> dict[str, Any]:
        """What `restore` needs beside the arrays."""
        return {"id": self.env.spec and self.env.spec.id, "arguments": self.env.arguments}


def restore(arrays: Arrays, origin: dict[str, Any] | None) -> Examples:
    """The arrays may come from a file, so only a registered id is made, and it checks them."""
    if origin is None:
        return stored(arrays["q"], arrays["observations"])
    env: Any = gym.make(gym.registry[origin["id"]], **origin["arguments"]).unwrapped
    env.check_packed(arrays)
    return PackedExamples(arrays["q"], env, {k: v for k, v in arrays.items() if k != "q"})
