"""DAgger (Ross, Gordon and Bagnell, 2011): the network plays, and a teacher labels what it visits.

A network that has seen only the teacher's own line cannot recover once it has left it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from qcade.agents.deep.datasets import Examples, PackedExamples
from qcade.envs.solvable import states_of
from qcade.evaluation import wrappers
from qcade.evaluation.inspection import EnvFacts

Label = Callable[[np.ndarray], np.ndarray]  # from states to Q

_ENVS = 256
_EPSILON = 0.08  # random actions, for variety
_MOST_EXAMPLES = 1_000_000


def state_examples(q: np.ndarray, facts: EnvFacts, states: np.ndarray) -> Examples:
    """For any env that can show a state, through its wrappers."""
    return Examples(q, lambda numbers: facts.observe(states[numbers]))


class DAgger:
    def __init__(self, facts: EnvFacts, levels: Sequence[int], label: Label, seed: int) -> None:
        self._facts, self._key, self._label = facts, facts.require_key(), label
        # Twice what a level takes, so that a network that is stuck does not fill the dataset.
        usual = facts.settings.episode_steps
        limit = 2 * usual if usual else facts.episode_limit(None)
        chosen = {"levels": list(levels)} if len(self._key.levels) > 1 else {}
        self._envs = self._key.make_vec(_ENVS, limit, "SameStep", **chosen)
        self._seen, self._rng = self._envs.reset(seed=seed)[0], np.random.default_rng(seed)
        self._states = states_of(self._envs)[:0]
        self._q = np.empty((0, len(facts.action_names)), np.float32)

    def play(self, count: int, act: Callable[[np.ndarray], np.ndarray] | None) -> Examples:
        """All examples so far, with about that many more. Without `act`, the teacher plays."""
        states, outer = [], self._facts.observation_wrappers
        for _ in range(-(-count // _ENVS)):
            states.append(states_of(self._envs))
            if act is None:
                actions = self._label(states[-1]).argmax(axis=1)
            else:
                actions = act(wrappers.applied(outer, self._seen))
            random = self._rng.integers(self._q.shape[1], size=_ENVS)
            explores = self._rng.random(_ENVS) < _EPSILON
            self._seen = self._envs.step(np.where(explores, random, actions))[0]
        new = np.concatenate(states)
        self._states = np.concatenate([self._states, new])[-_MOST_EXAMPLES:]
        self._q = np.concatenate([self._q, self._label(new)], dtype=np.float32)[-_MOST_EXAMPLES:]
        if outer:
            return state_examples(self._q, self._facts, self._states)
        return PackedExamples(self._q, self._key, self._key.pack(self._states), self._states)
