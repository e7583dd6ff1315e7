"""One-step temporal-difference control: Sutton and Barto, sections 6.4 to 6.7."""

import numpy as np

from qcade.agents.tabular import learning
from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.exploration import largest
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Transition, act
from qcade.agents.tabular.schedules import Decay
from qcade.jit import inlined
from qcade.rng import below


@inlined
def q_learning(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)]"""
    q, old = agent.q, agent.q[step.state, step.action]
    bootstrap = 0.0 if step.terminated else largest(q[step.next_state], agent.num_actions)
    td_error = step.reward + agent.gamma * bootstrap - old
    q[step.state, step.action] = old + step.learning_rate * td_error
    return old, bootstrap


class QLearning(TabularAgent):
    """Off-policy: Q(s, a) moves towards r + γ max Q(s', ·). Its arguments are `TabularAgent`'s."""

    name, update, bootstrap = "q-learning", q_learning, "max Q(s', ·)"


@inlined
def sarsa(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Q(s, a) ← Q(s, a) + α [r + γ Q(s', a') − Q(s, a)], where a' is the action that it takes."""
    q, old = agent.q, agent.q[step.state, step.action]
    bootstrap = 0.0 if step.terminated else q[step.next_state, np.uint64(act(agent, now))]
    td_error = step.reward + agent.gamma * bootstrap - old
    q[step.state, step.action] = old + step.learning_rate * td_error
    return old, bootstrap


class Sarsa(TabularAgent):
    """On-policy: Q(s, a) moves towards r + γ Q(s', a'). Its arguments are `TabularAgent`'s."""

    name, update, bootstrap, on_policy = "sarsa", sarsa, "Q(s', a')", True


@inlined
def expected_sarsa(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Q(s, a) ← Q(s, a) + α [r + γ Σ π(a' | s') Q(s', a') − Q(s, a)]"""
    q, old = agent.q, agent.q[step.state, step.action]
    bootstrap = 0.0 if step.terminated else learning.expected_value(agent, now)
    td_error = step.reward + agent.gamma * bootstrap - old
    q[step.state, step.action] = old + step.learning_rate * td_error
    return old, bootstrap


class ExpectedSarsa(TabularAgent):
    """SARSA with the mean over the a' that it might choose. Its arguments are `TabularAgent`'s."""

    name, update, bootstrap, on_policy = "expected-sarsa", expected_sarsa, "E Q(s', a')", True


@inlined
def double_q_learning(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Q₁(s, a) ← Q₁(s, a) + α [r + γ Q₂(s', argmax Q₁(s', ·)) − Q₁(s, a)]

    The two Q-tables are q + gap and q − gap, so that q is their mean. A coin says which is Q₁.
    """
    now.stream, coin = below(now.stream, 2)
    sign, bootstrap, top = 1.0 - 2 * coin, 0.0, -np.inf
    if not step.terminated:
        q, gap = agent.q[step.next_state], agent.memory.gap[step.next_state]
        for action in range(agent.num_actions):
            q1, q2 = q[action] + sign * gap[action], q[action] - sign * gap[action]
            bootstrap, top = q2 if q1 > top else bootstrap, max(top, q1)
    old = agent.q[step.state, step.action] + sign * agent.memory.gap[step.state, step.action]
    td_error = step.reward + agent.gamma * bootstrap - old
    agent.q[step.state, step.action] += step.learning_rate * td_error / 2
    agent.memory.gap[step.state, step.action] += sign * (step.learning_rate * td_error) / 2
    return old, bootstrap


class DoubleQLearning(TabularAgent):
    """One Q-table picks the next action, and a second gives its value. `q` is their mean.

    Its arguments are `TabularAgent`'s, but `learning_rate` is by default `Decay(0.3, 100, 0.6)`.
    """

    name, update, bootstrap, arrays = "double-q", double_q_learning, "Q'(s', argmax Q)", ("gap",)
    # At a rate near 1, a cliff that one Q-table has met and the other has not spreads to both.
    default_learning_rate = Decay(0.3, 100, 0.6)
    remark = "A coin chose which of the two tables is Q, and which Q'."

    def _blank_memory(self) -> dict[str, Memory]:
        return {"gap": Memory(np.zeros(self.q.shape))}
