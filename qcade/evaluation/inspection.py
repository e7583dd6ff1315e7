"""Whether a table speaks for an env. It does only when it is the whole truth."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.envs.base import BaseEnv
from qcade.mdp.core import MDP

DEFAULT_LIMIT = 200  # where a transition model shows that the env has no clock
FAR_LIMIT = 200_000  # where it may end episodes by itself, as Atari does within 108,000 frames

_TRANSPARENT = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_STEPS_WITHOUT_CLOCK = (gym.ObservationWrapper.step, gym.RewardWrapper.step, gym.ActionWrapper.step)
# By name, so that recognising a class never imports its package.
_RECORDERS = {
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
    "gymnasium.wrappers.rendering.HumanRendering",
    "gymnasium.wrappers.rendering.RecordVideo",
    "gymnasium.wrappers.rendering.RenderCollection",
    "stable_baselines3.common.monitor.Monitor",
}
_PLATFORMER = "qcade.envs.platformer.env.PlatformerEnv"
_TABLE_ENVS = {
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
    "qcade.envs.finite.env.FiniteEnv",
    _PLATFORMER,
}


@dataclass(eq=False)
class EnvFacts:
    env: gym.Env
    base: Any  # the env inside all its wrappers
    limit: int | None  # its time limit, if it has one
    altered: str | None  # how it differs from what its id and arguments would make
    watched: bool  # whether a recorder or a window has to see every step
    may_have_clock: bool = True

    @cached_property
    def no_table(self) -> str | None:
        """Why no table speaks for the env, if none does."""
        if self.altered:
            return self.altered
        if not any(_name(cls) in _TABLE_ENVS for cls in type(self.base).__mro__):
            name = type(self.base).__name__
            if hasattr(self.base, "P"):
                return (
                    f"nothing shows that {name}'s step follows its P. If it does, use "
                    "qcade.MDP.from_table(env.unwrapped.P, start)"
                )
            return f"{name} has no table of its transitions"
        if getattr(self.base, "fickle_passenger", False):
            return "with fickle_passenger, Taxi's step departs from its table"
        return getattr(self.base, "no_table", None)

    @cached_property
    def mdp(self) -> MDP | None:
        if self.no_table:
            return None
        if isinstance(self.base, BaseEnv):
            return self.base.mdp
        return MDP.from_table(self.base.P, self.base.initial_state_distrib)

    @property
    def is_platformer(self) -> bool:
        return any(_name(cls) == _PLATFORMER for cls in type(self.base).__mro__)

    @property
    def sees_levels(self) -> bool:
        """Whether it is the platformer as it looks, rather than one level's state numbers."""
        return self.is_platformer and self.base.games.kind != "index"

    def require_table(self) -> MDP:
        if self.mdp is None:
            raise ValueError(f"this env cannot be solved exactly: {self.no_table}")
        return self.mdp

    def observations(self, states: np.ndarray) -> np.ndarray:
        """What the env shows in each of the table's states."""
        observer = getattr(self.base, "observer", None)
        return observer.many(states) if observer else states

    def episode_limit(self, asked: int | None) -> int:
        """Where episodes are cut: the env's limit, unless asked for less or it has none."""
        if asked is None:
            return self.limit or (FAR_LIMIT if self.may_have_clock else DEFAULT_LIMIT)
        asked = checks.integer("max_episode_steps", asked, 1, 2**62)
        if self.limit and asked > self.limit:
            raise ValueError(
                f"max_episode_steps={asked} is past the env's own limit of {self.limit}. "
                "Make the env with that limit instead"
            )
        return asked

    def warn_if_too_short(self, limit: int) -> str | None:
        """Warn of a limit within which a start cannot reach a goal, and return the warning."""
        needed = getattr(getattr(self.base, "world", None), "steps_to_goal", None)
        if self.altered or needed is None or needed <= limit:
            return None
        message = (
            f"the time limit of {limit} steps is too short: from the farthest start, the nearest "
            f"goal is at least {needed} steps away. Raise max_episode_steps"
        )
        warnings.warn(message, checks.QcadeWarning, stacklevel=3)
        return message


def inspect_env(env: Any) -> EnvFacts:
    if not isinstance(env, gym.Env):
        raise TypeError(
            f"expected one Gymnasium env, as gym.make returns, not {type(env).__name__}"
        )
    outer, limits, causes, watched, clockless = env, [], [], False, 0
    while True:
        if patched := {"step", "reset"} & vars(env).keys():
            causes.append(f"{type(env).__name__}'s {patched.pop()} has been replaced")
        if not isinstance(env, gym.Wrapper):
            break
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(int(env._max_episode_steps))
        if _name(type(env)) in _RECORDERS:
            watched = True
        elif type(env) not in _TRANSPARENT:
            name = type(env).__name__
            clockless += type(env).step in _STEPS_WITHOUT_CLOCK
            causes.append(f"the wrapper {name} may change rewards, actions or observations")
        env = env.env
    for cls in type(env).__mro__:
        if _name(cls) in _TABLE_ENVS:
            causes += [
                f"{type(env).__name__} has its own {method}, which may depart from its table"
                for method in ("step", "reset")
                if getattr(type(env), method) is not getattr(cls, method)
            ]
    watched |= env.render_mode == "human"
    known = any(_name(cls) in _TABLE_ENVS for cls in type(env).__mro__)
    limit, altered = min(limits, default=None), causes[0] if causes else None
    return EnvFacts(outer, env, limit, altered, watched, not known or len(causes) > clockless)


def limited(env: gym.Env) -> gym.Env:
    """With the limit at which it will be judged, for learners whose episodes only the env cuts."""
    facts = inspect_env(env)
    return env if facts.limit else gym.wrappers.TimeLimit(env, facts.episode_limit(None))


def other_levels(env: gym.Env, levels: str) -> gym.Env:
    """For the endless training levels, the same world with another set. Any other is its own."""
    facts = inspect_env(env)
    if not facts.is_platformer or facts.altered or not facts.base.world.endless:
        return env
    return gym.make(
        facts.base.spec.id, facts.limit or -1, **{**facts.base.arguments, "levels": levels}
    )


def _name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
