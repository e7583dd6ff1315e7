"""A solution for someone else's env, whose observations are not the indices of its states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.envs.tabulated.walk import hashable
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.graph import absorbing
from qcade.mdp.model import model_of
from qcade.mdp.reachable import show
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import Solution


@dataclass(frozen=True, eq=False, repr=False)
class ObservedSolution(Solution):
    facts: EnvFacts

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:  # fmt: skip
        """The optimal action for one observation of the env, and None."""
        if (states := self._states_showing.get(hashable(observation))) is None:
            raise ValueError(f"expected one observation of the env, not {show(observation)}")
        if len(actions := {*self.policy[states].tolist()}) > 1:
            raise ValueError(
                f"the states that show {show(observation)} differ in their optimal action. Use "
                "policy[env.unwrapped.s]"
            )
        return actions.pop(), None

    @cached_property
    def _states_showing(self) -> dict[Any, list[int]]:
        mdp = self.facts.require_mdp()
        states, is_over = visited_states(mdp), absorbing(model_of(mdp))
        showing: dict[Any, list[int]] = {}
        states = states[np.argsort(is_over[states], kind="stable")]
        for state, observation in zip(states, self.facts.observations(states), strict=True):
            alike = showing.setdefault(hashable(observation), [])
            if not (alike and is_over[state]):
                alike.append(state)
        return showing


def by_observation(solution: Solution, facts: EnvFacts) -> Solution:
    """The same solution, whose `predict` takes what the env shows."""
    mdp = facts.mdp
    if mdp is None or isinstance(mdp.states, range):
        return solution
    if facts.env.observation_space == gym.spaces.Discrete(mdp.num_states):
        return solution
    return ObservedSolution(**vars(solution), facts=facts)
