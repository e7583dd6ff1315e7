"""Whether an env has an exact transition model, which it has only if that is the whole truth."""

import math
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from qcade import checks
from qcade.envs import toy_text
from qcade.envs.description import Description
from qcade.envs.settings import IN_METADATA, Settings
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation import batches, copies, wrappers
from qcade.mdp.core import MDP

DEFAULT_LIMIT = 200  # where a transition model shows that the env has no clock
FAR_LIMIT = 200_000  # where it may end episodes by itself, as Atari does within 108,000 frames


@dataclass(eq=False)
class EnvFacts:
    """What `inspect_env` finds."""

    env: gym.Env
    solvable: SolvableEnv | None = None  # the env inside all its wrappers, if it is one
    limit: int | None = None  # its time limit, if it has one
    altered: str | None = None  # how it differs from what its id and arguments would make
    no_key: str | None = None  # why it has no answer key, if it has none
    watched: bool = False  # whether a recorder or a window has to see every step
    may_have_clock: bool = False
    observation_wrappers: list[gym.Wrapper] = field(default_factory=list)  # the innermost first

    @property
    def spec(self) -> EnvSpec | None:
        return self.env.unwrapped.spec

    def require_key(self) -> SolvableEnv:
        if self.no_key or self.solvable is None:
            raise ValueError(f"this env cannot be solved exactly: {self.no_key}")
        return self.solvable

    @property
    def game(self) -> SolvableEnv | None:
        """The env inside its wrappers, if it has levels."""
        return self.solvable if self.solvable and self.solvable.splits else None

    def follow_edits(self) -> None:
        """Bring the transition model up to date with a `P` that the user has changed."""
        if self.tabular:
            self.require_key().follow_edits()

    @property
    def tabular(self) -> bool:
        """Whether it has an answer key, and an agent can be asked about each of its states."""
        return not self.no_key and self.require_key().tabular

    @property
    def mdp(self) -> MDP | None:
        """The transition model, where the env is tabular and shows its own observations."""
        return self.require_key().mdp if self.tabular and not self.altered else None

    def require_mdp(self) -> MDP:
        """The transition model of its one level, however it is observed."""
        return self.require_key().mdp

    @property
    def rows(self) -> np.ndarray | None:
        """Each state's row in a Q-table by observation, where that is not the state's index."""
        return None if self.mdp is None else self.require_key().rows

    def by_state(self, table: np.ndarray) -> np.ndarray:
        """An array with a row for each observation, as one with a row for each state of `mdp`."""
        return table if self.rows is None else table[self.rows]

    @cached_property
    def can_observe(self) -> bool:
        """Whether `observe` works: the state alone fixes what the wrappers show."""
        layers = self.observation_wrappers
        return not self.no_key and wrappers.are_functions(layers, self.env, self.require_key())

    def observe(self, states: np.ndarray) -> Any:
        """What an agent is shown in each of a batch of states."""
        return wrappers.applied(self.observation_wrappers, self.require_key().observe(states))

    def observations(self, indices: np.ndarray, level: int | None = None) -> Any:
        """The same by their indices in the MDP of a level: by default, its first."""
        key = self.require_key()
        return self.observe(key.states_at(key.levels[0] if level is None else level, indices))

    @property
    def description(self) -> Description:
        return Description() if self.no_key else self.require_key().description

    @property
    def settings(self) -> Settings:
        if self.solvable:
            return self.solvable.settings
        return self.env.unwrapped.metadata.get(IN_METADATA, Settings())

    @property
    def action_names(self) -> tuple[str, ...]:
        count, names = int(getattr(self.env.action_space, "n", 0)), self.description.action_names
        return tuple(names) if len(names) == count else tuple(f"action {a}" for a in range(count))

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
        needed = None if self.no_key else self.require_key().steps_to_goal
        if needed is None or needed <= limit:
            return None
        message = (
            f"the time limit of {limit} steps is too short: from a start, the nearest goal is at "
            f"least {needed} steps away. Raise max_episode_steps"
        )
        if needed == math.inf:
            message = "no policy reaches a goal: no way leads to one from the start"
        warnings.warn(message, checks.QcadeWarning, stacklevel=3)
        return message


