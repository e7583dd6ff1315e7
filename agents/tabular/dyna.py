"""Dyna-Q: Sutton and Barto, section 8.2.

The book's model keeps each pair's last outcome, which misleads where chance plays a part. This one
keeps the last few and draws among them. In a deterministic env the two are the same.
"""

import math
from typing import Any

import numpy as np

from qcade import checks
from qcade.agents.tabular.agent import Memory, TabularAgent
from qcade.agents.tabular.learning import NONE, Estimates, Learner, Progress, Transition
from qcade.agents.tabular.one_step import q_learning
from qcade.agents.tabular.schedules import value_at
from qcade.jit import inlined
from qcade.rng import below

OUTCOMES, MOST_OUTCOMES = 64, 4_000_000  # for each pair, and in all unless the pairs are more


@inlined
def dyna_q(agent: Learner, now: Progress, step: Transition) -> Estimates:
    """Learn from the real transition, add it to the model, and learn from the model's."""
    estimates = q_learning(agent, now, step)

    model, state, action = agent.memory, step.state, step.action
    if model.seen[state, action] == 0 and model.used[0] < len(model.tried):
        model.tried[model.used[0], 0], model.tried[model.used[0], 1] = state, action
        model.used[0] += 1
    room = model.rewards.shape[2]
    slot = model.seen[state, action] % room
    model.next_states[state, action, slot] = NONE if step.terminated else np.int32(step.next_state)
    model.rewards[state, action, slot] = step.reward
    model.seen[state, action] += 1

    for _ in range(model.planning_steps):
        now.stream, pick = below(now.stream, model.used[0])
        state, action = np.uint64(model.tried[pick, 0]), np.uint64(model.tried[pick, 1])
        now.stream, slot = below(now.stream, min(model.seen[state, action], room))
        after, reward = model.next_states[state, action, slot], model.rewards[state, action, slot]
        rate = value_at(agent.learning_rate, agent.visits[state, action])
        simulated = Transition(state, action, reward, np.uint64(after), after == NONE, False, rate)
        q_learning(agent, now, simulated)
    return estimates


class PlanningAgent(TabularAgent):
    """An agent with a model. Each class gives `planning_steps` its default."""

    options = ("planning_steps",)
    planning_steps: int

    def __init__(
        self, env: Any, *args: Any, planning_steps: int | None = None, **settings: Any
    ) -> None:
        if planning_steps is not None:
            self.planning_steps = planning_steps
        super().__init__(env, *args, **settings)

    def validate(self, steps: float = math.inf) -> None:
        super().validate(steps)
        self.planning_steps = checks.integer("planning_steps", self.planning_steps, 0, 1_000_000)


class DynaQ(PlanningAgent):
    """Q-learning that also replays what it remembers. The other arguments are `TabularAgent`'s.

    Args:
        planning_steps: The updates from its model after each real step. By default 5.
    """

    name, update, bootstrap, planning_steps = "dyna-q", dyna_q, "max Q(s', ·)", 5
    arrays = ("used", "tried", "seen", "next_states", "rewards")
    remark = "Then it makes the same update on steps that it remembers."

    def _blank_memory(self) -> dict[str, Memory]:
        pairs, (states, actions) = self.q.size, self.q.shape
        model = (states, actions, min(max(MOST_OUTCOMES // pairs, 1), OUTCOMES))
        return {
            "used": Memory(np.zeros(1, np.int64), 0, pairs),  # how many pairs have been tried
            "tried": Memory(np.zeros((pairs, 2), np.uint32), 0, [states - 1, actions - 1]),
            "seen": Memory(np.zeros(self.q.shape, np.int64), 0, 2**61),  # each pair's outcomes
            "next_states": Memory(np.zeros(model, np.int32), NONE, states - 1),  # NONE: terminated
            "rewards": Memory(np.zeros(model)),
        }

    def _updates_per_step(self) -> float:
        return 1 + self.planning_steps
