"""Eligibility traces: Sutton and Barto, sections 12.7 and 12.10, with replacing traces.

Only the pairs whose trace has not yet faded are kept, so a step costs the same in any Q-table.
"""

import math
from typing import Any

import numpy as np

from qcade import checks
from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.exploration import largest
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Transition, act
from qcade.jit import inlined

FADED, MOST_TRACES = 1e-3, 10_000


@inlined
def _update_along_traces(agent: Learner, now: Progress, step: Transition, td_error: float) -> None:
    """z ← γ λ z, then z(s, a) ← 1, and Q ← Q + α δ z. The oldest traces come first."""
    trace_decay, used, states, actions, traces, rates = agent.memory
    kept, count = 0, used[0] if now.elapsed else 0
    for i in range(count):
        state, action, trace = states[i], actions[i], traces[i] * agent.gamma * trace_decay
        replaced = (state == step.state) & (action == step.action)
        if trace >= FADED and not replaced and count - i < len(traces):
            agent.q[state, action] += rates[i] * trace * td_error
            states[kept], actions[kept], traces[kept], rates[kept] = state, action, trace, rates[i]
            kept += 1
    agent.q[step.state, step.action] += step.learning_rate * td_error
    states[kept], actions[kept] = step.state, step.action
    traces[kept], rates[kept] = 1.0, step.learning_rate
    used[0] = kept + 1


class _TraceAgent(TabularAgent):
    options, arrays = ("trace_decay",), ("used", "states", "actions", "traces", "rates")
    remark = "Each recent pair moves by its trace times the same error."

    def __init__(self, env: Any, *args: Any, trace_decay: float = 0.7, **settings: Any) -> None:
        self.trace_decay = trace_decay
        super().__init__(env, *args, **settings)

    def validate(self, steps: float = math.inf) -> None:
        super().validate(steps)
        self.trace_decay = checks.probability("trace_decay", self.trace_decay)

    def _blank_memory(self) -> dict[str, Memory]:
        size, (states, actions) = min(self.q.size + 1, MOST_TRACES), self.q.shape
        return {
            "used": Memory(np.zeros(1, np.int64), 0, size),
            "states": Memory(np.zeros(size, np.uint64), 0, states - 1),
            "actions": Memory(np.zeros(size, np.uint64), 0, actions - 1),
            "traces": Memory(np.zeros(size), 0, 1),
            "rates": Memory(np.zeros(size), 0, 1),
        }

    def _updates_per_step(self) -> float:
        return min(7 / (1.0001 - self.gamma * self.trace_decay), MOST_TRACES)


@inlined
def sarsa_lambda(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """δ = r + γ Q(s', a') − Q(s, a), and Q ← Q + α δ z."""
    q, old = agent.q, agent.q[step.state, step.action]
    bootstrap = 0.0 if step.terminated else q[step.next_state, np.uint64(act(agent, now))]
    _update_along_traces(agent, now, step, step.reward + agent.gamma * bootstrap - old)
    return old, bootstrap


class SarsaLambda(_TraceAgent):
    """SARSA(λ). The other arguments are `TabularAgent`'s.

    Args:
        trace_decay: λ, by default 0.7. At 0 this is SARSA, and towards 1 it nears Monte Carlo.
    """

    name, update, bootstrap, on_policy = "sarsa-lambda", sarsa_lambda, "Q(s', a')", True


@inlined
def q_lambda(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """δ = r + γ max Q(s', ·) − Q(s, a), and Q ← Q + α δ z. Then z ← 0 unless a' is greedy."""
    q, old = agent.q, agent.q[step.state, step.action]
    bootstrap = 0.0 if step.terminated else largest(q[step.next_state], agent.num_actions)
    explores = not step.terminated and q[step.next_state, np.uint64(act(agent, now))] < bootstrap
    _update_along_traces(agent, now, step, step.reward + agent.gamma * bootstrap - old)
    if explores:  # what follows says nothing of the greedy policy
        agent.memory.used[0] = 0
    return old, bootstrap


class QLambda(_TraceAgent):
    """Watkins's Q(λ). The other arguments are `TabularAgent`'s.

    Args:
        trace_decay: λ, from 0 to 1, by default 0.7.
    """

    name, update, bootstrap = "q-lambda", q_lambda, "max Q(s', ·)"
