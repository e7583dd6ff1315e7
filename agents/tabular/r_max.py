"""R-max (Brafman and Tennenholtz, 2002): plan on a learned model, and hope for the best elsewhere.

It keeps two sets of values. `q` is what the model says. `hopes`, by which it acts, treats a pair
with too few tries as the way to a paradise, so it heads for such pairs however far away they are.
"""

import math
from typing import Any

import numpy as np

from qcade.agents.tabular import empirical_model
from qcade.agents.tabular.agent import Memory
from qcade.agents.tabular.dyna import PlanningAgent
from qcade.agents.tabular.empirical_model import Model, add_to_model, look_ahead, successor
from qcade.agents.tabular.exploration import EpsilonGreedy
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Transition, options_in
from qcade.agents.tabular.schedules import Decay, value_at
from qcade.jit import inlined, kernel
from qcade.mdp.model import ROUNDING

PARADISE = 10  # times the largest reward so far, on every step for ever
LONGEST_SIGHT = 0.999  # the most discount for hopes: at 1, a far paradise is as good as a near one
THOROUGHNESS = 2  # a pair is known after this × √(the mean tries of a pair) tries
CONFIDENCE = 1.5  # standard errors that a known action gets the benefit of, when it chooses
TOLERANCE = 0.1  # of a value's standard error: a smaller change is not passed on
# The test for a change adds up surprises in deviations. It ignores a shift of less than `SLACK`.
SLACK, MOST_SURPRISE, ALARM = 0.25, 3.0, 40.0


@inlined
def r_max(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Add the transition to the model, and back up the states whose values that has changed."""
    model, state, action = agent.memory, step.state, step.action
    old, tries = agent.q[state, action], model.tries[state, action]
    rate = max(value_at(agent.learning_rate, tries), 1 / (tries + 1))
    changed = tries > 0 and _has_changed(model, step, agent.gamma)
    add_to_model(model, step, rate)
    model.tries[state, action] = tries = tries + 1

    steps = now.steps + 1
    lowest_bit = steps & -steps
    if changed or steps == lowest_bit:  # a round of exploring begins at each power of two
        wanted = int(THOROUGHNESS * math.sqrt(steps / max(model.used[1], 1)))
        _reconsider(model, max(wanted, 1))
        if changed:
            _forget(model)
    elif steps == 3 * lowest_bit:  # halfway to the next, it gives up on what is hard to reach
        _reconsider(model, 1)
    if abs(step.reward) > model.largest_reward[0]:
        model.largest_reward[0] = abs(step.reward)
        _reconsider(model, model.enough[0])
    due = tries <= model.enough[0] or tries % (1 + int(1 / (32 * rate))) == 0  # each 3% more
    if due or not (step.terminated or model.hoped_v[step.next_state]):  # or somewhere new
        _enqueue(model, state)
    if model.queue_span[1]:
        _plan(model, agent.q, agent.gamma, step)
    return old, np.nan


@inlined
def _back_up(model: Model, q: np.ndarray, gamma: float, state: np.uint64) -> bool:
    """Q(s, a) ← Σ p(s' | s, a) [r + γ V(s')] for both sets. Says whether V(s) has moved."""
    sight = min(gamma, LONGEST_SIGHT)
    paradise = PARADISE * (model.largest_reward[0] or 1.0) / (1 - sight)
    value, hope, value_error, hope_error = -math.inf, -math.inf, 0.0, 0.0
    for column in range(q.shape[1]):
        action = np.uint64(column)
        tries, error = model.tries[state, action], 0.0
        if model.newest_of_pair[state, action]:
            mean, deviation = look_ahead(model, state, action, gamma, model.v)
            q[state, action], error = mean, deviation / math.sqrt(max(tries, 1))
        if q[state, action] > value:
            value, value_error = q[state, action], error

        hoped, error = paradise, 0.0
        if tries >= model.enough[0]:
            hoped, deviation = look_ahead(model, state, action, sight, model.hoped_v)
            error = deviation / math.sqrt(tries)
        model.hopes[state, action] = hoped + CONFIDENCE * error
        if hoped > hope:
            hope, hope_error = hoped, error

    moved = abs(value - model.v[state]) > TOLERANCE * value_error + ROUNDING * abs(value)
    moved |= abs(hope - model.hoped_v[state]) > TOLERANCE * hope_error + ROUNDING * abs(hope)
    if moved:
        model.v[state], model.hoped_v[state] = value, hope
    return moved


@kernel
def _plan(model: Model, q: np.ndarray, gamma: float, step: Transition) -> None:
    """The state that it left, the one that it is in, and then those that have waited longest."""
    for turn in range(-2, model.planning_steps):
        if turn < 0:
            state = step.state if turn == -2 or step.terminated else step.next_state
        elif model.queue_span[1]:
            state = _dequeue(model)
        else:
            break
        outcome = model.newest_into[state] if _back_up(model, q, gamma, state) else np.uint32(0)
        while outcome:
            _enqueue(model, np.uint64(model.sources[outcome]))
            outcome = model.older_into[outcome]


@inlined
def _has_changed(model: Model, step: Transition, gamma: float) -> bool:
    """Page's CUSUM test of whether the pair's targets keep landing to one side of the model's."""
    mean, deviation = look_ahead(model, step.state, step.action, gamma, model.v)
    target = step.reward + gamma * model.v[successor(model, step)]
    surprise = (target - mean) / (deviation + 1e-9 * abs(mean) + 1e-300)
    surprise = min(max(surprise, -MOST_SURPRISE), MOST_SURPRISE)
    sums = model.surprises[step.state, step.action]
    sums[0], sums[1] = max(sums[0] + surprise - SLACK, 0.0), max(sums[1] - surprise - SLACK, 0.0)
    return max(sums[0], sums[1]) > ALARM


