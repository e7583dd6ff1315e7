"""DAgger (Ross, Gordon and Bagnell, 2011): the network plays, and a teacher labels what it visits.

A network that has seen only the teacher's own line cannot recover once it has left it.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.preprocessing import maybe_transpose
from torch import Tensor

from qcade.agents.deep import devices
from qcade.agents.deep.frames import FrameSender
from qcade.agents.deep.losses import ranking_losses
from qcade.agents.pretraining.level_stream import Group
from qcade.agents.pretraining.teachers import without_traps
from qcade.envs.solvable import SolvableEnv, states_of
from qcade.evaluation import wrappers
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import EnvFacts, inspect_env

Values = Callable[[Tensor], np.ndarray]  # from observations on the device to action values

_FEWEST_ENVS, _MOST_ENVS, _COPIES = 128, 256, 32
_ENVS_PER_LEVEL, _STEPS_PER_GROUP = 16, 25_600
_EPSILON = 0.1  # random actions, for variety
_MOST_COPIES = 2  # of one example. With many more, the network learns the pool by heart


class Labelled(NamedTuple):
    """The examples from one step of the envs."""

    key: SolvableEnv
    states: np.ndarray
    observations: Tensor  # on the network's device
    q: np.ndarray


def levels_per_group(facts: EnvFacts) -> int:
    return _num_envs(facts) // _ENVS_PER_LEVEL


class DAgger:
    """Plays each of the `groups` for a little longer than a level takes, and goes on to the next.

    Observations are given as a network with that observation `space` takes them, on its `device`.
    """

    def __init__(
        self, facts: EnvFacts, groups: Callable[[], Group], space: Any, device: torch.device,
        seed: Any,
    ) -> None:  # fmt: skip
        self._envs = _Batch(facts) if facts.can_observe else _Copies(facts)
        self._groups, self._space, self._device = groups, space, device
        self._span, self._steps, self._rng = _span(facts), 0, np.random.default_rng(seed)
        self._group: Any = None
        self._most_regret = facts.settings.most_label_regret
        self._send = FrameSender(device, facts)

    def play(
        self, count: int, values: Values | None = None, share: float = 1.0, temperature: float = 1.0
    ) -> list[Labelled]:
        """About `count` steps, greedy by `values` or else by the teacher's.

        With a `share` below 1, about that share is kept, in proportion to their loss, and the worst
        twice. Most steps are easy, and a level is lost in the few that are not.
        """
        kept = []
        while count > 0:
            if self._steps % self._span == 0:
                self._next_group()
            states, seen = self._envs.states(), maybe_transpose(self._envs.seen(), self._space)
            q = without_traps(self._group.label(states)).astype(np.float32)
            q = np.maximum(q, q.max(axis=1, keepdims=True) - self._most_regret)
            observations = self._send(seen, self._envs.began)
            own = q if values is None else values(observations)
            rows = np.flatnonzero(self._envs.acting)
            if share < 1 and len(rows):
                losses = ranking_losses(torch.from_numpy(own), torch.from_numpy(q), temperature)
                rows = rows.repeat(copies_by_loss(losses.numpy()[rows], share, self._rng))
            observations = observations.index_select(0, devices.send(rows, self._device))
            kept.append(Labelled(self._group.key, states[rows], observations, q[rows]))

            random = self._rng.integers(q.shape[1], size=len(q))
            self._envs.step(np.where(self._rng.random(len(q)) < _EPSILON, random, own.argmax(1)))
            self._steps, count = self._steps + 1, count - len(q)
        return kept

    def _next_group(self) -> None:
        before, self._group = self._group, self._groups()
        if before is None or before[:2] != self._group[:2]:  # or else the episodes go on
            self._envs.start(self._group, int(self._rng.integers(2**31)))


def copies_by_loss(losses: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """How often to keep each example: `share` times on average, unless one would pass the cap."""
    weights = np.nan_to_num(losses.astype(float), posinf=1e9) + 1e-9
    expected = np.minimum(share * weights / weights.mean(), _MOST_COPIES)
    return (expected + rng.random(len(losses))).astype(int)


class _Batch:
    """A vector env, for where the state fixes the observation."""

    def __init__(self, facts: EnvFacts) -> None:
        self._facts = facts

    def start(self, group: Group, seed: int) -> None:
        count, key = _num_envs(self._facts), group.key
        chosen = {"levels": list(group.levels)} if len(key.levels) > 1 else {}
        envs = key.make_vec(count, _limit(self._facts), "NextStep", **chosen)
        self._envs = key.for_practice(envs, np.random.default_rng(seed))
        options = {"level": np.resize(group.levels, count)} if chosen else None
        self._seen = self._envs.reset(seed=seed, options=options)[0]
        self.acting = np.ones(count, bool)  # the step after an episode's end only resets
        self.began: np.ndarray | None = None

    def states(self) -> np.ndarray:
        return states_of(self._envs)

    def seen(self) -> np.ndarray:
        return wrappers.applied(self._facts.observation_wrappers, self._seen)

    def step(self, actions: np.ndarray) -> None:
        self._seen, _, terminated, truncated, _ = self._envs.step(actions)
        self.began, self.acting = ~self.acting, ~(terminated | truncated)


class _Copies:
    """Copies of the wrapped env, for wrappers with memory or noise."""

    began = None

    def __init__(self, facts: EnvFacts) -> None:
        self._envs = copies_of(facts.env, _COPIES) or [facts.env]
        self._keys = [inspect_env(env.unwrapped).require_key() for env in self._envs]
        space: Any = facts.env.observation_space
        self._seen = np.empty((len(self._envs), *space.shape), space.dtype)
        self._elapsed, self._limit = np.zeros(len(self._envs), int), _limit(facts)
        self.acting = np.ones(len(self._envs), bool)

    def start(self, group: Group, seed: int) -> None:
        self._levels = itertools.cycle(group.levels) if len(group.key.levels) > 1 else None
        for i in range(len(self._envs)):
            self._reset(i, seed + i)

    def states(self) -> np.ndarray:
        return np.stack([key.state() for key in self._keys])

    def seen(self) -> np.ndarray:
        return self._seen

    def step(self, actions: np.ndarray) -> None:
        for i, action in enumerate(actions.tolist()):
            self._seen[i], _, terminated, truncated, _ = self._envs[i].step(action)
            self._elapsed[i] += 1
            if terminated or truncated or self._elapsed[i] == self._limit:
                self._reset(i)

    def _reset(self, i: int, seed: int | None = None) -> None:
        options = None if self._levels is None else {"level": next(self._levels)}
        self._seen[i], self._elapsed[i] = self._envs[i].reset(seed=seed, options=options)[0], 0


def _limit(facts: EnvFacts) -> int:
    """Twice what a level takes, so that a network that is stuck does not fill the dataset."""
    usual = facts.settings.episode_steps
    return 2 * usual if usual else facts.episode_limit(None)


def _span(facts: EnvFacts) -> int:
    """The steps for which each env plays a group."""
    usual = facts.settings.episode_steps
    return usual * 5 // 4 if usual else max(facts.episode_limit(None), 32)


def _num_envs(facts: EnvFacts) -> int:
    """Fewer where levels are long, so that those in play take about the same memory."""
    return min(max(_STEPS_PER_GROUP // _span(facts), _FEWEST_ENVS), _MOST_ENVS)
