"""Playing the real env against what a walk found, since the walk saw each state by one way only."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.envs.tabulated.walk import Result, Walk
from qcade.mdp.core import MDP
from qcade.mdp.reachable import Outcomes, show
from qcade.mdp.solver import solve_mdp

_EPISODE_STEPS = 500  # at most, after any wait
_ADVICE = (
    "The env depends on more than its state here, such as a counter, or chance that is not from "
    "self.np_random. Give tabulate a key that holds all that matters"
)


class Verification:
    """`run` raises at the first step to differ. `limit` comes to hold the env's own, if lower."""

    def __init__(self, walk: Walk, mdp: MDP, limit: int | None) -> None:
        self.limit, self._walk, self._rng = limit, walk, np.random.default_rng(0)
        self._index = {state: i for i, state in enumerate(mdp.states)}
        self._env = walk.snapshots.copier.load(walk.snapshots.root, np.random.default_rng(1))
        arrays = {name: getattr(mdp, name) for name in MDP.ARRAYS}
        self._lasting = solve_mdp(MDP(**{**arrays, "reward": ~mdp.terminated}), 0.9).q
        self._best, self._tried = solve_mdp(mdp, 0.95).policy, np.zeros(self._lasting.shape)
        self._played = self._longest = self._copies = 0

    def run(self, steps: int) -> None:
        """A quarter each: to win, to try everything, to win after a wait, and to last."""
        quarter = steps / 4
        while self._played < quarter:
            self._episode(self._win)
        while self._played < 2 * quarter:
            self._episode(self._explore)
        while self._played < 3 * quarter:
            self._episode(self._win, wait=int((quarter / 2) ** self._rng.random()))
        while self._played < steps:
            self._episode(self._win, wait=math.ceil(quarter))

    def _last(self, state: int) -> int:
        values = self._lasting[state]
        return int(np.argmax(values + 1e-4 * self._rng.random(len(values))))

    def _explore(self, state: int) -> int:
        tried = self._tried[state]
        action = int(np.argmin(tried + self._rng.random(len(tried))))
        tried[action] += 1
        return action

    def _win(self, state: int) -> int:
        return self._explore(state) if self._rng.random() < 0.25 else int(self._best[state])

    def _episode(self, policy: Callable[[int], int], wait: int = 0) -> None:
        walk = self._walk
        result, _ = walk.play(self._env, None)
        if result.state not in walk.starts or walk.seen[result.state] != result.seen:
            raise ValueError(f"an episode began in {show(result.state)}, as no copy did. {_ADVICE}")
        for time in range(1, wait + _EPISODE_STEPS):
            state, self._played = result.state, self._played + 1
            action = (self._last if time <= wait else policy)(self._index[state])
            expected = (walk.transitions[state] or [])[action]
            where = partial(_place, time, action, state)
            if self._copies <= self._played // 4:  # now and then, the whole distribution
                self._copies += _compare_chances(walk, self._env, action, expected, where)
            result, _ = walk.play(self._env, action)
            _compare_step(walk, result, expected, where)
            if result.terminated:
                return
            if time <= self._longest if result.truncated else time == self.limit:
                raise ValueError(
                    f"the env truncates one episode at step {time:,}, and lets another go on. "
                    "Only a time limit may truncate: report any other end as terminated"
                )
            if result.truncated:
                self.limit = time
                return
            self._longest = max(self._longest, time)


def _place(time: int, action: int, state: Hashable) -> str:
    return f"at step {time:,} of an episode, action {action} in state {show(state)}"


def _compare_step(walk: Walk, result: Result, expected: Outcomes, where: Callable[[], str]) -> None:
    outcome = result.state, result.reward, result.terminated
    if not any(_alike(outcome, each[1:]) for each in expected):
        listed = " or ".join(_told(*each[1:]) for each in expected[:3])
        listed += " or …" * (len(expected) > 3)
        raise ValueError(f"{where()} gave {_told(*outcome)}, and not {listed}. {_ADVICE}")
    if walk.seen[result.state] != result.seen:
        raise ValueError(f"{where()} gave another observation, {show(result.seen)}. {_ADVICE}")


def _compare_chances(
    walk: Walk, env: gym.Env, action: int, expected: Outcomes, where: Callable[[], str]
) -> int:
    """It returns how many copies that took."""
    found = walk.enumerate(walk.snapshots.copier.dump(env), action)
    excess = defaultdict[Any, float](float)
    for result, chance in found.chances.items():
        _compare_step(walk, result, expected, where)
        excess[result.state, result.terminated, f"{result.reward:.6g}"] += chance
    for chance, state, reward, terminated in expected:
        excess[state, terminated, f"{reward:.6g}"] -= chance
    if max(excess.values()) > 1e-5:
        raise ValueError(f"{where()} had other probabilities than before. {_ADVICE}")
    return found.runs


def _alike(one: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
    return one[::2] == other[::2] and math.isclose(one[1], other[1], abs_tol=1e-12)


def _told(state: Hashable, reward: float, terminated: bool) -> str:
    return f"state {show(state)} with reward {reward:.10g}" + " and the end" * terminated
