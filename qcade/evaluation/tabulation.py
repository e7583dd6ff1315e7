"""`tabulate`: an answer key for someone else's env."""

import copy
from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.envs.tabulated.env import TabulatedEnv, TabulatedWorld
from qcade.envs.tabulated.verification import Verification
from qcade.envs.tabulated.walk import Key, Walk
from qcade.evaluation import copies
from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import inspect_env
from qcade.mdp import reachable
from qcade.mdp.core import MDP
from qcade.progress import progress_bar

_CHECKERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def tabulate(
    env: gym.Env, key: Key | None = None, max_states: int = 100_000, check_steps: int = 20_000,
    progress: bool = True,
) -> gym.Env:  # fmt: skip
    """Return an env with the same spaces, frames and time limit, and with an answer key.

    It tries each action and each random draw in each state, on copies of the env. Then it plays
    the env against the result, and raises a ValueError at the first step that differs.

    Args:
        env: One with Discrete actions, whose chance comes from the `integers`, `choice`, `shuffle`
            and `permutation` of `np_random`. It is left as it is. If it has an answer key already
            and no `key` is given, it is returned.
        key: A function from the env to its state, as numbers, text, tuples or arrays. By default
            the state is the observation.
        max_states: It stops with an error once it has found more.
        check_steps: How many steps it plays against the result.
        progress: Whether to show progress on a terminal.
    """
    if not isinstance(env, gym.Env):
        raise TypeError(f"tabulate takes one Gymnasium env, not {type(env).__name__}")
    if key is not None and not callable(key):
        raise TypeError(f"key must be a function from the env to its state, not {key!r}")
    check_steps = checks.integer("check_steps", check_steps, 1)
    facts, actions = inspect_env(env), env.action_space
    if key is None and not facts.no_key:
        return env
    if not isinstance(actions, gym.spaces.Discrete) or actions.start:
        raise ValueError(f"tabulate needs Discrete actions that start at 0, not {actions}")
    with progress_bar("tabulating", None, progress) as show:
        inner_key = key and (lambda copied: key(_past_time_limits(copied)))
        walk = Walk(_unwatched(env), inner_key, max_states, lambda remark: show(0, remark))
        states, rows = _numbered(walk, env.observation_space, max_states)
        mdp = MDP(**reachable.arguments(walk.transitions, walk.starts, states))
        show(0, "playing the env against its model")
        verification = Verification(walk, mdp, walk.limit or facts.limit)
        verification.run(check_steps)

    stand_in = walk.observations[next(iter(walk.starts))]  # for rows that no state has
    observations = [walk.observations.get(state, stand_in) for state in states]
    result = TabulatedEnv(TabulatedWorld(mdp, observations, walk.snapshots), env)
    live = [state for state, row in walk.transitions.items() if row]
    result.rows, result.partially_observed = rows, len({*map(walk.seen.get, live)}) < len(live)
    return gym.wrappers.TimeLimit(result, verification.limit) if verification.limit else result


def _unwatched(env: gym.Env) -> gym.Env:
    """A shallow copy that opens no window, and has no recorders or checkers."""
    if not isinstance(env, gym.Wrapper):
        twin = object.__new__(type(env))  # `copy` would run an EzPickle's constructor
        vars(twin).update(vars(env), action_space=env.action_space)  # which its class may hold
        if twin.render_mode == "human":
            twin.render_mode = None
        return twin
    inner = _unwatched(env.env)
    if copies.records(env) or type(env) in _CHECKERS:
        return inner
    wrapper = copy.copy(env)
    wrapper.env = inner
    return wrapper


def _past_time_limits(env: Any) -> gym.Env:
    return _past_time_limits(env.env) if type(env) is gym.wrappers.TimeLimit else env


def _numbered(
    walk: Walk, space: gym.Space, max_states: int
) -> tuple[list[Hashable], np.ndarray | None]:
    """The states in order, and the row of a Q-table that each has, unless that is its number.

    Where there is room, the first state with each observation is numbered as that row.
    """
    states = sorted(walk.transitions, key=lambda state: not walk.transitions[state])
    if (indexer := Indexer.of(space)) is None:
        return states, None
    row_of = {state: indexer.one(walk.observations[state]) for state in states}
    if indexer.size > max_states:
        return states, np.array([row_of[state] for state in states])
    first = {row_of[state]: state for state in reversed(states)}
    others = [state for state in states if first[row_of[state]] != state]
    rows = np.array([*range(indexer.size), *(row_of[state] for state in others)])
    return [*map(first.get, range(indexer.size)), *others], rows if others else None
