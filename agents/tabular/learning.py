"""The textbook's algorithms: Sutton and Barto, sections 6.4 and 6.5.

`act` and `observe` are the agent. `learn_on_table` runs them in one compiled loop where the world's
table is known; on any other env, Python calls the same two around the env's own `step`.
"""

from typing import Any, NamedTuple

import numpy as np

from qcade.agents.tabular.exploration import EPSILON_GREEDY, explore, largest
from qcade.agents.tabular.schedules import Schedule, value_at
from qcade.envs.jit import inlined, kernel
from qcade.envs.registers import copy_back, local_copy
from qcade.envs.sampling import Table, sample_start, sample_step

Q_LEARNING, SARSA = range(2)
NONE = -1  # no episode is running, or no action has been chosen yet

# All that changes beside the arrays. It is padded so that threads never share a cache line.
PROGRESS = np.dtype(
    {
        "names": [
            "steps", "episodes", "state", "action", "elapsed", "episode_return", "best_reward",
            "stream", "world_stream",
        ],
        "formats": ["i8", "i8", "i8", "i8", "i8", "f8", "f8", "u8", "u8"],
        "offsets": list(range(128, 200, 8)),
        "itemsize": 328,
    },
    align=True,
)  # fmt: skip


Progress = Any  # one such record


class Learner(NamedTuple):
    rule: int
    exploration: int
    num_actions: int
    gamma: float
    learning_rate: Schedule
    exploration_amount: Schedule
    limit: int
    q: np.ndarray
    visits: np.ndarray
    progress: np.ndarray  # one PROGRESS record
    episode_returns: np.ndarray
    episode_ends: np.ndarray


@inlined
def observe(
    agent: Learner, now: Progress, reward: float, next_state: int, terminated: bool, cut: bool
) -> None:
    """Learn from the outcome of the action that `act` chose."""
    q = agent.q
    state, action = np.uint64(now.state), np.uint64(now.action)
    now.state, now.action = next_state, NONE

    # Only termination stops the bootstrap: an episode cut by the clock could have gone on.
    if terminated:
        ahead = 0.0
    elif agent.rule == SARSA:
        ahead = q[np.uint64(next_state), np.uint64(act(agent, now))]
    else:
        ahead = largest(q[np.uint64(next_state)], agent.num_actions)
    learning_rate = value_at(agent.learning_rate, agent.visits[state, action])
    q[state, action] += learning_rate * (reward + agent.gamma * ahead - q[state, action])

    agent.visits[state, action] += 1
    _count(agent, now, reward, terminated or cut)


@inlined
def act(agent: Learner, now: Progress) -> int:
    """The action for the present state. SARSA has already chosen it."""
    if now.action == NONE:
        state, amount = np.uint64(now.state), value_at(agent.exploration_amount, now.steps)
        now.stream, now.action = explore(
            agent.exploration,
            amount,
            agent.q[state],
            agent.visits[state],
            agent.num_actions,
            now.stream,
        )
    return now.action


@inlined
def _count(agent: Learner, now: Progress, reward: float, ended: bool) -> None:
    now.steps += 1
    now.elapsed += 1
    now.episode_return += reward
    now.best_reward = max(now.best_reward, reward)
    if ended or now.elapsed >= agent.limit:
        agent.episode_returns[now.episodes] = now.episode_return
        agent.episode_ends[now.episodes] = now.steps
        now.episodes += 1
        now.state, now.action, now.elapsed, now.episode_return = NONE, NONE, 0, 0.0


@kernel
def learn_on_table(agent: Learner, table: Table, until: int) -> None:
    """Learn until that many steps in all, or until the episode history is full."""
    if agent.exploration != EPSILON_GREEDY or agent.num_actions != 4:
        _learn(agent, table, until)
    # The usual cases are spelled out, so that the compiler unrolls a copy for each.
    elif agent.rule == SARSA:
        _learn(Learner(SARSA, EPSILON_GREEDY, 4, *agent[3:]), table, until)
    else:
        _learn(Learner(Q_LEARNING, EPSILON_GREEDY, 4, *agent[3:]), table, until)


@inlined
def _learn(agent: Learner, table: Table, until: int) -> None:
    now = local_copy(agent.progress[0])
    while now.steps < until and now.episodes < len(agent.episode_ends):
        if now.state == NONE:
            now.world_stream, now.state = sample_start(table, now.world_stream)
        now.world_stream, next_state, reward, terminated = sample_step(
            table, now.state, act(agent, now), now.world_stream
        )
        observe(agent, now, reward, next_state, terminated, False)
    copy_back(agent.progress[0], now)


@kernel
def first_action(agent: Learner) -> int:
    return act(agent, agent.progress[0])


@kernel
def learn_one_step(
    agent: Learner, reward: float, next_state: int, terminated: bool, cut: bool, go_on: bool
) -> int:
    """`observe`, and then the next action if the episode and the learning go on."""
    now = agent.progress[0]
    observe(agent, now, reward, next_state, terminated, cut)
    return act(agent, now) if go_on and now.state != NONE else NONE