def inspect_env(env: Any) -> EnvFacts:
    """For an env, an MDP, or one env of a vector env or of an SB3 VecEnv."""
    env = gym.make("qcade/MDP-v0", mdp=env) if isinstance(env, MDP) else batches.single_env(env)
    facts = EnvFacts(env)
    while True:
        if patched := {"step", "reset"} & vars(env).keys():
            _lose_key(facts, f"{type(env).__name__}'s {patched.pop()} has been replaced")
        if not isinstance(env, gym.Wrapper):
            break
        _inspect_wrapper(facts, env)
        env = env.env
    facts.watched |= env.render_mode == "human"
    _inspect_inner(facts, env)
    return facts


def inspect_for(agent: Any, env: Any) -> EnvFacts:
    """With the VecEnv wrappers of an SB3 model, which act in its env and never in `predict`."""
    model = getattr(getattr(agent, "func", agent), "__self__", agent)  # of a method, or its partial
    facts, (inner, layers) = inspect_env(env), batches.sb3_observation_layers(model)
    if not layers or len(facts.observation_wrappers) > len(inspect_env(inner).observation_wrappers):
        return facts  # it needs none, or has been given them
    return inspect_env(batches.with_sb3_layers(facts.env, layers))


def training_facts(agent: Any) -> EnvFacts:
    """Of the env that a tabular agent or an SB3 model learns on."""
    own = getattr(agent, "facts", None)
    return own or inspect_env(agent.env or batches.OnlyInBatches(None, agent))


def _inspect_wrapper(facts: EnvFacts, wrapper: gym.Wrapper) -> None:
    name = wrapper.name if isinstance(wrapper, batches.OnlyInBatches) else type(wrapper).__name__
    if isinstance(wrapper, gym.wrappers.TimeLimit):
        own = int(wrapper._max_episode_steps)  # its spec tells only if the env is registered
        facts.limit = min(own, facts.limit or own)
    if copies.records(wrapper):
        facts.watched = True
    elif wrappers.changes_only_observations(wrapper):
        facts.observation_wrappers.insert(0, wrapper)
        facts.altered = facts.altered or f"the wrapper {name} changes the observations"
    elif not wrappers.is_transparent(wrapper):
        cause = f"the wrapper {name} may change rewards, actions or time"
        _lose_key(facts, cause, wrappers.may_end_episodes(wrapper))


def _inspect_inner(facts: EnvFacts, env: gym.Env) -> None:
    """The class that has the transition model must also be the one whose `step` runs."""
    name = type(env).__name__
    for cls in type(env).__mro__:
        if adapter := toy_text.ADAPTERS.get(batches.full_name(cls)):
            facts.solvable = adapter(env)
        elif isinstance(env, SolvableEnv) and "mdp_of" in vars(cls):
            facts.solvable = env
        else:
            continue
        for method in ("step", "reset"):
            if getattr(type(env), method) is not getattr(cls, method):
                _lose_key(facts, f"{name} has its own {method}, which may depart from its model")
        if getattr(env, "fickle_passenger", False):
            facts.no_key = "with fickle_passenger, Taxi's step departs from its transition model"
        return
    facts.may_have_clock, facts.no_key = True, f"{name} has no transition model"
    if isinstance(getattr(env, "action_space", None), gym.spaces.Discrete):
        facts.no_key += " (qcade.tabulate may find one)"
    if hasattr(env, "P"):
        facts.no_key = (
            f"nothing shows that {name}'s step follows its P. If it does, use "
            "qcade.MDP.from_table(env.unwrapped.P, start)"
        )


def _lose_key(facts: EnvFacts, cause: str, may_have_clock: bool = True) -> None:
    facts.altered = facts.no_key = facts.no_key or cause
    facts.may_have_clock |= may_have_clock


def limited(env: gym.Env) -> gym.Env:
    """With the limit at which it will be evaluated, for learners that leave cutting to the env."""
    facts = inspect_env(env)
    return env if facts.limit else gym.wrappers.TimeLimit(env, facts.episode_limit(None))


def held_out(env: gym.Env, split: str) -> gym.Env:
    """For the endless training levels, the same env on another split. Any other env is its own."""
    facts = inspect_env(env)
    if facts.altered or facts.solvable is None or not facts.solvable.endless:
        return env
    return facts.solvable.remake(facts.limit, levels=split)
