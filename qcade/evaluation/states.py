"""Reading the state of an env, or of each env in a batch, in this process or in others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qcade.envs.solvable import SolvableEnv, not_reset
from qcade.envs.vector import NativeVectorEnv
from qcade.evaluation import batches
from qcade.evaluation.inspection import EnvFacts, inspect_env

Fetch = Callable[[str], Sequence[Any]]


def state_reader(env: Any, facts: EnvFacts) -> Callable[[], np.ndarray]:
    """It gives a row for one env, and rows for a batch. `facts` are those of `env`."""
    key = facts.require_key()
    env = batches.innermost(env)
    if isinstance(env, NativeVectorEnv):
        return env.state
    if not hasattr(env, "num_envs"):
        return partial(_state_of, key)
    keys = [inspect_env(each).require_key() for each in batches.members(env)]
    if len({_rules_of(each) for each in [key, *keys]}) > 1:
        raise ValueError("these envs differ in dynamics or rewards. Make an AnswerKey for each")
    if hasattr(env, "envs"):
        return partial(_in_this_process, keys)
    get, call = (env.call, env.call) if hasattr(env, "call") else (env.get_attr, env.env_method)
    return partial(_in_other_processes, key, get, call)


def _state_of(key: SolvableEnv) -> np.ndarray:
    try:
        return key.state()
    except AttributeError as error:  # Gymnasium's envs have no state until their first reset
        raise not_reset() from error


def _in_this_process(keys: list[SolvableEnv]) -> np.ndarray:
    return np.stack([_state_of(key) for key in keys])


def _in_other_processes(key: Any, get: Fetch, call: Fetch) -> np.ndarray:
    if names := getattr(key, "state_attributes", None):  # it is a view of someone else's env
        return np.stack([key.state_from(*values) for values in zip(*map(get, names), strict=True)])
    return np.stack(call("state"))


def _rules_of(key: SolvableEnv) -> str:
    if not key.splits:
        return key.mdp.fingerprint
    arguments = {**(key.arguments or {}), "levels": None}
    return repr((type(key), sorted(arguments.items())))
