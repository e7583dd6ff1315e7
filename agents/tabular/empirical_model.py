"""The transition model that an agent estimates from its own steps.

Outcomes are kept in the order in which they were first met. Each links to the one before it of the
same pair, and to the one before it into the same state. Outcome 0 stands for none.
"""

import math
from typing import Any

import numpy as np

from qcade.agents.tabular.agent import Memory
from qcade.agents.tabular.learning import Transition
from qcade.jit import inlined

LEAST_OUTCOMES, MOST_OUTCOMES = 4, 500_000  # for each pair, and in all unless that leaves fewer
MOST_PAIRS = 20_000_000  # about 3.6 GB

Model = Any  # an agent's memory, with the arrays of `blank_model`

BY_OUTCOME = ("older_of_pair", "older_into", "sources", "next_states", "chances", "rewards")
ARRAYS = ("used", "newest_of_pair", "newest_into", *BY_OUTCOME, "reward_variances")


def blank_model(states: int, actions: int) -> dict[str, Memory]:
    """Termination is a move to one last state. Links only point back, so no file holds a loop."""
    pairs = states * actions
    if pairs > MOST_PAIRS:
        raise ValueError(f"a model of {pairs:,} pairs passes the limit of {MOST_PAIRS:,}")
    room = pairs * min(states + 1, max(LEAST_OUTCOMES, MOST_OUTCOMES // pairs))
    earlier = np.arange(-1, room).clip(min=0)

    def indices(shape: Any, high: Any) -> Memory:
        return Memory(np.zeros(shape, np.uint32), 0, high)

    return {
        "used": Memory(np.zeros(2, np.int64), 0, [room, pairs]),  # outcomes, and pairs with one
        "newest_of_pair": indices((states, actions), room),
        "newest_into": indices(states + 1, room),
        "older_of_pair": indices(room + 1, earlier),
        "older_into": indices(room + 1, earlier),
        "sources": indices(room + 1, states - 1),
        "next_states": indices(room + 1, states),
        "chances": Memory(np.zeros(room + 1), 0, 2),
        "rewards": Memory(np.zeros(room + 1)),  # each outcome's mean
        "reward_variances": Memory(np.zeros((states, actions)), 0),  # around those means
    }


@inlined
def successor(model: Model, step: Transition) -> np.uint64:
    return np.uint64(len(model.newest_of_pair)) if step.terminated else step.next_state


@inlined
def add_to_model(model: Model, step: Transition, rate: float) -> None:
    """p(· | s, a) ← p(· | s, a) + α [1(s') − p(· | s, a)], and likewise the mean reward."""
    met = _outcome_of(model, step)
    if not met:
        return
    outcome = model.newest_of_pair[step.state, step.action]
    while outcome:
        model.chances[outcome] *= 1 - rate
        outcome = model.older_of_pair[outcome]
    model.chances[met] += rate
    error, share = step.reward - model.rewards[met], rate / model.chances[met]
    model.rewards[met] += share * error
    variance = model.reward_variances[step.state, step.action]
    variance += rate * ((1 - share) * error**2 - variance)
    model.reward_variances[step.state, step.action] = variance


@inlined
def look_ahead(
    model: Model, state: np.uint64, action: np.uint64, gamma: float, v: np.ndarray
) -> tuple[float, float]:
    """The mean and the deviation of r + γ v(s'). Without chance, the deviation is exactly 0."""
    outcome, mean, square = model.newest_of_pair[state, action], 0.0, 0.0
    origin = model.rewards[outcome] + gamma * v[model.next_states[outcome]]
    while outcome:
        offset = model.rewards[outcome] + gamma * v[model.next_states[outcome]] - origin
        mean += model.chances[outcome] * offset
        square += model.chances[outcome] * offset**2
        outcome = model.older_of_pair[outcome]
    variance = max(square - mean**2, 0.0) + model.reward_variances[state, action]
    return origin + mean, math.sqrt(variance)


@inlined
def _outcome_of(model: Model, step: Transition) -> np.uint32:
    """It is added if it is new, or is none if that would take the room of a pair's first."""
    after = successor(model, step)
    outcome = newest = model.newest_of_pair[step.state, step.action]
    while outcome and model.next_states[outcome] != after:
        outcome = model.older_of_pair[outcome]
    reserved = model.newest_of_pair.size - model.used[1] if newest else 0
    if outcome or model.used[0] + 1 + max(reserved, 0) >= len(model.chances):
        return outcome
    model.used[0] += 1
    model.used[1] += newest == 0
    outcome = np.uint32(model.used[0])
    model.sources[outcome], model.next_states[outcome] = step.state, after
    model.older_of_pair[outcome], model.older_into[outcome] = newest, model.newest_into[after]
    model.newest_of_pair[step.state, step.action] = model.newest_into[after] = outcome
    return outcome
