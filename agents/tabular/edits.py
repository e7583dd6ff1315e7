"""Following edits to the `P` and `initial_state_distrib` of Gymnasium's envs."""

import contextlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from qcade.envs.base import BaseEnv
from qcade.evaluation.inspection import EnvFacts

# What each transition model was built from. Comparing is far quicker than building again.
_sources: WeakKeyDictionary[EnvFacts, tuple[Any, np.ndarray]] = WeakKeyDictionary()


def follow_edits(facts: EnvFacts) -> None:
    """Build the transition model again if the env no longer matches it."""
    env = facts.base
    if isinstance(env, BaseEnv) or facts.no_table:  # qcade's own envs are read-only
        return
    if facts in _sources:
        outcomes, start = _sources[facts]
        with contextlib.suppress(ValueError):  # arrays inside P do not compare as one value
            if outcomes == env.P and np.array_equal(start, env.initial_state_distrib):
                return
    _sources.pop(facts, None)
    vars(facts).pop("mdp", None)
    mdp = facts.require_table()
    outcomes = {
        state: {action: [*map(tuple, env.P[state][action])] for action in range(mdp.num_actions)}
        for state in range(mdp.num_states)
    }
    _sources[facts] = outcomes, np.array(env.initial_state_distrib)
