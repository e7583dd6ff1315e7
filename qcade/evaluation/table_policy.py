"""An array or a dict as a policy."""

from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation import determinism, tables
from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.policy import Policy
from qcade.mdp.graph import absorbing
from qcade.mdp.model import model_of
from qcade.mdp.reachable import show
from qcade.mdp.returns import visited_states
from qcade.mdp.solver import Solution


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
        renumbered = bool(facts.altered) or facts.rows is not None
        by_state = renumbered and (isinstance(source, Solution) or not fits)
        self.reads_state = size is None or (by_state and not facts.no_key)
        if self.reads_state and facts.no_key:
            raise ValueError(f"a policy array needs discrete observations, since {facts.no_key}")
        rows = facts.require_mdp().num_states if self.reads_state else size or 0
        if self._first_action and np.ndim(given) == 1:
            given = np.asarray(given) - self._first_action
        shape = rows, int(actions.n)
        self._rows = tables.read_table(given, shape, self._row_of_key, facts.action_names)
        self._q = source.q if isinstance(source, Solution) else None
        if self._rows.ndim == 2:
            self._read_numbers(self._rows)
        self.has_values = self.has_table = self._q is not None
        self.has_chance = self._rows.ndim == 2
        if (blank := self._first_blank_met()) is not None:
            raise _no_action(show(facts.require_mdp().states[blank]))

    def _read_numbers(self, numbers: np.ndarray) -> None:
        row_of = None if self.reads_state else self.facts.rows
        chances = tables.probabilities(numbers, lambda: live_rows(self.facts, len(numbers), row_of))
        if chances is not None:
            self._rows = chances
            # Ones and zeros with blank rows among them are the Q-values of a few updates.
            if self._first_blank_met() is None or ((chances > 0) & (chances < 1)).any():
                return
        tables.refuse_nan(numbers, "the Q-table")
        self._q, self._rows = numbers, numbers.argmax(axis=1)

    def _first_blank_met(self) -> int | None:
        rows = self._rows
        blank: Any = rows == tables.MISSING if rows.ndim == 1 else ~rows.any(axis=1)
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
        if self.reads_state:
            return rows
        if self.facts.mdp is not None:
            return self.facts.by_state(rows)
        if not (self.facts.tabular and self.facts.can_observe):
            return None
        return rows[self._in_states(self._rows_of)]

    def _row_of_key(self, key: Any) -> int:
        """A dict may also go by `mdp.states`, where no observation could be taken for one."""
        space = self.facts.env.observation_space
        may_be_named = self.reads_state or isinstance(space, gym.spaces.Discrete | gym.spaces.Dict)
        if not (may_be_named and isinstance(key, tuple | str) and key in self._named_states):
            return self._row_of(key)
        state, rows = self._named_states[key], self.facts.rows
        return state if self.reads_state or rows is None else int(rows[state])

    @cached_property
    def _named_states(self) -> dict[Any, int]:
        states = () if self.facts.mdp is None else self.facts.mdp.states
        return {} if isinstance(states, range) else {name: i for i, name in enumerate(states)}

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


class QTablePolicy(TablePolicy):
    """A table that is known to hold Q-values, whatever its rows sum to."""

    def _read_numbers(self, numbers: np.ndarray) -> None:
        self._q, self._rows = numbers, numbers.argmax(axis=1)


def live_rows(facts: EnvFacts, rows: int, row_of: np.ndarray | None) -> np.ndarray:
    """A mask of the rows in which an episode can have a choice to make."""
    inner = facts.solvable
    if not inner or len(inner.levels) > 1 or (row_of is None and inner.mdp.num_states != rows):
        return np.ones(rows, bool)
    live = visited_states(inner.mdp)
    live = live[~absorbing(model_of(inner.mdp))[live]]
    return np.isin(np.arange(rows), live if row_of is None else row_of[live])


def _no_action(state: Any) -> ValueError:
    return ValueError(f"the policy gives no action for state {state}, which it comes to")
