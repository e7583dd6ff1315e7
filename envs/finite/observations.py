"""States as features or pixels."""

from typing import Any

import numpy as np
from gymnasium import spaces

from qcade import checks
from qcade.envs.finite.world import World

KINDS = ("index", "features", "pixels")
_KEPT_BYTES = 64 << 20


class Observer:
    """Turns states into fresh observations. A small world's are computed once and kept."""

    def __init__(self, world: World, kind: str) -> None:
        self.world = world
        self.kind = checks.choice("obs", kind, KINDS)
        self.space: spaces.Space = spaces.Discrete(world.mdp.num_states)
        self._kept: np.ndarray | None = None
        if kind == "index":
            return
        sample = self._compute(np.zeros(1, np.int64))[0]
        self.space = spaces.Box(0, 255 if kind == "pixels" else 1, sample.shape, sample.dtype)
        if sample.nbytes * world.mdp.num_states <= _KEPT_BYTES:
            self._kept = self._compute(np.arange(world.mdp.num_states))

    def one(self, state: int) -> Any:
        if self.kind == "index":
            return state
        if self._kept is None:
            return self._compute(np.array([state]))[0]
        return self._kept[state].copy()

    def many(self, states: np.ndarray) -> np.ndarray:
        if self.kind == "index":
            return states.copy()
        return self._compute(states) if self._kept is None else self._kept.take(states, axis=0)

    def _compute(self, states: np.ndarray) -> np.ndarray:
        if self.kind == "features":
            return np.asarray(self.world.features(states), np.float32)
        return np.stack([self.world.scene.picture(state, small=True) for state in states.tolist()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Observer, (self.world, self.kind)
