"""Whatever users hand to `evaluate`, behind one way of asking for actions."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.core import SUM_TOLERANCE

_NUMBERS_PER_BATCH = 1 << 23


class ArrayPlayer:
    """Actions [S] or probabilities [S, A], indexed by the observation or else by the state."""

    def __init__(self, policy: Any, facts: EnvFacts, seed: int) -> None:
        actions, observations = facts.env.action_space, facts.env.observation_space
        self._by_state = None if isinstance(observations, gym.spaces.Discrete) else facts.base
        known = self._by_state is None or facts.mdp is not None
        if not isinstance(actions, gym.spaces.Discrete) or not known:
            raise ValueError("a policy array needs Discrete actions and numbered states")
        if isinstance(observations, gym.spaces.Discrete):
            states, self._first_state = int(observations.n), int(observations.start)
        else:
            states = facts.require_table().num_states
        self._first_action = int(actions.start)
        self._rng = np.random.default_rng(seed)

        policy = np.asarray(policy)
        if policy.shape == (states,):
            self.policy = checks.indices("actions", policy - self._first_action, int(actions.n))
        elif policy.shape == (states, actions.n):
            self.policy = _probabilities(policy)
        else:
            raise ValueError(
                f"a policy is an object with predict, actions of shape ({states},) or "
                f"probabilities of shape ({states}, {actions.n}), not the shape {policy.shape}"
            )

    def table(self, facts: EnvFacts) -> np.ndarray | None:
        return self.policy

    def act(self, observation: Any, first: bool) -> Any:
        state = self._by_state.s if self._by_state else observation - self._first_state
        entry = self.policy[state]
        if entry.ndim:
            entry = entry.cumsum()[:-1].searchsorted(self._rng.random(), side="right")
        return int(entry) + self._first_action


class PredictPlayer:
    """Anything with SB3's `predict`, whether or not it takes batches."""

    def __init__(self, agent: Any, facts: EnvFacts) -> None:
        self._agent, self._memory = agent, None
        self._actions = facts.env.action_space
        trained_on = getattr(getattr(agent, "env", None), "observation_space", None)
        meets = facts.env.observation_space
        if isinstance(trained_on, gym.spaces.Discrete) and trained_on != meets:
            raise ValueError(
                f"the agent is for a different world: it learned on {trained_on}, not on {meets}"
            )
        self.has_memory = False
        self._batches: bool | None = None

    def act(self, observation: Any, first: bool) -> Any:
        if first:
            self._memory = None
        action = self._predict(observation)
        discrete = isinstance(self._actions, gym.spaces.Discrete)
        return np.asarray(action).item() if discrete and np.size(action) == 1 else action

    def act_on_batch(self, observations: np.ndarray) -> np.ndarray:
        """For an agent without memory."""
        if self._batches is None:
            self._batches = self._takes_batches(observations[0])
        if self._batches:
            return np.asarray(self._predict(observations))
        singles = observations.tolist() if observations.ndim == 1 else observations
        return np.array([self.act(observation, first=True) for observation in singles])

    def table(self, facts: EnvFacts) -> np.ndarray | None:
        """The action in every state, or None if the agent's choice depends on more than that."""
        mdp, space = facts.require_table(), facts.env.observation_space
        size = (
            mdp.num_states
            if isinstance(space, gym.spaces.Discrete)
            else math.prod(space.shape or ())
        )
        width = max(256, _NUMBERS_PER_BATCH // size)  # a network may make one-hots of indices
        states = np.arange(mdp.num_states)

        if not self.is_steady(facts.observations(np.resize(states[:: len(states) // 64 + 1], 64))):
            return None
        batches = (facts.observations(states[i : i + width]) for i in range(0, len(states), width))
        actions = np.concatenate([self.act_on_batch(batch) for batch in batches])
        return checks.indices("the agent's actions", actions, mdp.num_actions)

    def is_steady(self, probe: np.ndarray | None) -> bool:
        """Whether it has no memory, and answers the same when it is asked again."""
        if probe is None:
            self.has_memory = True  # for all we know
            return False
        same = np.array_equal(self.act_on_batch(probe), self.act_on_batch(probe))
        return same and not self.has_memory

    def _predict(self, observation: Any) -> Any:
        memory: dict[str, Any] = {} if self._memory is None else {"state": self._memory}
        answer = self._agent.predict(observation, deterministic=True, **memory)
        action, self._memory = answer if isinstance(answer, tuple) else (answer, None)
        self.has_memory |= self._memory is not None
        return action

    def _takes_batches(self, observation: np.ndarray) -> bool:
        # A size unlike any other around, so that no wrong axis can pass for the batch.
        taken = {*np.shape(observation), int(getattr(self._actions, "n", 0))}
        size = min(set(range(2, 12)) - taken)
        try:
            shape = np.shape(self._predict(np.stack([observation] * size)))
        except Exception:  # a real fault is raised again when we ask about one observation
            shape = None
        self._memory = None
        return shape == (size,) and not self.has_memory


def _probabilities(policy: np.ndarray) -> np.ndarray:
    sums = policy.sum(axis=1, dtype=np.float64)
    bad = ~(policy >= 0).all(axis=1) | ~(np.abs(sums - 1) <= SUM_TOLERANCE)
    if bad.any():
        raise ValueError(
            f"the probabilities of state {bad.argmax()} must be at least 0 and sum to 1. "
            "For a Q-table, pass q.argmax(axis=1)"
        )
    return policy / sums[:, None]
