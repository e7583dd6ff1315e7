"""The steps that PQN has just played. Observations stay where the network is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qcade.agents.deep.devices import send
from qcade.evaluation.inspection import training_facts


class Rollout:
    """Its arrays are [time, env]."""

    def __init__(self, model: Any) -> None:
        self._policy, self._device = model.policy, model.device
        shape = model.n_steps, model.n_envs
        self.actions = np.zeros(shape, np.int64)
        self.rewards, self.next_values = np.zeros((2, *shape), np.float32)
        self.terminated, self.truncated = np.zeros((2, *shape), bool)
        self._starts = np.zeros((model.n_steps + 1, model.n_envs), bool)
        self._seen: dict[str | None, Tensor] = {}  # by a Dict's keys, or else under None
        self._idles = getattr(model.env.unwrapped, "has_idle_steps", False)
        facts = training_facts(model) if model.device.type == "cuda" else None
        # Three frames of each stack are on the card already.
        self.sends_newest_frame = bool(
            facts and facts.solvable and facts.solvable.stacks_frames and not facts.altered
        )

    def observe(self, t: int, observations: Any, starts: Any) -> Any:
        """Keep what the envs show before step t, and return it as the network takes it."""
        self._starts[t] = starts
        if self.sends_newest_frame and t:
            newest, stacks = send(observations[:, -1:], self._device), self._seen[None]
            shifted = torch.cat([stacks[t - 1, :, 1:], newest], dim=1)
            began = send(self._starts[t, :, None, None, None], self._device)
            return torch.where(began, newest, shifted, out=stacks[t])
        if isinstance(observations, np.ndarray):
            parts: Any = {None: send(observations, self._device)}
        else:
            parts = self._policy.obs_to_tensor(observations)[0]
        for key, part in parts.items():
            if key not in self._seen:
                self._seen[key] = part.new_empty((len(self._starts), *part.shape))
            self._seen[key][t] = part
        return parts.get(None, parts)

    def record(
        self, t: int, actions: np.ndarray, rewards: np.ndarray, next_values: np.ndarray,
        terminated: np.ndarray, truncated: np.ndarray,
    ) -> None:  # fmt: skip
        self.actions[t], self.rewards[t], self.next_values[t] = actions, rewards, next_values
        self.terminated[t], self.truncated[t] = terminated, truncated

    def batches(
        self, returns: np.ndarray, size: int, epochs: int
    ) -> Iterator[tuple[Any, Tensor, Tensor]]:
        """Observations, actions and returns. Each epoch has every transition once."""
        # Where an env resets in the step after an end, that step is no transition.
        steps = np.flatnonzero(~(self._starts[:-1] & self._idles))
        actions, targets = (send(array.ravel(), self._device) for array in (self.actions, returns))
        for _ in range(epochs if len(steps) else 0):
            order = send(np.random.permutation(steps), self._device)  # noqa: NPY002
            for rows in order.tensor_split(max(round(len(steps) / size), 1)):
                seen = {k: x.flatten(0, 1).index_select(0, rows) for k, x in self._seen.items()}
                yield seen.get(None, seen), actions[rows], targets[rows]
