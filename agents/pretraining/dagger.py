"""Lessons on the platformer: the network plays, and a teacher labels the states that it visits.

This is DAgger (Ross, Gordon and Bagnell, 2011). A network that has only seen the teacher's own
line does not know how to recover once it has left it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qcade.agents.deep.datasets import LevelExamples
from qcade.envs.platformer.observations import STACK
from qcade.envs.platformer.physics import NUM_ACTIONS
from qcade.envs.platformer.vector import PlatformerVectorEnv
from qcade.evaluation.inspection import EnvFacts

Label = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from levels' places and keys to Q

_PLAYERS = 256
_SLIP = 0.08  # random actions, for variety
_MOST_EXAMPLES = 1_000_000


class LevelLessons:
    def __init__(self, facts: EnvFacts, numbers: Sequence[int], label: Label, seed: int) -> None:
        world, kind = facts.base.world, facts.base.games.kind
        arguments = {**world.arguments, "slip": max(_SLIP, world.slip)}
        if world.drawn is None:
            arguments["levels"] = numbers
        # Twice what a level takes, so that a network that is stuck does not fill the lessons.
        limit = 2 * (world.steps_to_goal or 110) + 40
        self._envs = PlatformerVectorEnv(_PLAYERS, kind, None, limit, "SameStep", **arguments)
        self._seen, _ = self._envs.reset(seed=seed)
        self._label = label
        self.examples = LevelExamples(
            np.empty((0, NUM_ACTIONS), np.float32), kind, world.stacked(numbers),
            np.empty(0, np.int32), np.empty((0, STACK), np.int64),
        )  # fmt: skip

    def play(self, count: int, act: Callable[[np.ndarray], np.ndarray] | None) -> LevelExamples:
        """Add about that many examples. Without `act`, the teacher plays."""
        records, levels, keys = self._envs.games.records, [], []
        for _ in range(-(-count // _PLAYERS)):
            levels.append(records["turn"].astype(np.int32))
            keys.append(records["keys"].copy())
            actions = (
                act(self._seen)
                if act
                else self._label(levels[-1], keys[-1][:, -1].copy()).argmax(axis=1)
            )
            self._seen = self._envs.step(actions)[0]
        new = {"levels": np.concatenate(levels), "keys": np.concatenate(keys)}
        new["q"] = self._label(new["levels"], new["keys"][:, -1].copy())
        for name, values in new.items():
            setattr(
                self.examples,
                name,
                np.concatenate([getattr(self.examples, name), values])[-_MOST_EXAMPLES:],
            )
        return self.examples
