"""The loop that every tabular agent shares. Each algorithm is one function, its `update`.

`act` and `observe` are the agent. `learn_on_model` runs them in one compiled loop where the env's
transition model is known; on any other env, Python calls the same two around the env's own `step`.
"""

from typing import Any, NamedTuple

import numpy as np

from qcade.agents.tabular.exploration import EPSILON_GREEDY, expectation, explore
from qcade.agents.tabular.history import History, record_episode
from qcade.agents.tabular.schedules import Schedule, value_at
from qcade.jit import by_class, copy_back, inlined, kernel, local_copy
from qcade.mdp.sampling import Table, sample_start, sample_step

NONE = -1  # no episode is running, or no action has been chosen yet

# All that changes beside the arrays. It is padded so that threads never share a cache line.
# `total_reward` sets the optimistic start, and is NaN once that is ruled out.
PROGRESS = np.dtype(
    {
        "names": [
            "steps", "episodes", "state", "action", "elapsed", "episode_return", "best_reward",
            "stream", "world_stream", "total_reward", "block_bits",
        ],
        "formats": ["i8", "i8", "i8", "i8", "i8", "f8", "f8", "u8", "u8", "f8", "i8"],
        "offsets": list(range(128, 216, 8)),
        "itemsize": 344,
    },
    align=True,
)  # fmt: skip

Progress = Any  # one such record
Estimates = tuple[float, float]  # Q(s, a) before an update, and the bootstrap value it used


class Learner(NamedTuple):
    """An agent, as compiled code sees it."""

    exploration: int | None
    num_actions: int
    memory: Any  # a named tuple of the algorithm's options and arrays
    gamma: float
    learning_rate: Schedule
    exploration_amount: Schedule
    max_episode_steps: int
    q: np.ndarray
    visits: np.ndarray
    progress: np.ndarray  # one PROGRESS record
    history: History


class Transition(NamedTuple):
    """The indices are unsigned, which spares Numba a test for negative ones."""

    state: np.uint64
    action: np.uint64
    reward: float
    next_state: np.uint64
    terminated: bool  # only this stops a bootstrap: an episode cut by the clock could have gone on
    done: bool  # terminated or truncated
    learning_rate: float


@by_class
def update(memory: Any, agent: Learner, now: Progress, step: Transition) -> Estimates:
    """The algorithm whose class of memory that is. `now` is already at the next state."""
    raise NotImplementedError


@by_class
def options_in(memory: Any, agent: Learner, state: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values and visits that it explores by: Q's, unless the algorithm keeps others."""
    return agent.q[state], agent.visits[state]


@inlined
def act(agent: Learner, now: Progress) -> int:
    """The action for the present state, unless an update has already chosen it."""
    if now.action == NONE:
        state, amount = np.uint64(now.state), value_at(agent.exploration_amount, now.steps)
        q, visits = options_in(agent.memory, agent, state)
        choice = explore(agent.exploration, amount, q, visits, agent.num_actions, now.stream)
        now.stream, now.action = choice
    return now.action


@inlined
def expected_value(agent: Learner, now: Progress) -> float:
    """The mean of Q over what `act` might choose."""
    state, amount = np.uint64(now.state), value_at(agent.exploration_amount, now.steps)
    q, visits = agent.q[state], agent.visits[state]
    return expectation(agent.exploration, amount, q, visits, agent.num_actions)


@inlined
def observe(
    agent: Learner, now: Progress, reward: float, next_state: int, terminated: bool, truncated: bool
) -> tuple[Transition, Estimates]:
    """Learn from the outcome of the action that `act` chose."""
    state, action = np.uint64(now.state), np.uint64(now.action)
    done = terminated or truncated or now.elapsed + 1 >= agent.max_episode_steps
    learning_rate = value_at(agent.learning_rate, agent.visits[state, action])
    step = Transition(state, action, reward, np.uint64(next_state), terminated, done, learning_rate)
    now.state, now.action = next_state, NONE
    estimates = update(agent.memory, agent, now, step)

    agent.visits[state, action] += 1
    now.steps += 1
    now.elapsed += 1
    now.episode_return += reward
    now.best_reward = max(now.best_reward, reward)
    now.total_reward += reward
    if done:
        record_episode(agent.history, now)
        now.total_reward = np.nan if terminated else now.total_reward
        now.state, now.action, now.elapsed, now.episode_return = NONE, NONE, 0, 0.0
    return step, estimates


@inlined
def _play(agent: Learner, now: Progress, model: Table) -> tuple[Transition, Estimates]:
    if now.state == NONE:
        now.world_stream, now.state = sample_start(model, now.world_stream)
    now.world_stream, next_state, reward, terminated = sample_step(
        model, now.state, act(agent, now), now.world_stream
    )
    return observe(agent, now, reward, next_state, terminated, False)


@inlined
def _learn(agent: Learner, model: Table, until: int) -> None:
    now = local_copy(agent.progress[0])
    capacity = len(agent.history.ends) << now.block_bits
    while now.steps < until and now.episodes < capacity:
        _play(agent, now, model)
    copy_back(agent.progress[0], now)


@kernel
def learn_on_model(agent: Learner, model: Table, until: int) -> None:
    """Learn until that many steps in all, or until the episode history is full."""
    _learn(agent, model, until)


@kernel
def learn_on_grid(agent: Learner, model: Table, until: int) -> None:
    """The same for the usual case, spelled out so that the compiler unrolls it."""
    _learn(Learner(EPSILON_GREEDY, 4, *agent[2:]), model, until)


@kernel
def step_on_model(agent: Learner, model: Table) -> tuple[Transition, Estimates]:
    return _play(agent, agent.progress[0], model)


@kernel
def learn_through_rows(
    agent: Learner, table: Table, rows: np.ndarray, where: np.ndarray, until: int
) -> tuple[Transition, Estimates]:
    """A step or more, where the model is in state `where[0]` and the agent sees only its row."""
    now = agent.progress[0]
    while True:
        if now.state == NONE:
            now.world_stream, where[0] = sample_start(table, now.world_stream)
            now.state = rows[where[0]]
        now.world_stream, where[0], reward, terminated = sample_step(
            table, where[0], act(agent, now), now.world_stream
        )
        learned = observe(agent, now, reward, rows[where[0]], terminated, False)
        if now.steps >= until or now.episodes >= len(agent.history.ends) << now.block_bits:
            return learned


@kernel
def first_action(agent: Learner) -> int:
    return act(agent, agent.progress[0])


@kernel
def learn_one_step(
    agent: Learner, reward: float, next_state: int, terminated: bool, truncated: bool, go_on: bool
) -> int:
    """`observe`, and then the next action if the episode and the learning go on."""
    now = agent.progress[0]
    observe(agent, now, reward, next_state, terminated, truncated)
    return act(agent, now) if go_on and now.state != NONE else NONE
