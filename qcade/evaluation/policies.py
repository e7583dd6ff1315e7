"""`as_policy`: whatever users hand in, behind one way of asking for actions and values."""

import contextlib
import inspect
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation import determinism, networks, tables
from qcade.evaluation.determinism import Questions
from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import EnvFacts, inspect_for
from qcade.mdp.graph import absorbing
from qcade.mdp.model import model_of
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import Solution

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
        if not (facts.tabular and facts.can_observe) or self.has_memory:
            return None
        mdp, actions = facts.require_mdp(), self._in_states(self.act_on_batch)
        if self.has_memory:
            return None
        actions = checks.indices("the agent's actions", actions, mdp.num_actions)
        episodes = determinism.episodes_on(mdp, actions, facts.episode_limit(None))
        if self.questions and not determinism.answers_alike(
            self, facts.observations, actions, visited_states(mdp, actions), episodes
        ):
            return None
        return actions

    def _in_states(
        self, ask: Callable[[Any], np.ndarray], states: np.ndarray | None = None
    ) -> np.ndarray:
        count, space = self.facts.require_mdp().num_states, self.facts.env.observation_space
        if not self.facts.can_observe:
            raise ValueError(f"the state alone does not fix the observation: {self.facts.altered}")
        states = np.arange(count) if states is None else states
        # A network may make one-hots of indices.
        size = count if isinstance(space, gym.spaces.Discrete) else math.prod(space.shape or ())
        batches = np.array_split(states, 1 + len(states) // max(256, _NUMBERS_PER_BATCH // size))
        return np.concatenate([ask(self.facts.observations(batch)) for batch in batches])


class TablePolicy(Policy):
    """Rows are by observation where those are discrete, and otherwise by the env's state."""

    def __init__(self, source: Any, given: Any, facts: EnvFacts, seed: int) -> None:
        super().__init__(source, facts)
        actions = facts.env.action_space
        if not isinstance(actions, gym.spaces.Discrete):
            raise ValueError(f"a policy array or dict needs Discrete actions, not {actions}")
        self._first_action, self._rng = int(actions.start), np.random.default_rng(seed)
        self._indexer = Indexer.of(facts.env.observation_space)
        size = self._indexer.size if self._indexer else None
        fits = hasattr(given, "keys") or (hasattr(given, "__len__") and len(given) == size)
        by_state = bool(facts.altered) and (isinstance(source, Solution) or not fits)
        self.reads_state = size is None or (by_state and not facts.no_key)
        if self.reads_state and facts.no_key:
            raise ValueError(f"a policy array needs discrete observations, since {facts.no_key}")
        rows = facts.require_mdp().num_states if self.reads_state else size or 0
        if self._first_action and np.ndim(given) == 1:
            given = np.asarray(given) - self._first_action
        self._rows = tables.read_table(
            given, (rows, int(actions.n)), self._row_of, facts.action_names
        )
        self._q = source.q if isinstance(source, Solution) else None
        if self._rows.ndim == 2:
            self._read_numbers(self._rows)
        self.has_values = self.has_table = self._q is not None
        self.has_chance = self._rows.ndim == 2
        if (blank := self._first_blank_met()) is not None:
            raise _no_action(blank)

    def _read_numbers(self, numbers: np.ndarray) -> None:
        chances = tables.probabilities(numbers, lambda: self._live(len(numbers)))
        if chances is not None:
            self._rows = chances
            # Ones and zeros with blank rows among them are the Q-values of a few updates.
            if self._first_blank_met() is None or ((chances > 0) & (chances < 1)).any():
                return
        tables.refuse_nan(numbers, "the Q-table")
        self._q, self._rows = numbers, numbers.argmax(axis=1)

    def _live(self, rows: int) -> np.ndarray:
        """The rows in which an episode can have a choice to make."""
        inner = self.facts.solvable
        if inner is None or len(inner.levels) > 1 or inner.mdp.num_states != rows:
            return np.ones(rows, bool)
        return np.isin(np.arange(rows), visited_states(inner.mdp)) & ~absorbing(model_of(inner.mdp))

    def _first_blank_met(self) -> int | None:
        blank: Any = (
            self._rows == tables.MISSING if self._rows.ndim == 1 else ~self._rows.any(axis=1)
        )
        if not blank.any() or (table := self._by_state(self._filled())) is None:
            return None
        mdp, blank = self.facts.require_mdp(), self._by_state(blank)
        met = np.setdiff1d(visited_states(mdp, table), np.flatnonzero(absorbing(model_of(mdp))))
        return next(iter(met[blank[met]].tolist()), None)

    def _filled(self) -> np.ndarray:
        """With the first action where it is blank."""
        if self._rows.ndim == 1:
            return self._rows.clip(min=0)
        return self._rows + np.outer(~self._rows.any(axis=1), np.eye(self._rows.shape[1])[0])

    def _by_state(self, rows: np.ndarray) -> np.ndarray | None:
        if self.reads_state or self.facts.mdp is not None:
            return rows
        if not (self.facts.tabular and self.facts.can_observe):
            return None
        return rows[self._in_states(self._rows_of)]

    def _row_of(self, key: Any) -> int:
        if self.reads_state or self._indexer is None:
            return checks.integer("a state", key, 0, self.facts.require_mdp().num_states - 1)
        return self._indexer.one(key)

    def _rows_of(self, observations: Any) -> np.ndarray:
        if self.reads_state:  # so there is one, the env's own
            key = self.facts.require_key()
            return key.index(key.state()[None])
        if self._indexer and isinstance(observations, np.ndarray):
            return self._indexer.many(observations)
        return np.array([self._row_of(each) for each in determinism.one_by_one(observations)])

    def act(self, observation: Any, first: bool) -> Any:
        row = self._rows_of(())[0] if self.reads_state else self._row_of(observation)
        entry = self._rows[row]
        if not (entry.any() if entry.ndim else entry != tables.MISSING):
            raise _no_action(row)
        if entry.ndim:
            entry = entry.cumsum()[:-1].searchsorted(self._rng.random(), side="right")
        return int(entry) + self._first_action

    def values(self, observations: Any) -> np.ndarray:
        return super().values(()) if self._q is None else self._q[self._rows_of(observations)]

    def q(self, needed: np.ndarray | None = None) -> np.ndarray:
        q = super().values(()) if self._q is None else self._by_state(self._q)
        return super().q(needed) if q is None else q

    @cached_property
    def table(self) -> np.ndarray | None:
        return self._by_state(self._filled())


def _no_action(state: Any) -> ValueError:
    return ValueError(f"the policy gives no action for state {state}, which it comes to")


class FunctionPolicy(Policy):
    """SB3's `predict` or a plain function, whether or not it takes batches."""

    def __init__(self, source: Any, facts: EnvFacts, seed: int) -> None:
        super().__init__(source, facts)
        trained_on = getattr(getattr(source, "env", None), "observation_space", None)
        if (
            isinstance(trained_on, gym.spaces.Discrete)
            and trained_on != facts.env.observation_space
        ):
            raise ValueError(
                f"the agent is for a different world: it learned on {trained_on}, not on "
                f"{facts.env.observation_space}"
            )
        self._function, self._memory = getattr(source, "predict", source), None
        self._keywords = _keywords(self._function)
        self._actions, self._rng = facts.env.action_space, np.random.default_rng(seed)
        self._count = int(self._actions.n) if isinstance(self._actions, gym.spaces.Discrete) else 0
        self._batches: bool | None = None
        self.questions, held = determinism.questions_for(source), getattr(source, "__dict__", {})
        self._is_network = networks.is_module(getattr(source, "q_net", None)) and hasattr(
            source, "policy"
        )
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
        if not self._count:
            return answer
        answer = np.asarray(answer).ravel()
        return (self._choose(answer[None]) if len(answer) > 1 else answer).item()

    def act_on_batch(self, observations: Any) -> np.ndarray:
        if self._batches is None:
            self._batches = isinstance(observations, np.ndarray) and self._takes_batches(
                observations[0]
            )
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
        if (rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, 0, 1e-5):
            self.has_chance |= bool((rows.max(axis=1) < 1).any())
            return (rows.cumsum(axis=1)[:, :-1] <= self._rng.random((len(rows), 1))).sum(axis=1)
        return rows.argmax(axis=1)

    def _ask(self, observation: Any, first: list[bool]) -> Any:
        keywords: dict[str, Any] = (
            {"deterministic": True} if "deterministic" in self._keywords else {}
        )
        if self._memory is not None:
            keywords["state"] = self._memory
        if "episode_start" in self._keywords:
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


class QTablePolicy(TablePolicy):
    """A table that is known to hold Q-values, whatever its rows sum to."""

    def _read_numbers(self, numbers: np.ndarray) -> None:
        self._q, self._rows = numbers, numbers.argmax(axis=1)


class ModulePolicy(Policy):
    """Greedy by a torch module's action values."""

    has_values = True

    def __init__(self, module: Any, facts: EnvFacts) -> None:
        super().__init__(module, facts)
        networks.refuse_nan_weights(module)
        self.questions = determinism.questions_for(module)

    def values(self, observations: Any) -> np.ndarray:
        values = networks.module_values(self.source, self.facts.env.observation_space, observations)
        if values.shape != (wanted := (len(observations), len(self.facts.action_names))):
            raise ValueError(
                f"the module gave the shape {values.shape}, not action values {wanted}"
            )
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


def _keywords(function: Any) -> set[str]:
    """Those of SB3's that `predict` takes. Only `deterministic` is passed through to `**kwargs`."""
    with contextlib.suppress(ValueError):  # a built-in function may not tell
        parameters = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        return {*parameters, *["deterministic"] * takes_any}
    return set()
