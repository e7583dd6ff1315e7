"""The optimum for γ < 1."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from qcade.mdp.graph import Predecessors, absorbing
from qcade.mdp.greedy import Greedy, break_ties, greedy
from qcade.mdp.model import (
    ROUNDING,
    TIE,
    Model,
    all_states,
    backup,
    follow,
    from_matrix,
    magnitude,
    matrix,
    unit_of,
)
from qcade.mdp.policy_iteration import policy_iteration
from qcade.mdp.value_iteration import sweeps
from qcade.threads import in_parts

_FAINT = 1e-8  # a remainder below this share of a value has lost half of its digits
_NEARLY_UNDERFLOW = 1e-200
_PATIENCE = 8  # rounds in which the bounds must halve


def solve_discounted(
    model: Model, gamma: float, method: str, tolerance: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Q, an optimal policy and the bound on the error of Q."""
    v, aim, largest_reward = None, tolerance, magnitude(model.reward)

    def rounding(values: np.ndarray) -> float:
        return ROUNDING / 4 * (magnitude(values) / (1 - gamma) + largest_reward)

    ends = model.successor.max() == model.num_states or absorbing(model).any()
    if method == "value_iteration" and not ends:
        for values, error in _while_mixing(model, gamma):
            final = error <= 4 * rounding(values)
            if error <= 0.9 * aim or final:
                error += rounding(values)
                best = greedy(model, gamma, values, 0.0, 2 * error)
                if not best.undecided.any():  # the rest are provably worse
                    return best.q, best.policy, error
                v, aim = np.where(np.abs(values) > error, values, 0), error / 100
            if final:
                break
    graph = Predecessors(model)
    v = _optimal_values(model, graph, gamma, method, tolerance, v)
    best = greedy(model, gamma, v, _tie(gamma))
    _magnify_faint_values(model, graph, gamma, v, best)
    break_ties(model, graph, best)
    return best.q, best.policy, gamma * best.residual / (1 - gamma) + rounding(v)


def _tie(gamma: float) -> float:
    """The share of a value that rounding may have moved it by."""
    return min(ROUNDING / 2 / (1 - gamma), 10 * TIE)


def _while_mixing(model: Model, gamma: float) -> Iterator[tuple[np.ndarray, float]]:
    """Modified policy iteration: values and their error, for as long as that falls fast.

    If one backup moves every value by between `least` and `most`, then V* lies between the new
    values plus γ/(1 - γ) times each (MacQueen's bounds; Puterman, Markov Decision Processes, 6.6).
    Where the MDP mixes fast, all values soon err by the same amount, which this removes.
    """
    states, horizon = all_states(model), gamma / (1 - gamma)
    errors: list[float] = []
    v, spare = np.zeros((2, model.num_states + 1))
    policy, scratch = np.zeros((2, model.num_states), np.int64)

    def step(model: Model, policy: np.ndarray) -> tuple[float, float]:
        nonlocal v, spare
        v, spare = spare, v
        changes = in_parts(
            lambda part: backup(model, gamma, states[part], spare, v, policy),
            model.num_states,
            unit_of(model),
        )
        leasts, mosts = zip(*changes, strict=True)
        return min(leasts), max(mosts)

    while len(errors) <= _PATIENCE or errors[-1] < errors[-1 - _PATIENCE] / 2:
        least, most = step(model, policy)
        errors.append(horizon * (most - least) / 2)
        yield np.append(v[:-1] + horizon * (most + least) / 2, 0), errors[-1]
        # Under noise, a policy's chain is as large as the model itself.
        chain = model if model.noise else follow(model, policy)
        spreads = [np.ptp(step(chain, scratch))]
        while spreads[-1] > 0.02 * spreads[0]:
            spreads.append(np.ptp(step(chain, scratch)))
            if len(spreads) > 4 and spreads[-1] > 0.85 * spreads[-5]:
                break  # a better policy may mix faster


