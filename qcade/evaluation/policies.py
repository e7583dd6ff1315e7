"""`as_policy`: a policy from whatever users hand in."""

import contextlib
import inspect
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.evaluation import determinism, networks, tables
from qcade.evaluation.inspection import EnvFacts, inspect_for
from qcade.evaluation.policy import Policy
from qcade.evaluation.table_policy import QTablePolicy, TablePolicy
from qcade.mdp.solver import Solution


class FunctionPolicy(Policy):
    """SB3's `predict` or a plain function, whether or not it takes batches."""

    def __init__(self, source: Any, facts: EnvFacts, seed: int) -> None:
        super().__init__(source, facts)
        trained_on = getattr(getattr(source, "env", None), "observation_space", None)
        space = facts.env.observation_space
        if isinstance(trained_on, gym.spaces.Discrete) and trained_on != space:
            raise ValueError(
                f"the agent is for a different world: it learned on {trained_on}, not on {space}"
            )
        self._function, self._memory = getattr(source, "predict", source), None
        keywords = _keywords(self._function, _is_predict(source))
        if "deterministic" in keywords:
            self._function = partial(self._function, deterministic=True)
        self._takes_episode_start = "episode_start" in keywords
        actions, self._rng = facts.env.action_space, np.random.default_rng(seed)
        self._count = int(actions.n) if isinstance(actions, gym.spaces.Discrete) else 0
        self._batches: bool | None = None
        self._gave_values = False
        self.questions, held = determinism.questions_for(source), getattr(source, "__dict__", {})
        q_net = getattr(source, "q_net", None)
        self._is_network = networks.is_module(q_net) and hasattr(source, "policy")
        self._q = getattr(source, "q", held.get("Q"))
        self.has_table = isinstance(self._q, np.ndarray | dict | list)
        self.has_values = self._is_network or self.has_table
        # An argmax would hide that its numbers have become NaN.
        for part in filter(networks.is_module, (source, *held.values())):
            networks.refuse_nan_weights(part)
        if isinstance(self._q, np.ndarray):
            tables.refuse_nan(self._q, "the agent's Q-table")

    @cached_property
    def _own_table(self) -> Policy:
        if not self.has_values:
            super().values(())
        return QTablePolicy(self.source, self._q, self.facts, 0)

    def values(self, observations: Any) -> np.ndarray:
        if self._is_network:
            return networks.sb3_values(self.source, observations)
        return self._own_table.values(observations)

    def q(self, needed: np.ndarray | None = None) -> np.ndarray:
        return super().q(needed) if self._is_network else self._own_table.q(needed)

    def act(self, observation: Any, first: bool) -> Any:
        self._memory = None if first else self._memory
        answer = self._ask(observation, [first])
        if type(answer) is int or not self._count:
            return answer
        if isinstance(answer, np.integer):
            return int(answer)
        answer = np.asarray(answer).ravel()
        return (self._choose(answer[None]) if len(answer) > 1 else answer).item()

    def act_on_batch(self, observations: Any) -> np.ndarray:
        if self._batches is None:
            is_array = isinstance(observations, np.ndarray)
            self._batches = is_array and self._takes_batches(observations[0])
        if not self._batches:
            return super().act_on_batch(observations)
        answer = np.asarray(self._ask(observations, [True] * len(observations)))
        return self._choose(answer) if answer.ndim > 1 else answer

    def _choose(self, rows: np.ndarray) -> np.ndarray:
        """From a function's action values or probabilities."""
        if rows.shape[1] != self._count:
            raise ValueError(
                f"the policy gave {rows.shape[1]} numbers, not an action or {self._count} values"
            )
        tables.refuse_nan(rows, "the policy's answer")
        if tables.are_probabilities(rows, may_be_rounded=not self._gave_values):
            rows = rows / rows.sum(axis=1, keepdims=True)
            self.has_chance |= bool((rows.max(axis=1) < 1).any())
            return (rows.cumsum(axis=1)[:, :-1] <= self._rng.random((len(rows), 1))).sum(axis=1)
        self._gave_values |= bool(rows.any())
        return rows.argmax(axis=1)

    def _ask(self, observation: Any, first: list[bool]) -> Any:
        keywords = {} if self._memory is None else {"state": self._memory}
        if self._takes_episode_start:
            keywords["episode_start"] = np.array(first)
        answer = self._function(observation, **keywords)
        if isinstance(answer, tuple) and (answer[-1] is None or hasattr(self.source, "predict")):
            answer, self._memory = answer
            self.has_memory |= self._memory is not None
        return answer.detach().cpu() if hasattr(answer, "detach") else answer

    def _takes_batches(self, observation: np.ndarray) -> bool:
        # A size unlike any other around, so that no wrong axis can pass for the batch.
        size = min(set(range(2, 12)) - {*np.shape(observation), self._count})
        try:
            shape = np.shape(self._ask(np.stack([observation] * size), [True] * size))
        except Exception:  # a real fault is raised again when we ask about one observation
            shape = None
        self._memory = None
        return shape in [(size,), (size, self._count)] and not self.has_memory


class ModulePolicy(Policy):
    """Greedy by a torch module's action values."""

    has_values = True

    def __init__(self, module: Any, facts: EnvFacts) -> None:
        super().__init__(module, facts)
        networks.refuse_nan_weights(module)
        self.questions = determinism.questions_for(module)

    def values(self, observations: Any) -> np.ndarray:
        values = networks.module_values(self.source, self.facts.env.observation_space, observations)
        shape, wanted = values.shape, (len(observations), len(self.facts.action_names))
        if shape != wanted:
            raise ValueError(f"the module gave the shape {shape}, not action values {wanted}")
        tables.refuse_nan(values, "the module's output")
        return values

    def act(self, observation: Any, first: bool) -> Any:
        return self.act_on_batch(np.asarray(observation)[None]).item()

    def act_on_batch(self, observations: Any) -> np.ndarray:
        return self.values(observations).argmax(axis=1)


def as_policy(source: Any, env: Any, seed: int = 0) -> Policy:
    """From an object with `predict`, a function, a torch module, an array or a dict.

    `env` is anything that `inspect_env` takes, or its result. Play on the policy's own `facts.env`.
    """
    if isinstance(source, Policy):
        return source
    facts = env if isinstance(env, EnvFacts) else inspect_for(source, env)
    if isinstance(source, Solution):
        return TablePolicy(source, source.policy, facts, seed)
    if networks.is_module(source) and not hasattr(source, "predict"):
        return ModulePolicy(source, facts)
    if hasattr(source, "predict") or callable(source):
        return FunctionPolicy(source, facts, seed)
    if hasattr(source, "q"):
        return QTablePolicy(source, source.q, facts, seed)
    return TablePolicy(source, source, facts, seed)


def _is_predict(source: Any) -> bool:
    """Whether it follows SB3's convention: an object with `predict`, or that method itself."""
    name = getattr(getattr(source, "func", source), "__name__", None)  # perhaps of a partial
    return hasattr(source, "predict") or name == "predict"


def _keywords(function: Any, is_predict: bool) -> set[str]:
    """The keywords that it names. The `**kwargs` of a `predict` also take `deterministic`."""
    with contextlib.suppress(ValueError):  # a built-in function may not tell
        parameters = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        chosen = function.keywords if isinstance(function, partial) else ()  # these stand
        return {*parameters, *["deterministic"] * (takes_any and is_predict)} - {*chosen}
    return set()
