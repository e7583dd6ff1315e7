"""The Overworld's levels: generated, or read from other people's text."""

from collections.abc import Iterable

import numpy as np

from qcade.envs.layout import Layout, Source
from qcade.envs.overworld.generator import COLUMNS, LONGEST, Recipe
from qcade.envs.overworld.reader import read_level, write_level
from qcade.envs.overworld.rules import ROWS, RULES, SKY, time_limit
from qcade.envs.scrolling.levels import Levels
from qcade.envs.scrolling.tiles import LEFT_MARGIN, RIGHT_MARGIN


class OverworldLevels(Levels):
    name, rules, columns, recipe = "Overworld", RULES, COLUMNS, Recipe()

    def __init__(
        self,
        levels: str | int | Iterable[int] | None = None,
        layout: Source | None = None,
        slip: float = 0.0,
        sticky: float = 0.0,
    ) -> None:
        super().__init__(levels, layout, slip, sticky)
        # Generated levels share the longest's limit, so that each has one optimum in any set.
        columns = LONGEST if self.drawn is None else len(self.drawn) - LEFT_MARGIN - RIGHT_MARGIN
        self.default_limit = time_limit(columns)

    def read(self, layout: Source) -> tuple[Layout, np.ndarray]:
        return read_level(layout)

    def text(self, number: int) -> str:
        return write_level(self.level(number)[LEFT_MARGIN:-RIGHT_MARGIN, SKY:ROWS])