def _optimal_values(
    model: Model, graph: Predecessors, gamma: float, method: str, tolerance: float,
    v: np.ndarray | None = None,
) -> np.ndarray:  # fmt: skip
    """V*, each value to its own last digits: an error within `tolerance` could hide a far goal."""
    if v is None:
        # From below, a value at once builds on its neighbours' news. Most often 0 is low enough.
        best = _best_rewards(model)
        live = best[~graph.absorbing]
        low = 0 if 2 * np.count_nonzero(live) < len(live) else best.min()
        v = np.append(np.where(graph.absorbing, best, low) / (1 - gamma), 0)
    run = functools.partial(sweeps, model, graph, gamma, v, np.full(model.num_states, -np.inf))
    enough = 0.9 * tolerance * (1 - gamma)
    if method == "policy_iteration":
        next(run(0.0, patience=0))  # or news of a far reward would spread one step an iteration
    else:
        for change in run(0.0):
            if change <= 0:
                return v
            if change <= enough and (near_zero := (v < 0) & (v > -tolerance)).any():
                v[near_zero] = 0  # from below, a value of 0 is never quite reached
                if any(change <= 0 for change in run(0.0)):
                    return v
                break
    v[:] = policy_iteration(model, gamma, greedy(model, gamma, v, 0.0).policy)
    # It passes over the least gains. Sweeps take them up, or near γ = 1 a finer run of it does.
    if any(change <= 0 for change in itertools.islice(run(0.0), 4)):
        return v
    last = greedy(model, gamma, v, 0.0)
    if last.residual > enough:
        return policy_iteration(model, gamma, last.policy, tie=ROUNDING)
    return v


def _best_rewards(model: Model) -> np.ndarray:
    """What the best first step earns from each state."""
    zeros, best = np.zeros((2, model.num_states + 1))
    backup(model, 0.0, all_states(model), zeros, best, np.empty(model.num_states, np.int64))
    return best[:-1]


def _magnify_faint_values(
    model: Model, graph: Predecessors, gamma: float, v: np.ndarray, best: Greedy
) -> None:
    """Mend `best` far from any reward, where float64 holds too little of what sets actions apart.

    A value there is nearly r/(1 - γ), for a step reward r that may be 0. Those states are solved
    again for the remainder alone, scaled up. Neither step changes which actions are best.
    """
    states, part = np.arange(model.num_states), best
    while True:
        step = model.reward[np.arange(model.num_states) * model.num_actions + part.policy]
        baseline = step / (1 - gamma)
        faint = np.abs(v[:-1] - baseline) <= _FAINT * np.abs(baseline) + _NEARLY_UNDERFLOW
        if not faint.any():
            return
        potential = np.append(np.where(faint, baseline, v[:-1]), 0)
        faint &= ~graph.absorbing
        if not (faint & part.undecided).any() or (faint.all() and part is not best):
            return
        model, states = _shaped(model, gamma, faint, step, potential), states[faint]
        if not (scale := np.abs(_best_rewards(model)).max()):
            return
        model = model.paying(model.reward.clip(min=-1e50 * scale) / scale)
        graph = Predecessors(model)
        v = _optimal_values(model, graph, gamma, "value_iteration", 1e-6)
        part = greedy(model, gamma, v, _tie(gamma))
        best.policy[states], best.tied[states] = part.policy, part.tied
        best.undecided[states] = part.undecided


def _shaped(
    model: Model, gamma: float, kept: np.ndarray, step: np.ndarray, potential: np.ndarray
) -> Model:
    """The kept states alone, with rewards r + γΦ(s') - Φ(s), where Φ(s) = step(s)/(1 - γ).

    Leaving them ends the episode, so elsewhere the potential Φ must be the state's value.
    """
    pairs = np.flatnonzero(np.repeat(kept, model.num_actions))
    rows, owners, count = matrix(model)[pairs], pairs // model.num_actions, int(kept.sum())
    rise = potential[rows.indices] - np.repeat(potential[owners], np.diff(rows.indptr))
    extra = model.reward[pairs] - step[owners]  # in this form, a plain step earns exactly 0
    reward = extra + gamma * np.add.reduceat(rows.data * rise, rows.indptr[:-1])
    reward[np.abs(reward) <= _tie(gamma) * np.abs(extra)] = 0
    place = np.append(np.where(kept, kept.cumsum() - 1, count), count)
    rows.indices = place.astype(np.int32)[rows.indices]
    return from_matrix(rows, reward, model.num_actions, model.noise)
