"""Observations with their action values. Large observations are drawn when a batch needs them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose
from torch import Tensor

from qcade.agents.deep import devices
from qcade.envs.platformer.observations import form_of, observe_histories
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
    facts: EnvFacts
    states: np.ndarray

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return self.facts.observations(self.states[numbers])


@dataclass
class LevelExamples(Examples):
    """The platformer's: each is the last four states of a rollout on one of the levels."""

    kind: str
    tiles: np.ndarray  # [levels, columns, 16]
    levels: np.ndarray  # [examples]
    keys: np.ndarray  # [examples, 4]

    def observations(self, numbers: np.ndarray) -> np.ndarray:
        return observe_histories(self.kind, self.tiles, self.levels[numbers], self.keys[numbers])

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        shape, dtype = form_of(self.kind)
        if shape != space.shape:
            return super().inputs(numbers, space, device)
        batch = devices.staged((len(numbers), *shape), dtype, device)
        observe_histories(
            self.kind, self.tiles, self.levels[numbers], self.keys[numbers], batch.numpy()
        )
        return devices.send(batch, device)

    def sample(self, rng: np.random.Generator) -> Arrays:
        each = self.q[0].nbytes + self.keys[0].nbytes + self.levels.itemsize
        numbers = rng.permutation(len(self.q))[: MOST_KEPT_BYTES // each]
        chosen = {name: getattr(self, name)[numbers] for name in ("q", "levels", "keys")}
        return {**chosen, "tiles": self.tiles}


def restore(arrays: dict[str, Any], kind: str | None) -> Examples:
    if "observations" in arrays:
        return StoredExamples(arrays["q"], arrays["observations"])
    return LevelExamples(arrays["q"], str(kind), arrays["tiles"], arrays["levels"], arrays["keys"])
