"""The newest examples from DAgger, kept where the network is."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from qcade.agents.deep import datasets, devices
from qcade.agents.deep.datasets import MOST_KEPT_BYTES, Examples
from qcade.agents.pretraining.dagger import Labelled

_MOST_EXAMPLES = 1_000_000


class Pool(Examples):
    """A ring of observations, so that each is drawn and sent to the device only once.

    With `keeps_states`, its `sample` holds states, of which far more fit than of observations.
    """

    def __init__(self, first: list[Labelled], most_bytes: int, keeps_states: bool) -> None:
        seen, q = first[0].observations, first[0].q
        room = min(_MOST_EXAMPLES, most_bytes // (seen.shape[1:].numel() * seen.itemsize))
        self._seen = ring = seen.new_empty((room, *seen.shape[1:]))
        self._q, self._added = np.empty((room, q.shape[1]), np.float32), 0
        self._states: deque[tuple[Any, np.ndarray, np.ndarray]] = deque()
        self._keeps_states, self._state_bytes = keeps_states, 0
        super().__init__(self._q[:0], lambda numbers: _rows(ring, numbers).cpu().numpy())
        self.add(first)

    def add(self, steps: Iterable[Labelled]) -> None:
        for key, states, observations, q in steps:
            self._write(observations, q)
            if self._keeps_states and len(q):
                self._states.append((key, states, q))
                self._state_bytes += states.nbytes + q.nbytes
        while self._state_bytes > MOST_KEPT_BYTES:
            _, states, q = self._states.popleft()
            self._state_bytes -= states.nbytes + q.nbytes
        self.q = self._q[: self._added]

    def _write(self, observations: Tensor, q: np.ndarray) -> None:
        while len(q):
            first = self._added % len(self._q)
            count = min(len(q), len(self._q) - first)
            self._seen[first : first + count] = observations[:count]
            self._q[first : first + count] = q[:count]
            observations, q, self._added = observations[count:], q[count:], self._added + count

    def inputs(self, numbers: np.ndarray, space: spaces.Space, device: torch.device) -> Tensor:
        return _rows(self._seen, numbers)

    def sample(self, rng: np.random.Generator) -> dict[str, Any]:
        if not self._keeps_states:
            return super().sample(rng)
        parts = []
        for key in dict.fromkeys(key for key, _, _ in self._states):
            states, q = zip(*(step[1:] for step in self._states if step[0] is key), strict=True)
            parts.append((key, np.concatenate(states), np.concatenate(q)))
        return datasets.packed_sample(parts)


def _rows(ring: Tensor, numbers: np.ndarray) -> Tensor:
    return ring.index_select(0, devices.send(numbers, ring.device))
