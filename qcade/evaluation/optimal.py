"""The optimal policy of a game whose levels are solved without their whole MDP."""

from typing import Any

import gymnasium as gym

from qcade.evaluation.answer_key import AnswerKey
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policy import Policy


class OptimalPolicy(Policy):
    """Takes the answer key's best action for the state that its env is in."""

    reads_state = True

    def __init__(self, env: gym.Env, gamma: float) -> None:
        self.key = AnswerKey(env, gamma)
        super().__init__(self.key, inspect_env(env))

    def act(self, observation: Any, first: bool) -> int:
        return int(self.key.q().argmax())

    def start_value(self) -> float:
        """It resets the env."""
        self.facts.env.reset(seed=0)
        return float(self.key.q().max())

    def table_on(self, level: int) -> None:
        return None
