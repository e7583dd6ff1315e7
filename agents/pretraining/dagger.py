"""DAgger (Ross, Gordon and Bagnell, 2011): the network plays, and a teacher labels what it visits.

A network that has seen only the teacher's own line cannot recover once it has left it.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qcade.agents.deep.datasets import Examples, PackedExamples, stored
from qcade.envs.solvable import states_of
from qcade.evaluation import wrappers
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import EnvFacts, inspect_env

Label = Callable[[np.ndarray], np.ndarray]  # from states to Q
Act = Callable[[np.ndarray], np.ndarray]  # from observations to actions

_ENVS, _COPIES = 256, 32
_EPSILON = 0.08  # random actions, for variety
_MOST_EXAMPLES = 1_000_000
_MOST_OBSERVED_BYTES = 1 << 30


def state_examples(q: np.ndarray, facts: EnvFacts, states: np.ndarray) -> Examples:
    """For any env that can show a state, through its wrappers."""
    return Examples(q, lambda numbers: facts.observe(states[numbers]))


class DAgger:
    """Where the state fixes the observation, so that only states need be kept."""

    def __init__(self, facts: EnvFacts, levels: Sequence[int], label: Label, seed: int) -> None:
        self._facts, self._key, self._label = facts, facts.require_key(), label
        chosen = {"levels": list(levels)} if len(self._key.levels) > 1 else {}
        self._envs = self._key.make_vec(_ENVS, _limit(facts), "SameStep", **chosen)
        self._seen, self._rng = self._envs.reset(seed=seed)[0], np.random.default_rng(seed)
        self._states = states_of(self._envs)[:0]
        self._q = np.empty((0, len(facts.action_names)), np.float32)

    def play(self, count: int, act: Act | None) -> Examples:
        """All examples so far, with about that many more. Without `act`, the teacher plays."""
        states, outer = [], self._facts.observation_wrappers
        for _ in range(-(-count // _ENVS)):
            states.append(states_of(self._envs))
            if act is None:
                actions = self._label(states[-1]).argmax(axis=1)
            else:
                actions = act(wrappers.applied(outer, self._seen))
            self._seen = self._envs.step(_explore(actions, self._q.shape[1], self._rng))[0]
        new = np.concatenate(states)
        self._states = np.concatenate([self._states, new])[-_MOST_EXAMPLES:]
        self._q = np.concatenate([self._q, self._label(new)], dtype=np.float32)[-_MOST_EXAMPLES:]
        if outer:
            return state_examples(self._q, self._facts, self._states)
        return PackedExamples(self._q, self._key, self._key.pack(self._states), self._states)


class ObservedDAgger:
    """For wrappers with memory or noise: it plays copies of the env, and keeps what they show."""

    def __init__(self, facts: EnvFacts, levels: Sequence[int], label: Label, seed: int) -> None:
        self._envs = copies_of(facts.env, _COPIES) or [facts.env]
        self._keys = [inspect_env(env.unwrapped).require_key() for env in self._envs]
        self._label, self._limit, self._rng = label, _limit(facts), np.random.default_rng(seed)
        self._levels = itertools.cycle(levels) if len(self._keys[0].levels) > 1 else None
        space: Any = facts.env.observation_space
        self._seen = np.empty((len(self._envs), *space.shape), space.dtype)
        self._elapsed = np.zeros(len(self._envs), int)
        for i in range(len(self._envs)):
            self._reset(i, seed + i)
        room = min(_MOST_EXAMPLES, _MOST_OBSERVED_BYTES // self._seen[0].nbytes)
        self._observations = np.empty((room, *space.shape), space.dtype)
        self._q = np.empty((room, len(facts.action_names)), np.float32)
        self._played = 0

    def play(self, count: int, act: Act | None) -> Examples:
        """As `DAgger.play`. The oldest examples make way."""
        states, rows = [], []
        for _ in range(-(-min(count, len(self._q)) // len(self._envs))):
            states.append(np.stack([key.state() for key in self._keys]))
            rows.append((self._played + np.arange(len(self._envs))) % len(self._q))
            self._observations[rows[-1]] = self._seen
            self._played += len(self._envs)
            actions = self._label(states[-1]).argmax(axis=1) if act is None else act(self._seen)
            for i, action in enumerate(_explore(actions, self._q.shape[1], self._rng).tolist()):
                self._seen[i], _, terminated, truncated, _ = self._envs[i].step(action)
                self._elapsed[i] += 1
                if terminated or truncated or self._elapsed[i] == self._limit:
                    self._reset(i)
        self._q[np.concatenate(rows)] = self._label(np.concatenate(states))
        return stored(self._q[: self._played], self._observations[: self._played])

    def _reset(self, i: int, seed: int | None = None) -> None:
        options = None if self._levels is None else {"level": next(self._levels)}
        self._seen[i], self._elapsed[i] = self._envs[i].reset(seed=seed, options=options)[0], 0


def _limit(facts: EnvFacts) -> int:
    """Twice what a level takes, so that a network that is stuck does not fill the dataset."""
    usual = facts.settings.episode_steps
    return 2 * usual if usual else facts.episode_limit(None)


def _explore(actions: np.ndarray, num_actions: int, rng: np.random.Generator) -> np.ndarray:
    random = rng.integers(num_actions, size=len(actions))
    return np.where(rng.random(len(actions)) < _EPSILON, random, actions)
