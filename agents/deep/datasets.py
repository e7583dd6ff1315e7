"""Observations with their action values. Large observations are drawn when a batch needs them."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose
from torch import Tensor

from qcade.agents.deep import devices
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.inspection import EnvFacts

Arrays = dict[str, np.ndarray]
MOST_KEPT_BYTES = 16 << 20


@dataclass
class Examples:
    q: np.ndarray  # [examples, actions]

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        """As a model with that observation space takes them."""
        return devices.send(maybe_transpose(self.observations(numbers), space), device)

    def sample(self, rng: np.random.Generator) -> Arrays:
        """A bounded sample as plain arrays, from which `restore` makes examples again."""
        each = self.observations(np.zeros(1, np.int64)).nbytes + self.q[0].nbytes
        numbers = rng.permutation(len(self.q))[: max(1, MOST_KEPT_BYTES // each)]
        return {"q": self.q[numbers], "observations": self.observations(numbers)}


@dataclass
class StoredExamples(Examples):
    stored: np.ndarray

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return self.stored.take(numbers, axis=0)


@dataclass
class StateExamples(Examples):
    """Any env's that can show a state, through its wrappers."""

    facts: EnvFacts
    states: np.ndarray

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return self.facts.observe(self.states[numbers])


@dataclass
class PackedExamples(Examples):
    """A game's own observations, of states as `SolvableEnv.pack` stores them."""

    env: SolvableEnv
    packed: Arrays
    states: np.ndarray | None = None  # before they were packed

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return self.env.observe_packed(self.packed, numbers)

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
        numbers = rng.permutation(len(self.q))[
            : MOST_KEPT_BYTES // (self.q[0].nbytes + self.states[0].nbytes)
        ]
        return {"q": self.q[numbers], **self.env.pack(self.states[numbers])}

    @property
    def origin(self) -> dict[str, Any]:
        """What `restore` needs beside the arrays."""
        return {"id": self.env.spec and self.env.spec.id, "arguments": self.env.arguments}


def restore(arrays: Arrays, origin: dict[str, Any] | None) -> Examples:
    """The arrays may come from a file, so only a registered id is made, and it checks them."""
    if origin is None:
        return StoredExamples(arrays["q"], arrays["observations"])
    env: Any = gym.make(gym.registry[origin["id"]], **origin["arguments"]).unwrapped
    env.check_packed(arrays)
    return PackedExamples(arrays["q"], env, {k: v for k, v in arrays.items() if k != "q"})
