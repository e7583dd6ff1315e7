"""Value iteration and policy iteration as in Sutton and Barto, sections 4.3 and 4.4.

These are for reading and watching. `solver.py` reaches the same values by faster ways.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qcade.mdp.core import MDP
from qcade.mdp.model import TIE, action_values, model_of
from qcade.mdp.policy_evaluation import evaluate_policy


@dataclass(frozen=True, eq=False)
class Sweep:
    """The values after a sweep, for S states and A actions.

    Attributes:
        number: The sweeps so far. The first has the number 0, and values of 0.
        v: [S], the state values.
        q: [S, A], one step ahead of them: E[r + γ v(s')].
        greedy: [S, A], whether each action is one of the best in `q`.
        policy: [S], one of those actions.
        change: The most that the sweep moved a value. It is infinite in sweep 0.
        gamma: The discount factor.
    """

    number: int
    v: np.ndarray = field(repr=False)
    q: np.ndarray = field(repr=False)
    greedy: np.ndarray = field(repr=False)
    policy: np.ndarray = field(repr=False)
    change: float
    gamma: float


def value_iteration(mdp: MDP, gamma: float, tolerance: float) -> Iterator[Sweep]:
    """V(s) ← max Σ p(s', r | s, a) [r + γ V(s')], in all states at once."""
    look_ahead = _LookAhead(mdp, gamma)
    v = np.zeros(mdp.num_states)
    while True:
        yield (sweep := look_ahead(v))
        if sweep.change <= tolerance:
            return
        v = sweep.q.max(axis=1)


def policy_iteration(mdp: MDP, gamma: float, policy: np.ndarray) -> Iterator[Sweep]:
    """Find the policy's exact values and make it greedy in them, until that changes nothing."""
    look_ahead = _LookAhead(mdp, gamma)
    yield look_ahead(np.zeros(mdp.num_states))
    while True:
        v = evaluate_policy(mdp, policy, gamma).v
        yield (sweep := look_ahead(v, policy))
        if not policy[~sweep.greedy].any():
            return
        policy = np.eye(mdp.num_actions)[sweep.policy]


def modified_policy_iteration(
    mdp: MDP, gamma: float, policy: np.ndarray, evaluation_sweeps: int, tolerance: float
) -> Iterator[Sweep]:
    """The same, where a few sweeps of V(s) ← Σ π(a | s) Q(s, a) stand in for the exact values."""
    look_ahead = _LookAhead(mdp, gamma)
    yield (sweep := look_ahead(np.zeros(mdp.num_states)))
    while True:
        for _ in range(evaluation_sweeps):
            v = (policy * sweep.q).sum(axis=1)
            yield (sweep := look_ahead(v, policy))
            if sweep.change <= tolerance:
                break
        if sweep.change <= tolerance and not policy[~sweep.greedy].any():
            return
        policy = np.eye(mdp.num_actions)[sweep.policy]


class _LookAhead:
    """Makes a `Sweep` of each set of values in turn."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self._model, self._available, self._gamma = model_of(mdp), mdp.available, gamma
        self._numbers = itertools.count()
        self._last = np.full(mdp.num_states, np.inf)

    def __call__(self, v: np.ndarray, policy: np.ndarray | float = 0.0) -> Sweep:
        """A tie goes to the action that `policy` [S, A] favours, or it could switch for ever."""
        if np.isinf(v).any():
            raise ValueError(
                f"at gamma=1 the policy's value in state {np.isinf(v).argmax()} is infinite, since "
                "it may never end. Use a gamma below 1, or another first policy"
            )
        q = action_values(self._model, self._gamma, np.append(v, 0))  # an end is worth 0
        best = q.max(axis=1, keepdims=True)
        greedy = (q >= best - TIE * np.abs(best)) & self._available
        change, self._last = float(np.abs(v - self._last).max()), v
        actions = (greedy * (1 + policy)).argmax(axis=1)
        for array in (v, q, greedy, actions):  # the next sweep is made from them
            array.flags.writeable = False
        return Sweep(next(self._numbers), v, q, greedy, actions, change, self._gamma)
