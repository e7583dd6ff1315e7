"""Observations with their action values. Large observations are drawn when a batch needs them."""

from collections.abc import Callable, Sequence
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

    def sample(self, rng: np.random.Generator) -> dict[str, Any]:
        """A bounded sample: plain `arrays` and their `origin`, which `restore` takes."""
        each = self.observations(np.zeros(1, np.int64)).nbytes + self.q[0].nbytes
        numbers = rng.permutation(len(self.q))[: max(1, MOST_KEPT_BYTES // each)]
        arrays = {"q": self.q[numbers], "observations": self.observations(numbers)}
        return {"arrays": arrays, "origin": None}


def stored(q: np.ndarray, observations: np.ndarray) -> Examples:
    return Examples(q, partial(observations.take, axis=0))


class PackedExamples(Examples):
    """A game's own observations, of states as `SolvableEnv.pack` stores them."""

    def __init__(self, q: np.ndarray, env: SolvableEnv, packed: Arrays) -> None:
        super().__init__(q, partial(env.observe_packed, packed))
        self.env, self.packed = env, packed

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        own: Any = self.env.observation_space
        if own.shape != space.shape:
            return super().inputs(numbers, space, device)
        batch = devices.staged((len(numbers), *own.shape), own.dtype, device)
        room = batch.numpy()
        drawn = self.env.observe_packed(self.packed, numbers, room)
        return devices.send(batch if drawn is room else drawn, device)


def packed_sample(parts: Sequence[tuple[SolvableEnv, np.ndarray, np.ndarray]]) -> dict[str, Any]:
    """As `Examples.sample`, from the env, the states and the Q of each variant of a game."""
    arrays = {
        f"{i}.{name}": array
        for i, (env, states, q) in enumerate(parts)
        for name, array in {"q": q, **env.pack(states)}.items()
    }
    origin = [{"id": env.spec and env.spec.id, "arguments": env.arguments} for env, _, _ in parts]
    return {"arrays": arrays, "origin": origin}


def restore(arrays: Arrays, origin: Any) -> list[Examples]:
    """The arrays may come from a file, so only a registered id is made, and it checks them."""
    if origin is None:
        return [stored(arrays["q"], arrays["observations"])]
    if isinstance(origin, list):
        return [_unpacked(below(str(i), arrays), own) for i, own in enumerate(origin)]
    return [_unpacked(arrays, origin)]


def _unpacked(arrays: Arrays, origin: dict[str, Any]) -> Examples:
    env: Any = gym.make(gym.registry[origin["id"]], **origin["arguments"]).unwrapped
    env.check_packed(arrays)
    return PackedExamples(arrays["q"], env, {k: v for k, v in arrays.items() if k != "q"})


def below(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