@inlined
def _forget(model: Model) -> None:
    """Every pair must be tried again, and what it did before then counts for a quarter."""
    for state in range(model.tries.shape[0]):
        for action in range(model.tries.shape[1]):
            model.tries[state, action] = min(model.tries[state, action], model.enough[0] // 4)
            model.surprises[state, action, 0] = model.surprises[state, action, 1] = 0


@kernel
def _reconsider(model: Model, enough: int) -> None:
    """Set the tries that make a pair known, and back up again each state that it has met."""
    model.enough[0] = enough
    for state in range(len(model.queue)):
        if model.hoped_v[state] or model.newest_into[state]:
            _enqueue(model, np.uint64(state))


@inlined
def _enqueue(model: Model, state: np.uint64) -> None:
    first, length = model.queue_span[0], model.queue_span[1]
    if not model.queued[state]:
        model.queue[(first + length) % len(model.queue)] = state
        model.queued[state], model.queue_span[1] = True, length + 1


@inlined
def _dequeue(model: Model) -> np.uint64:
    first, length = model.queue_span[0], model.queue_span[1]
    state = np.uint64(model.queue[first])
    model.queued[state] = False
    model.queue_span[0], model.queue_span[1] = (first + 1) % len(model.queue), length - 1
    return state


class RMax(PlanningAgent):
    """Learns a model, and explores by optimism. The other arguments are `TabularAgent`'s.

    `q` holds the model's own values. `learning_rate` moves the model, and is never less than the
    default, 1 / tries. `exploration` chooses among the optimistic values, by default greedily.

    Args:
        planning_steps: The most states that it backs up after a step, beside the step's own two.
            By default 8.
    """

    name, update, planning_steps = "r-max", r_max, 8
    arrays = (
        *empirical_model.ARRAYS, "tries", "enough", "largest_reward", "surprises",
        "v", "hopes", "hoped_v", "queue", "queue_span", "queued",
    )  # fmt: skip
    growing = empirical_model.BY_OUTCOME
    default_learning_rate, default_exploration = Decay(1.0, 1), EpsilonGreedy(0.0)
    remark = "The step goes into its model, by which Q(s, a) := E [r + γ max Q(s', ·)]."

    def _blank_memory(self) -> dict[str, Memory]:
        states, actions = self.q.shape
        return {
            **empirical_model.blank_model(states, actions),
            "tries": Memory(np.zeros(self.q.shape, np.int64), 0, 2**61),  # that still count
            "enough": Memory(np.ones(1, np.int64), 1, 2**61),  # tries, for a pair to be known
            "largest_reward": Memory(np.zeros(1), 0),  # or cost
            "surprises": Memory(np.zeros((states, actions, 2))),  # upwards and downwards
            "v": Memory(np.zeros(states + 1)),
            "hopes": Memory(np.zeros(self.q.shape)),
            "hoped_v": Memory(np.zeros(states + 1)),
            "queue": Memory(np.zeros(states, np.uint32), 0, states - 1),  # a ring of states
            "queue_span": Memory(np.zeros(2, np.int64), 0, [states - 1, states]),  # first, length
            "queued": Memory(np.zeros(states, bool), False, True),
        }

    def _updates_per_step(self) -> float:
        return 8 * (2 + self.planning_steps)


@options_in.register(RMax.rule)
def _hopes_in(memory: Model, agent: Learner, state: Any) -> tuple[np.ndarray, np.ndarray]:
    return memory.hopes[state], agent.visits[state]
