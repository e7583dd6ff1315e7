"""The exact values of an env: all at once, or for whatever states a loop of one's own meets."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from qcade import checks
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import inspect_env, inspect_for
from qcade.evaluation.observed_solution import by_observation
from qcade.evaluation.policies import Policy, as_policy
from qcade.evaluation.solved_levels import SolvedLevels
from qcade.evaluation.states import state_reader
from qcade.mdp.core import MDP
from qcade.mdp.policy_evaluation import PolicyValues, evaluate_policy
from qcade.mdp.solver import Solution, solve_mdp

MAX_BYTES = 1e9  # about 400 of the platformer's levels
_LEVELS_AT_ONCE = 32


def solve(
    world: Any, gamma: float = 0.99, method: str = "value_iteration", tolerance: float = 1e-6
) -> Solution:
    """Solve Q(s, a) = E[r + γ max Q(s', ·)], with no time limit.

    The policy is optimal in every state, however far from a reward. Among actions that float64
    cannot separate, it takes a shortest way to a goal.

    At γ = 1, `error` is the largest Bellman residual times the most steps that the policy expects
    to take, and bounds the distance to what it earns. States that cannot escape endless costs are
    worth -inf. If a start is one of them, or a loop pays for ever, a ValueError says so.

    Args:
        world: An `MDP`, or an env or a batch of them with an exact transition model and one level.
        gamma: The discount factor, from 0 to 1.
        method: "value_iteration" or "policy_iteration".
        tolerance: For γ < 1, the most that `error` may be, if float64 can resolve that much.

    Returns:
        A `Solution`, with the optimal `q`, `v` and `policy`.
    """
    if isinstance(world, MDP):
        return solve_mdp(world, gamma, method, tolerance)
    facts = inspect_env(world)
    return by_observation(solve_mdp(facts.require_mdp(), gamma, method, tolerance), facts)


def policy_values(policy: Any, env: Any, gamma: float = 0.99) -> PolicyValues:
    """The exact `v` [S] and `q` [S, A] of a policy, with no time limit.

    At γ = 1, a state from which it may lose for ever is worth -inf, or gain for ever +inf.

    Args:
        policy: Any that `evaluate` takes, if its choice depends on the state alone.
        env: An `MDP`, or an env or a batch of them with an answer key and one level.
        gamma: The discount factor, from 0 to 1.
    """
    policy = as_policy(policy, env)
    mdp, level = policy.facts.require_mdp(), policy.facts.require_key().levels[0]
    return evaluate_policy(mdp, _table_on(policy, level), checks.probability("gamma", gamma))


def probabilities_of(policy: Policy) -> np.ndarray:
    """[S, A], for a policy that `policy_values` takes."""
    table = _table_on(policy, policy.facts.require_key().levels[0])
    return table if table.ndim == 2 else np.eye(len(policy.facts.action_names))[table]


class AnswerKey:
    """Exact action values for the states of an env, whatever loop runs it.

    They are the env's own: with its slip and sticky actions, its rewards, and no time limit.

    Args:
        env: An env, a vector env or an SB3 VecEnv. Its wrappers may change only observations.
        gamma: The discount factor, from 0 to 1.
        noise: Q* is solved as if, with this further chance, an action were uniformly random.
        max_bytes: The memory for solved levels. Those that the envs are on stay in any case.
    """

    def __init__(
        self, env: Any, gamma: float = 0.99, noise: float = 0.0, max_bytes: float = MAX_BYTES
    ) -> None:
        self.gamma, self.noise = (
            checks.probability("gamma", gamma),
            checks.probability("noise", noise),
        )
        self._facts = inspect_env(env)
        self._key = key = self._facts.require_key()
        self._read_state = state_reader(env, self._facts)
        solve_level = partial(key.solve_level, gamma=self.gamma, noise=self.noise)
        self._solved = SolvedLevels(solve_level, checks.number("max_bytes", max_bytes, 0))

    def state(self) -> np.ndarray:
        """The env's current state, as K integers that can be stored: [K], or [N, K] for a batch."""
        return self._read_state()

    def q(self, states: Any = None, policy: Any = None) -> np.ndarray:
        """Q*, as [..., A] for states [..., K].

        Args:
            states: An array of results of `state`. By default, the env's current state.
            policy: Give this policy's Q instead of Q*. It must depend only on the state. It is
                called in every state of each level, so ask about many states at a time.
        """
        given = self._read_state() if states is None else self._checked(states)
        rows = given.reshape(-1, given.shape[-1])
        if policy is None and (states is None or not self._key.splits):
            levels = rows[:, 0].tolist() if self._key.splits else [0]
            q = self._key.action_values(self._solved.get(levels, self._key.level_after), rows)
        else:
            q = self._by_level(rows, None if policy is None else self._as_policy(policy))
        return q.reshape(*given.shape[:-1], q.shape[-1])

    def solve(self, levels: Sequence[int]) -> None:
        """Solve those levels now, across cores, and not when they are first needed."""
        self._solved.get(levels)

    def _as_policy(self, source: Any) -> Policy:
        """Wrappers are tried out by playing, which must not end the caller's episode."""
        facts = inspect_for(source, self._facts.env)
        for twin in copies_of(facts.env) if facts.observation_wrappers else ():
            facts.can_observe = inspect_env(twin).can_observe
        return as_policy(source, facts)

    def _by_level(self, rows: np.ndarray, policy: Policy | None) -> np.ndarray:
        """A few levels at a time, so that each is solved once, however many there are."""
        key, q = self._key, np.empty((len(rows), len(self._facts.action_names)))
        order = np.argsort(rows[:, 0], kind="stable")
        firsts = np.flatnonzero(np.diff(rows[order, 0])) + 1
        size = _LEVELS_AT_ONCE if policy is None else 1
        for some in np.split(order, firsts[size - 1 :: size]) if len(rows) else ():
            levels = rows[some, 0].tolist()
            if policy is None:
                q[some] = key.action_values(self._solved.get(levels), rows[some])
            else:
                table, mdp = _table_on(policy, levels[0]), key.mdp_of(levels[0])
                indices = checks.indices("states", key.index(rows[some]), mdp.num_states)
                q[some] = evaluate_policy(mdp, table, self.gamma).q[indices]
        return q

    def _checked(self, states: Any) -> np.ndarray:
        states, width = np.asarray(states), self._key.state_size
        if states.dtype.kind not in "iu" or states.shape[-1:] != (width,):
            raise ValueError(
                f"states must be integers of shape [..., {width}], as state() gives, not "
                f"{states.dtype} of shape {states.shape}"
            )
        if not self._key.splits and states[..., 0].any():
            raise ValueError("these are states of an env with levels, and this one has none")
        return states.astype(np.int64, copy=False)


def _table_on(policy: Policy, level: int) -> np.ndarray:
    facts = policy.facts
    if not policy.reads_state and (facts.require_key().stacks_frames or not facts.can_observe):
        raise ValueError(
            "a policy's values are not defined where it sees a stack of frames, or anything else "
            'that the state does not fix. On the platformer, use obs="tiles" or "rgb"'
        )
    if (table := policy.table_on(level)) is None:
        raise ValueError("a policy's values are not defined unless it depends on the state alone")
    return table
