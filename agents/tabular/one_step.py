"""Agents that differ only in their target: Sutton and Barto, sections 6.4 to 6.7."""

from typing import NamedTuple

import numpy as np

from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.exploration import largest
from qcade.agents.tabular.learning import (
    Estimates,
    Learner,
    Progress,
    Step,
    act,
    expected_value,
    update,
)
from qcade.agents.tabular.schedules import Decay
from qcade.envs.jit import inlined
from qcade.envs.streams import below


@inlined
def move_towards(agent: Learner, step: Step, ahead: float) -> Estimates:
    """Q(s, a) ← Q(s, a) + α [r + γ·ahead − Q(s, a)]"""
    old = agent.q[step.state, step.action]
    error = step.reward + agent.gamma * ahead - old
    agent.q[step.state, step.action] = old + step.learning_rate * error
    return old, ahead


@inlined
def best_ahead(agent: Learner, step: Step) -> float:
    return 0.0 if step.terminated else largest(agent.q[step.next_state], agent.num_actions)


@inlined
def chosen_ahead(agent: Learner, now: Progress, step: Step) -> float:
    return 0.0 if step.terminated else agent.q[step.next_state, np.uint64(act(agent, now))]


class _Best(NamedTuple):
    pass


@update.register
def _q_learning(rule: _Best, agent: Learner, now: Progress, step: Step) -> Estimates:
    return move_towards(agent, step, best_ahead(agent, step))


class QLearning(TabularAgent):
    """Off-policy: Q(s, a) moves towards r + γ max Q(s', ·). See `TabularAgent` for the settings."""

    name, rule, ahead = "q-learning", _Best, "max Q(s', ·)"


class _Chosen(NamedTuple):
    pass


@update.register
def _sarsa(rule: _Chosen, agent: Learner, now: Progress, step: Step) -> Estimates:
    return move_towards(agent, step, chosen_ahead(agent, now, step))


class Sarsa(TabularAgent):
    """On-policy: Q(s, a) moves towards r + γ Q(s', a'). See `TabularAgent` for the settings."""

    name, rule, ahead, on_policy = "sarsa", _Chosen, "Q(s', a')", True


class _Expected(NamedTuple):
    pass


@update.register
def _expected_sarsa(rule: _Expected, agent: Learner, now: Progress, step: Step) -> Estimates:
    return move_towards(agent, step, 0.0 if step.terminated else expected_value(agent, now))


class ExpectedSarsa(TabularAgent):
    """SARSA without the luck of a': it takes the mean over the actions that it might choose."""

    name, rule, ahead, on_policy = "expected-sarsa", _Expected, "E Q(s', a')", True


class _TwoTables(NamedTuple):
    gap: np.ndarray  # the tables are q + gap and q - gap, so that q is their mean


@update.register
def _double_q(rule: _TwoTables, agent: Learner, now: Progress, step: Step) -> Estimates:
    now.stream, coin = below(now.stream, 2)
    sign, ahead, top = 1.0 - 2 * coin, 0.0, -np.inf
    if not step.terminated:
        q, gap = agent.q[step.next_state], rule.gap[step.next_state]
        for action in range(agent.num_actions):  # one table chooses, and the other values
            own, other = q[action] + sign * gap[action], q[action] - sign * gap[action]
            ahead, top = other if own > top else ahead, max(top, own)
    old = agent.q[step.state, step.action] + sign * rule.gap[step.state, step.action]
    change = step.learning_rate * (step.reward + agent.gamma * ahead - old)
    agent.q[step.state, step.action] += change / 2
    rule.gap[step.state, step.action] += sign * change / 2
    return old, ahead


class DoubleQLearning(TabularAgent):
    """Two tables, so that lucky values are not both chosen and believed. `q` is their mean."""

    name, rule, ahead = "double-q", _TwoTables, "Q'(s', argmax Q)"
    # At a rate near 1, a cliff that one table has met and the other has not spreads to both.
    usual_learning_rate = Decay(0.3, 100, 0.6)
    remark = "A coin chose which of the two tables is Q, and which Q'."

    def _blank_memory(self) -> dict[str, Memory]:
        return {"gap": Memory(np.zeros(self.q.shape))}
