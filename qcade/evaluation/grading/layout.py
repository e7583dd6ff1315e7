"""What a saved table has to fit."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from qcade import checks
from qcade.envs.description import CLOCKWISE
from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.table_policy import live_rows

_MARKS = ("↑ ^ u n north", "→ > r e east", "↓ v d s south", "← < l w west")  # clockwise


class DoesNotFit(ValueError):
    """A sound table, but not of this world's size."""


class Layout:
    def __init__(self, facts: EnvFacts) -> None:
        self.facts, self.names = facts, facts.action_names
        self.indexer = Indexer(facts.env.observation_space)
        self.states, self.actions = self.indexer.size, len(self.names)
        grid = facts.description.grid
        self.grid = grid.cells.shape if grid and grid.cells.size == self.states else None
        self._words = {name: action for action, name in enumerate(self.names)}
        self._words |= {name.replace(" ", ""): action for name, action in self._words.items()}
        for name, marks in zip(CLOCKWISE, _MARKS, strict=True):
            if name in self.names:
                self._words |= dict.fromkeys(marks.split(), self.names.index(name))

    @cached_property
    def live(self) -> np.ndarray:
        return live_rows(self.facts, self.states, self.facts.rows)

    def row_of(self, key: Any) -> int:
        """By its observation or, where that has parts, by its own number too."""
        if len(self.indexer.sizes) > 1 and isinstance(key, int):
            return checks.integer("a state", key, 0, self.states - 1)
        return self.indexer.one(key)

    def action_named(self, word: Any) -> int | None:
        """By its name, its initial or its arrow."""
        return self._words.get(str(word).strip().lower())

    def order_of(self, labels: list[str]) -> list[int] | None:
        """Each action's place among labels such as left, Q(left), a0 or 1, if all are there."""
        named = [self._action_in(label) for label in labels]
        numbers = [re.findall(r"\d{1,9}", label) for label in labels]
        numbered = [int(each[0]) if len(each) == 1 else None for each in numbers]
        for found, first in (named, 0), (numbered, 0), (numbered, 1):
            wanted = range(first, first + self.actions)
            if all(found.count(action) == 1 for action in wanted):
                return [found.index(action) for action in wanted]
        return None

    def _action_in(self, label: str) -> int | None:
        bare = re.sub(r"^(q|a|action)[ _(\[]+(s, ?)?|[)\]]$", "", label.lower())
        return self.action_named(bare.replace("_", " "))
