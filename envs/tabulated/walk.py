"""Every state of an env, found by taking each action, with each draw, on a copy of it."""

import enum
import hashlib
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from qcade.envs.tabulated.copies import Copier
from qcade.envs.tabulated.draws import Enumeration, OutOfDraws, Script, ScriptedGenerator
from qcade.mdp import reachable
from qcade.mdp.reachable import show

Key = Callable[[Any], Any]
_MOST_SPELLED = 64  # numbers of an array that stand in a state; a larger one goes by its hash


def hashable(value: Any) -> Hashable:
    """With tuples in place of arrays, lists and dicts, and Python's numbers for NumPy's."""
    if isinstance(value, np.ndarray) and value.size > _MOST_SPELLED and value.dtype != object:
        return hashlib.blake2b(value.tobytes(), digest_size=12).hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return tuple((name, hashable(value[name])) for name in sorted(value, key=str))
    if isinstance(value, list | tuple):
        return tuple(map(hashable, value))
    if isinstance(value, set):
        return frozenset(value)
    by_identity = type(value).__eq__ is object.__eq__ and not isinstance(value, enum.Enum | type)
    if (by_identity and value is not None) or not isinstance(value, Hashable):
        raise ValueError(
            f"a state cannot hold a {type(value).__name__}, which does not hash by its value. "
            "Let key give numbers, text, tuples or arrays"
        )
    return value


class Result(NamedTuple):
    """Of one reset or step."""

    state: Hashable
    seen: Hashable  # the observation
    reward: float
    terminated: bool
    truncated: bool


class Origin(NamedTuple):
    """How a state was first reached. A start has no action."""

    before: Hashable
    action: int | None
    script: Script
    steps: int


class Snapshots:
    """A copy of the env in any state, made by playing the way to it again."""

    def __init__(self, env: gym.Env) -> None:
        self.copier = Copier()
        self.root = self.copier.dump(env)
        self.origins: dict[Hashable, Origin] = {}

    def env_in(self, state: Hashable) -> gym.Env:
        path = [self.origins[state]]
        while path[-1].action is not None:
            path.append(self.origins[path[-1].before])
        snapshot = self.root
        for origin in reversed(path):
            env = self.copier.load(snapshot, ScriptedGenerator(origin.script))
            env.reset() if origin.action is None else env.step(origin.action)
            snapshot = self.copier.dump(env)
        return env

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Walk:
    """Its results are `starts`, `transitions`, each state's observation, and the time `limit`."""

    def __init__(
        self, env: gym.Env, key: Key | None, max_states: int, progress: Callable[[str], None]
    ) -> None:
        self.snapshots, self._key, self._progress = Snapshots(env), key, progress
        self.num_actions = int(env.action_space.n)  # type: ignore[attr-defined]
        self.observations: dict[Hashable, Any] = {}
        self.seen: dict[Hashable, Hashable] = {}
        self.limit: int | None = None
        self._waiting: dict[Hashable, bytes] = {}
        self._live: set[Hashable] = set()
        self._global_state = _global_random_state()
        self.starts = {state: p for p, state, _, _ in self._visit(None, None, self.snapshots.root)}
        self.transitions = reachable.explore(self._step, self.starts, self.num_actions, max_states)

    def play(self, env: gym.Env, action: int | None, seed: int | None = None) -> tuple[Result, Any]:
        """One step, or a reset for None, and its observation."""
        answer: Any = env.reset(seed=seed) if action is None else env.step(action)
        if not isinstance(answer, tuple) or len(answer) != (2 if action is None else 5):
            raise ValueError(
                "reset must return (observation, info), and step (observation, reward, terminated, "
                f"truncated, info), not {show(answer)}"
            )
        reward, terminated, truncated = (0, False, False) if action is None else answer[1:4]
        seen = hashable(answer[0])
        state = seen if self._key is None else hashable(self._key(env))
        ends = bool(terminated), bool(truncated and not terminated)
        return Result(state, seen, float(reward), *ends), answer[0]

    def enumerate(self, snapshot: bytes, action: int | None) -> Enumeration:
        return Enumeration(partial(self._run, snapshot, action))

    def _run(self, snapshot: bytes, action: int | None, generator: Any) -> Result:
        env = self.snapshots.copier.load(snapshot, generator)
        result, _ = self.play(env, action)
        if env.unwrapped.np_random is not generator:
            raise ValueError(
                "the env replaces or seeds its own np_random, so its draws cannot be followed. "
                "In reset, call only super().reset(seed=seed)"
            )
        return result

    def _step(self, state: Hashable, action: int) -> reachable.Outcomes:
        if state not in self._waiting:  # time is always up by then
            return [(1.0, state, 0.0, True)]
        if action < self.num_actions - 1:
            return self._visit(state, action, self._waiting[state])
        self._progress(f"{len(self.seen):,} states, {len(self._waiting):,} to visit")
        return self._visit(state, action, self._waiting.pop(state))

    def _visit(self, state: Hashable, action: int | None, snapshot: bytes) -> reachable.Outcomes:
        found, chances = self.enumerate(snapshot, action), defaultdict[Any, float](float)
        if _global_random_state() != self._global_state:
            raise ValueError(
                "the env uses the global generator of random or np.random, whose draws cannot be "
                "followed. Draw from self.np_random"
            )
        steps = 0 if action is None else self.snapshots.origins[state].steps + 1
        for result, chance in found.chances.items():
            self._arrive(result, snapshot, Origin(state, action, found.scripts[result], steps))
            chances[result.state, result.reward, result.terminated] += chance
        return [(p, after, reward, ended) for (after, reward, ended), p in chances.items()]

    def _arrive(self, result: Result, snapshot: bytes, origin: Origin) -> None:
        state, goes_on = result.state, not (result.terminated or result.truncated)
        if self.seen.setdefault(state, result.seen) != result.seen:
            raise ValueError(
                f"key gives {show(state)} for two observations, {show(self.seen[state])} and "
                f"{show(result.seen)}. It must hold all that the agent sees"
            )
        if result.truncated:
            self.limit = self.limit or origin.steps
        if state in self.observations and (state in self._live or not goes_on):
            return
        env = self.snapshots.copier.load(snapshot, ScriptedGenerator(origin.script))
        try:
            again, self.observations[state] = self.play(env, origin.action)
        except OutOfDraws:
            again = None
        if again != result:
            raise ValueError(
                f"two copies of the env, given the same draws, came to {show(state)} and to "
                f"{show(again and again.state)}. It has chance that is not from self.np_random, or "
                "keeps state outside itself"
            )
        self.snapshots.origins[state] = origin
        if goes_on:
            self._live.add(state)
            self._waiting[state] = self.snapshots.copier.dump(env)


def _global_random_state() -> tuple[Any, ...]:
    _, words, *rest = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(words).tobytes(), rest
