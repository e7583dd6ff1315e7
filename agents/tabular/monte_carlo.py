"""On-policy, every-visit Monte Carlo control: Sutton and Barto, section 5.4."""

import numpy as np

from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Transition, expected_value
from qcade.jit import inlined

MOST_STEPS = 10_000  # a longer episode is learned in parts


@inlined
def monte_carlo(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Q(s, a) ← Q(s, a) + α [G − Q(s, a)] for each step of an episode, where G = r + γ G'."""
    states, actions, rewards, rates = agent.memory
    old, t = agent.q[step.state, step.action], now.elapsed % len(states)
    states[t], actions[t] = step.state, step.action
    rewards[t], rates[t] = step.reward, step.learning_rate
    if not step.done and t + 1 < len(states):
        return old, np.nan

    returns, bootstrap = rewards, 0.0 if step.terminated else expected_value(agent, now)
    returns[t] += agent.gamma * bootstrap
    for i in range(t - 1, -1, -1):
        returns[i] += agent.gamma * returns[i + 1]
    for i in range(t + 1):
        old = agent.q[states[i], actions[i]]
        agent.q[states[i], actions[i]] = old + rates[i] * (returns[i] - old)
    return old, bootstrap


class MonteCarlo(TabularAgent):
    """Q(s, a) moves towards the return that followed. Its arguments are `TabularAgent`'s."""

    name, update, bootstrap, on_policy = "monte-carlo", monte_carlo, "E Q(s', a')", True
    arrays = ("states", "actions", "rewards", "rates")
    remark = "When the episode ends, each of its pairs moves towards the return that followed."

    def _blank_memory(self) -> dict[str, Memory]:
        size, (states, actions) = MOST_STEPS, self.q.shape
        return {
            "states": Memory(np.zeros(size, np.uint64), 0, states - 1),
            "actions": Memory(np.zeros(size, np.uint64), 0, actions - 1),
            "rewards": Memory(np.zeros(size)),
            "rates": Memory(np.zeros(size), 0, 1),
        }
