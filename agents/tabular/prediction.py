"""Prediction: a policy's state values from its episodes. Sutton and Barto, sections 5.1, 6.1, 7.1.

The policy is fixed, so an episode can be played first and its updates made afterwards, in order.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qcade import checks, rng
from qcade.agents.tabular import schedules
from qcade.agents.tabular.schedules import Decay, Schedule, value_at
from qcade.evaluation.answer_key import policy_values, probabilities_of
from qcade.evaluation.policies import as_policy
from qcade.jit import inlined, kernel
from qcade.mdp.returns import visited_states
from qcade.mdp.sampling import Table, sample_start, sample_step

METHODS = ("td", "monte-carlo")
MOST_STEPS, MOST_VALUES, MOST_POINTS = 1_000_000, 250_000_000, 1000
_WHOLE_RETURN = 0  # Monte Carlo's n
_WORK_PER_SLICE = 2_000_000  # about 10 ms; Ctrl-C is heard between slices


class Predictor(NamedTuple):
    """One run, as compiled code sees it. `v` has one more entry, for the end, that stays 0."""

    v: np.ndarray
    visits: np.ndarray
    gamma: float
    learning_rate: Schedule
    states: np.ndarray  # of the episode, with the one after its last step
    rewards: np.ndarray


@inlined
def td_zero(run: Predictor, length: int) -> None:
    """V(s) ← V(s) + α [r + γ V(s') − V(s)]"""
    for t in range(length):
        _move(run, run.states[t], run.rewards[t] + run.gamma * run.v[run.states[t + 1]])


@inlined
def n_step_td(run: Predictor, length: int, n: int) -> None:
    """V(s) ← V(s) + α [r₁ + γ r₂ + … + γⁿ⁻¹ rₙ + γⁿ V(sₙ) − V(s)]"""
    for t in range(length):
        last = min(t + n, length)
        target = run.v[run.states[last]]
        for i in range(last - 1, t - 1, -1):
            target = run.rewards[i] + run.gamma * target
        _move(run, run.states[t], target)


@inlined
def monte_carlo(run: Predictor, length: int) -> None:
    """V(s) ← V(s) + α [G − V(s)] at every visit, where G = r + γ G'."""
    returns, following = run.rewards, run.v[run.states[length]]
    for t in range(length - 1, -1, -1):
        returns[t] = following = run.rewards[t] + run.gamma * following
    for t in range(length):
        _move(run, run.states[t], returns[t])


@inlined
def _move(run: Predictor, state: int, target: float) -> None:
    run.v[state] += value_at(run.learning_rate, run.visits[state]) * (target - run.v[state])
    run.visits[state] += 1


@inlined
def _play(run: Predictor, model: Table, policy: np.ndarray, stream: np.ndarray) -> int:
    """Fill in an episode and return its length. `policy` [S, A] holds cumulative probabilities."""
    stream[0], run.states[0] = sample_start(model, stream[0])
    for t in range(len(run.rewards)):
        state, action = run.states[t], 0
        stream[0], draw = rng.uniform(stream[0])
        while draw >= policy[state, action]:
            action += 1
        stream[0], after, run.rewards[t], terminated = sample_step(model, state, action, stream[0])
        run.states[t + 1] = len(run.visits) if terminated else np.int64(after)
        if terminated:
            return t + 1
    return len(run.rewards)


@kernel
def _learn(
    run: Predictor, n: int, model: Table, policy: np.ndarray, stream: np.ndarray, episode: int,
    checks_at: np.ndarray, states: np.ndarray, exact: np.ndarray, errors: np.ndarray,
) -> int:  # fmt: skip
    """One slice, from that many episodes on. Returns how many there have now been."""
    work, point = 0, 0
    while checks_at[point] <= episode:
        point += 1
    while work < _WORK_PER_SLICE and point < len(checks_at):
        length = _play(run, model, policy, stream)
        if n == _WHOLE_RETURN:
            monte_carlo(run, length)
        elif n == 1:
            td_zero(run, length)
        else:
            n_step_td(run, length, n)
        episode, work = episode + 1, work + length * (1 + min(n, length))
        if episode == checks_at[point]:
            errors[point] = _error(run.v, states, exact)
            point, work = point + 1, work + len(states)
    return episode


@kernel
def _error(v: np.ndarray, states: np.ndarray, exact: np.ndarray) -> float:
    total = 0.0
    for state in states:
        total += (v[state] - exact[state]) ** 2
    return (total / len(states)) ** 0.5


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict_values` returns. With `runs`, `v`, `visits` and `errors` have a row for each.

    Attributes:
        v: [S], the estimated values.
        visits: [S], the updates of each.
        exact: [S], the policy's true values, as `policy_values` gives them.
        states: The states in which the policy can act. The others' `v` is 0.
        episodes: [points], the episode counts at which the error was measured: every count from
            0, or 1,000 evenly spaced ones where there are more.
        errors: [points], the root mean square of `v` − `exact` over `states`, at each count.
    """

    v: np.ndarray
    visits: np.ndarray = field(repr=False)
    exact: np.ndarray
    states: np.ndarray = field(repr=False)
    episodes: np.ndarray = field(repr=False)
    errors: np.ndarray = field(repr=False)


def predict_values(
    policy: Any, env: Any, episodes: int, method: str = "td", n: int = 1, gamma: float = 0.99,
    learning_rate: float | Decay | None = None, initial: ArrayLike = 0.0, seed: int | None = None,
    runs: int | None = None, max_episode_steps: int | None = None,
) -> Prediction:  # fmt: skip
    """Estimate a policy's state values from its episodes, and measure the exact error on the way.

    An episode that is cut by the time limit ends on the estimate of the state that it was in.

    Args:
        policy: Any that `policy_values` takes.
        env: An `MDP`, or an env with an exact transition model and one level.
        episodes: How many to learn from.
        method: "td", or "monte-carlo" for every-visit Monte Carlo.
        n: The rewards in TD's target, before it bootstraps. 1 is TD(0).
        gamma: The discount factor, from 0 to 1.
        learning_rate: A constant, or a `Decay` over each state's visits. By default
            `Decay(1, 10, 0.8)` for TD, and for Monte Carlo `Decay(1, 1)`, which gives the mean.
        initial: The first estimates: a number, or [S].
        seed: Fixes the episodes, which are the same for every method. By default a fresh one.
        runs: If given, it makes that many runs, with the seeds `seed`, `seed` + 1 and so on.
        max_episode_steps: Cuts episodes. By default the env's limit, or 200. At most a million.

    Returns:
        A `Prediction`.
    """
    episodes, n = checks.integer("episodes", episodes, 0, 2**50), checks.integer("n", n, 1, 2**50)
    usual = Decay(1.0, 10, 0.8)
    if checks.choice("method", method, METHODS) == "monte-carlo":
        if n != 1:
            raise ValueError("n is for the method td: Monte Carlo waits for the whole return")
        n, usual = _WHOLE_RETURN, Decay(1.0, 1)
    rate = schedules.checked("learning_rate", usual if learning_rate is None else learning_rate, 1)
    policy = as_policy(policy, env)
    values, mdp = policy_values(policy, env, gamma), policy.facts.require_mdp()
    chances, size = probabilities_of(policy), mdp.num_states
    states = visited_states(mdp, chances)
    if np.isinf(values.v[states]).any():
        raise ValueError("at gamma=1 the policy's values are infinite: it may never end")

    points = np.linspace(0, episodes, min(episodes, MOST_POINTS) + 1).round().astype(np.int64)
    most_runs = MOST_VALUES // (size + len(points))
    count = 1 if runs is None else checks.integer("runs", runs, 1, most_runs)
    v, visits = np.zeros((count, size + 1)), np.zeros((count, size), np.int64)
    v[:, states] = _initial_values(initial, size)[states]
    errors = np.full((count, len(points)), _error(v[0], states, values.v))
    cumulative = chances.cumsum(axis=1)
    cumulative = np.ascontiguousarray(cumulative / cumulative[:, -1:])  # each ends on exactly 1
    limit = min(policy.facts.episode_limit(max_episode_steps), MOST_STEPS)
    shared = values.gamma, schedules.compiled(rate), np.empty(limit + 1, np.int64), np.empty(limit)
    for i, stream in enumerate(rng.seeded(seed, count)[:, None]):
        run, done = Predictor(v[i], visits[i], *shared), 0
        while done < episodes:
            measuring = points, states, values.v, errors[i]
            done = _learn(run, n, mdp.table, cumulative, stream, done, *measuring)
    rows = 0 if runs is None else slice(None)
    return Prediction(v[rows, :-1], visits[rows], values.v, states, points, errors[rows])


def _initial_values(initial: ArrayLike, size: int) -> np.ndarray:
    values = np.asarray(initial)
    fits = values.shape in ((), (size,)) and values.dtype.kind in "iuf"
    if not (fits and np.isfinite(values).all()):
        raise ValueError(f"initial must be a finite number, or one for each of {size:,} states")
    return np.broadcast_to(values, size)
