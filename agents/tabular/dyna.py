"""Dyna-Q: Sutton and Barto, section 8.2.

The book's model keeps each pair's last outcome, which misleads where chance plays a part. This one
keeps the last few and draws among them. In a deterministic world the two are the same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.learning import NONE, Estimates, Learner, Progress, Step, update
from qcade.agents.tabular.one_step import best_ahead, move_towards
from qcade.agents.tabular.schedules import value_at
from qcade.envs import checks
from qcade.envs.streams import below

OUTCOMES, MOST_OUTCOMES = 64, 4_000_000  # for each pair, and in all unless the pairs are more


class _Model(NamedTuple):
    planning_steps: int
    used: np.ndarray  # [1]: how many pairs have been tried
    tried: np.ndarray  # [pairs, 2]: their states and actions
    seen: np.ndarray  # [S, A]: how many outcomes each has had
    next_states: np.ndarray  # [S, A, outcomes], with NONE for termination
    rewards: np.ndarray


@update.register
def _dyna_q(rule: _Model, agent: Learner, now: Progress, step: Step) -> Estimates:
    estimates = move_towards(agent, step, best_ahead(agent, step))

    state, action, room = step.state, step.action, rule.rewards.shape[2]
    if rule.seen[state, action] == 0 and rule.used[0] < len(rule.tried):
        rule.tried[rule.used[0], 0], rule.tried[rule.used[0], 1] = state, action
        rule.used[0] += 1
    slot = rule.seen[state, action] % room
    rule.next_states[state, action, slot] = NONE if step.terminated else np.int32(step.next_state)
    rule.rewards[state, action, slot] = step.reward
    rule.seen[state, action] += 1

    for _ in range(rule.planning_steps):
        now.stream, pick = below(now.stream, rule.used[0])
        state, action = np.uint64(rule.tried[pick, 0]), np.uint64(rule.tried[pick, 1])
        now.stream, slot = below(now.stream, min(rule.seen[state, action], room))
        after, reward = rule.next_states[state, action, slot], rule.rewards[state, action, slot]
        rate = value_at(agent.learning_rate, agent.visits[state, action])
        imagined = Step(state, action, reward, np.uint64(after), after == NONE, False, rate)
        move_towards(agent, imagined, best_ahead(agent, imagined))
    return estimates


class DynaQ(TabularAgent):
    """Q-learning, and after each real step `planning_steps` more on steps that it remembers."""

    name, rule, ahead, options = "dyna-q", _Model, "max Q(s', ·)", ("planning_steps",)
    remark = "Then it makes the same update on steps that it remembers."

    def __init__(self, env: Any, *args: Any, planning_steps: int = 5, **settings: Any) -> None:
        self.planning_steps = planning_steps
        super().__init__(env, *args, **settings)

    def validate(self, steps: float = math.inf) -> None:
        super().validate(steps)
        self.planning_steps = checks.integer("planning_steps", self.planning_steps, 0, 1_000_000)

    def _blank_memory(self) -> dict[str, Memory]:
        pairs, (states, actions) = self.q.size, self.q.shape
        model = (states, actions, min(max(MOST_OUTCOMES // pairs, 1), OUTCOMES))
        return {
            "used": Memory(np.zeros(1, np.int64), 0, pairs),
            "tried": Memory(np.zeros((pairs, 2), np.uint32), 0, [states - 1, actions - 1]),
            "seen": Memory(np.zeros(self.q.shape, np.int64), 0, 2**61),
            "next_states": Memory(np.zeros(model, np.int32), NONE, states - 1),
            "rewards": Memory(np.zeros(model)),
        }

    def _updates_per_step(self) -> float:
        return 1 + self.planning_steps
