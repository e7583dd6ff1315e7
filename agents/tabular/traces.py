"""Eligibility traces: Sutton and Barto, sections 12.7 and 12.10, with replacing traces.

Only the pairs whose trace has not yet faded are kept, so a step costs the same in any table.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.learning import Estimates, Learner, Progress, Step, update
from qcade.agents.tabular.one_step import best_ahead, chosen_ahead
from qcade.envs import checks

FADED, MOST_TRACES = 1e-3, 10_000


class _Traces(NamedTuple):
    trace_decay: float
    on_policy: bool
    used: np.ndarray  # [1]: how many of the rest are in use, oldest first
    states: np.ndarray
    actions: np.ndarray
    traces: np.ndarray
    rates: np.ndarray  # each pair's own learning rate


@update.register
def _spread(rule: _Traces, agent: Learner, now: Progress, step: Step) -> Estimates:
    old, chosen = agent.q[step.state, step.action], chosen_ahead(agent, now, step)
    ahead = chosen if rule.on_policy else best_ahead(agent, step)
    error = step.reward + agent.gamma * ahead - old

    kept, count = 0, rule.used[0] if now.elapsed else 0
    for i in range(count):
        state, action = rule.states[i], rule.actions[i]
        trace = rule.traces[i] * agent.gamma * rule.trace_decay
        replaced = (state == step.state) & (action == step.action)
        if trace >= FADED and not replaced and count - i < len(rule.traces):
            agent.q[state, action] += rule.rates[i] * trace * error
            rule.states[kept], rule.actions[kept] = state, action
            rule.traces[kept], rule.rates[kept] = trace, rule.rates[i]
            kept += 1
    agent.q[step.state, step.action] += step.learning_rate * error
    rule.states[kept], rule.actions[kept] = step.state, step.action
    rule.traces[kept], rule.rates[kept] = 1.0, step.learning_rate
    # What follows an exploring action says nothing of the greedy policy, so Watkins cuts there.
    rule.used[0] = kept + 1 if chosen >= ahead else 0
    return old, ahead


class _TraceAgent(TabularAgent):
    rule, options = _Traces, ("trace_decay",)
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


class SarsaLambda(_TraceAgent):
    """SARSA(λ). `trace_decay` is λ: at 0 this is SARSA, and towards 1 it nears Monte Carlo."""

    name, ahead, on_policy = "sarsa-lambda", "Q(s', a')", True


class QLambda(_TraceAgent):
    """Watkins's Q(λ), whose traces end at each action that is not greedy. `trace_decay` is λ."""

    name, ahead = "q-lambda", "max Q(s', ·)"
