"""On-policy, every-visit Monte Carlo control: Sutton and Barto, section 5.4."""

from typing import NamedTuple

import numpy as np

from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Step, expected_value, update

MOST_STEPS = 10_000  # a longer episode is learned in parts


class _Episode(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    rates: np.ndarray


@update.register
def _monte_carlo(rule: _Episode, agent: Learner, now: Progress, step: Step) -> Estimates:
    old, t = agent.q[step.state, step.action], now.elapsed % len(rule.states)
    rule.states[t], rule.actions[t] = step.state, step.action
    rule.rewards[t], rule.rates[t] = step.reward, step.learning_rate
    if not step.last and t + 1 < len(rule.states):
        return old, np.nan

    returns, ahead = rule.rewards, 0.0 if step.terminated else expected_value(agent, now)
    returns[t] += agent.gamma * ahead
    for i in range(t - 1, -1, -1):
        returns[i] += agent.gamma * returns[i + 1]
    for i in range(t + 1):
        state, action = rule.states[i], rule.actions[i]
        old = agent.q[state, action]
        agent.q[state, action] += rule.rates[i] * (returns[i] - old)
    return old, ahead


class MonteCarlo(TabularAgent):
    """Q(s, a) moves towards the return that followed. An episode that is cut ends on Q's guess."""

    name, rule, ahead, on_policy = "monte-carlo", _Episode, "E Q(s', a')", True
    remark = "When the episode ends, each of its pairs moves towards the return that followed."

    def _blank_memory(self) -> dict[str, Memory]:
        size, (states, actions) = MOST_STEPS, self.q.shape
        return {
            "states": Memory(np.zeros(size, np.uint64), 0, states - 1),
            "actions": Memory(np.zeros(size, np.uint64), 0, actions - 1),
            "rewards": Memory(np.zeros(size)),
            "rates": Memory(np.zeros(size), 0, 1),
        }
