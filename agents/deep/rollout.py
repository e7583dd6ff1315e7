"""The steps that PQN has just played. Observations stay where the network is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from qcade.agents.deep.devices import send
from qcade.agents.deep.frames import FrameSender
from qcade.evaluation.inspection import training_facts


class Rollout:
    """Its arrays are [time, env]."""

    def __init__(self, model: Any) -> None:
        self._policy, self._device, self._envs = model.policy, model.device, model.env.unwrapped
        shape = model.n_steps, model.n_envs
        self.actions = np.zeros(shape, np.int64)
        self.rewards, self.next_values = np.zeros((2, *shape), np.float32)
        self.terminated, self.truncated, self._idled = np.zeros((3, *shape), bool)
        self._seen: dict[str | None, Tensor] = {}  # by a Dict's keys, or else under None
        self._send = FrameSender(model.device, training_facts(model))

    def observe(self, t: int, observations: Any, starts: Any) -> Any:
        """Keep what the envs show before step t, and return it as the network takes it."""
        if isinstance(observations, np.ndarray):
            parts: Any = {None: self._send(observations, starts if t else None)}
        else:
            parts = self._policy.obs_to_tensor(observations)[0]
        for key, part in parts.items():
            if key not in self._seen:
                self._seen[key] = part.new_empty((len(self.actions) + 1, *part.shape))
            self._seen[key][t] = part
        return parts.get(None, parts)

    def record(
        self, t: int, actions: np.ndarray, rewards: np.ndarray, next_values: np.ndarray,
        terminated: np.ndarray, truncated: np.ndarray,
    ) -> None:  # fmt: skip
        self.actions[t], self.rewards[t], self.next_values[t] = actions, rewards, next_values
        self.terminated[t], self.truncated[t] = terminated, truncated
        self._idled[t] = getattr(self._envs, "idled", False)  # a step that only reset the env

    def batches(
        self, returns: np.ndarray, size: int, epochs: int
    ) -> Iterator[tuple[Any, Tensor, Tensor]]:
        """Observations, actions and returns. Each epoch has every transition once."""
        steps = np.flatnonzero(~self._idled)
        actions, targets = (send(array.ravel(), self._device) for array in (self.actions, returns))
        for _ in range(epochs if len(steps) else 0):
            order = send(np.random.permutation(steps), self._device)  # noqa: NPY002
            for rows in order.tensor_split(max(round(len(steps) / size), 1)):
                seen = {k: x.flatten(0, 1).index_select(0, rows) for k, x in self._seen.items()}
                yield seen.get(None, seen), actions[rows], targets[rows]
