"""The action values of whatever has any: a table, a solution, a network, or a student's own."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from qcade.evaluation.inspection import EnvFacts
from qcade.mdp import Solution

_BATCH = 1024


def is_dqn(agent: Any) -> bool:
    sb3 = sys.modules.get("stable_baselines3")  # if it was never imported, this is none of its
    return sb3 is not None and isinstance(agent, sb3.DQN)


def network_values(model: Any, observations: Any) -> np.ndarray:
    """[observations, A], for one observation or a batch."""
    import torch

    with torch.no_grad():
        return model.q_net(model.policy.obs_to_tensor(observations)[0]).cpu().numpy()


def q_table(agent: Any, facts: EnvFacts) -> np.ndarray:
    """[S, A]. A dict may be by state or by (state, action), and what it leaves out is 0."""
    mdp = facts.require_table()
    shape = mdp.num_states, mdp.num_actions
    if is_dqn(agent):
        batches = np.array_split(np.arange(mdp.num_states), 1 + mdp.num_states // _BATCH)
        return np.concatenate([network_values(agent, facts.observations(b)) for b in batches])
    given = getattr(agent, "q", agent)
    try:
        if isinstance(given, Mapping):
            q = np.zeros(shape)
            for key, values in given.items():
                if np.min(key) < 0:
                    raise IndexError(f"{key} is below 0")
                if isinstance(values, Mapping):
                    values = [values.get(action, 0) for action in range(shape[1])]
                if np.shape(values) != q[key].shape:
                    raise ValueError(f"{key} needs one value for each action")
                q[key] = values
        else:
            q = np.asarray(given, np.float64)
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(f"expected an agent with action values, or a Q-table: {error}") from None
    if q.shape != shape:
        raise ValueError(f"a Q-table for this world has the shape {shape}, not {q.shape}")
    if np.isnan(q).any():
        raise ValueError(
            f"the Q-table holds NaN, first in state {np.isnan(q).any(axis=1).argmax()}"
        )
    return q


def mistakes(q: np.ndarray, exact: Solution, states: slice = slice(None)) -> np.ndarray:
    """Where the greedy action is worse than the best. `q` has the rows of those states."""
    chosen = exact.q[states][np.arange(len(q)), q.argmax(axis=1)]
    return chosen < exact.v[states] - 2 * exact.error - 1e-9
