"""The one way in which any policy is asked for actions and values."""

import contextlib
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation import determinism
from qcade.evaluation.determinism import Questions
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.returns import visited_states

_NUMBERS_PER_BATCH = 1 << 23


class Policy:
    """A policy on the env of `facts`. `source` is what it was made from."""

    has_values = False  # whether `values` and `q` work
    has_table = False  # whether those are the entries of a Q-table
    has_memory = False  # whether it has been seen to carry something from step to step
    has_chance = False  # whether it is known to draw its actions
    reads_state = False  # whether it goes by the env's state, and not by the observation
    questions: Questions | None = None  # that it must answer alike to count as deterministic

    def __init__(self, source: Any, facts: EnvFacts) -> None:
        self.source, self.facts = source, facts
        self.gamma: float | None = getattr(source, "gamma", None)

    def act(self, observation: Any, first: bool) -> Any:
        """`first` says that an episode begins."""
        raise NotImplementedError

    def act_on_batch(self, observations: Any) -> np.ndarray:
        """For a policy without memory."""
        return np.array([self.act(each, True) for each in determinism.one_by_one(observations)])

    def values(self, observations: Any) -> np.ndarray:
        """[observations, A]"""
        raise ValueError(f"expected action values, which this {type(self.source).__name__} lacks")

    def q(self, needed: np.ndarray | None = None) -> np.ndarray:
        """[S, A], on an env with one level. States that are not `needed` may be left at 0."""
        q = np.zeros((self.facts.require_mdp().num_states, len(self.facts.action_names)))
        q[slice(None) if needed is None else needed] = self._in_states(self.values, needed)
        return q

    @cached_property
    def table(self) -> np.ndarray | None:
        """Actions [S] or probabilities [S, A]; or None if it depends on more than the state."""
        facts = self.facts
        if not (facts.tabular and facts.can_observe) or determinism.reads_env(self):
            return None
        return self._asked_on(facts.require_key().levels[0])

    def table_on(self, level: int) -> np.ndarray | None:
        """The same for any level, whose states need not be few."""
        return self.table if self.facts.tabular or self.reads_state else self._asked_on(level)

    def _asked_on(self, level: int) -> np.ndarray | None:
        facts, mdp = self.facts, self.facts.require_key().mdp_of(level)
        actions = self._in_states(self._act_where_it_can, level=level)
        if self.has_memory:
            return None
        actions = checks.indices("the agent's actions", actions, mdp.num_actions)
        episodes = determinism.episodes_on(mdp, actions, facts.episode_limit(None))
        if self.questions and not determinism.answers_alike(
            self,
            partial(facts.observations, level=level),
            actions,
            visited_states(mdp, actions),
            episodes,
        ):
            return None
        return actions

    def _act_where_it_can(self, observations: Any) -> np.ndarray:
        """A function over a dict may lack states. Those that it reaches are asked about again."""
        try:
            return self.act_on_batch(observations)
        except LookupError:
            if self.questions is not determinism.THOROUGH:
                raise
        actions = [0] * len(observations)
        for i, observation in enumerate(determinism.one_by_one(observations)):
            with contextlib.suppress(LookupError):
                actions[i] = self.act(observation, True)
        return np.array(actions)

    def _in_states(
        self,
        ask: Callable[[Any], np.ndarray],
        states: np.ndarray | None = None,
        level: int | None = None,
    ) -> np.ndarray:
        mdp = self.facts.require_mdp() if level is None else self.facts.require_key().mdp_of(level)
        count, space = mdp.num_states, self.facts.env.observation_space
        if not self.facts.can_observe:
            raise ValueError(f"the state alone does not fix the observation: {self.facts.altered}")
        states = np.arange(count) if states is None else states
        # A network may make one-hots of indices.
        one_hot = isinstance(space, gym.spaces.Discrete) and not self.has_table
        size = count if one_hot else math.prod(space.shape or ())
        batches = np.array_split(states, 1 + len(states) // max(256, _NUMBERS_PER_BATCH // size))
        return np.concatenate([ask(self.facts.observations(batch, level)) for batch in batches])
