"""Which levels an env plays: a set of generated ones, or one drawn as text."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np

from qcade import checks
from qcade.envs.layout import Layout, OutOfReach, Source
from qcade.envs.scrolling.physics import LEAD, TOP_SPEED, WIDTH
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import Enumeration, dead_end, enumerate_level
from qcade.envs.scrolling.state import UNITS
from qcade.envs.scrolling.tiles import FLAG, LEFT_MARGIN, NOTES, RIGHT_MARGIN, START, Level, finish
from qcade.jit import by_class, kernel

SET_SIZE = 200  # the test set is the first so many numbers, and the validation set the next
FIRST_TRAINING_LEVEL = 2 * SET_SIZE
LAST_LEVEL = 2**40
SETS = {
    "test": range(SET_SIZE),
    "validation": range(SET_SIZE, FIRST_TRAINING_LEVEL),
    "train": range(FIRST_TRAINING_LEVEL, LAST_LEVEL + 1),
}
DRAWN = -1  # the number of a level that was drawn as text
MAX_LENGTH = 1000

_in_use: WeakValueDictionary[tuple[Rules, bytes, float, float], Enumeration] = WeakValueDictionary()


@by_class
def generate(recipe: Any, level: Level, number: int) -> int:
    """Write a level, and return the column after its last. Each game registers its own."""
    raise NotImplementedError


@kernel
def _generate(recipe: Any, level: Level, number: int) -> int:
    return generate(recipe, level, number)


class Levels:
    """The world of an env. It never changes; the episode lives in the env."""

    name: ClassVar[str]
    rules: ClassVar[Rules]
    columns: ClassVar[int]  # room for any generated level, with its margins
    recipe: Any  # a named tuple, whose class picks the generator
    default_limit: int | None = None  # where it depends on the levels

    def __init__(
        self,
        levels: str | int | Iterable[int] | None = None,
        layout: Source | None = None,
        slip: float = 0.0,
        sticky: float = 0.0,
    ) -> None:
        self.slip = checks.probability("slip", slip)
        self.sticky = checks.probability("sticky", sticky)
        self.drawn: Level | None = None
        self._last: tuple[int, Enumeration] | None = None
        self.steps_to_goal: int | None = None  # at the least
        self.numbers: Sequence[int] = [DRAWN]
        self.arguments: dict[str, Any] = {"slip": self.slip, "sticky": self.sticky}
        if layout is not None:
            if levels is not None:
                raise ValueError("a layout is the only level, so it takes no levels")
            self._draw(*self.read(layout))
            return
        if levels is None or isinstance(levels, str):
            levels = checks.choice("levels", "train" if levels is None else levels, SETS)
            self.numbers = SETS[levels]
        else:
            levels = self.numbers = _listed(levels)
        self.arguments["levels"] = levels

    def read(self, layout: Source) -> tuple[Layout, np.ndarray]:
        """The text, and its tiles [rows, columns], with a start and a flag to the right of it."""
        raise NotImplementedError

    def _draw(self, grid: Layout, tiles: np.ndarray) -> None:
        (rows, columns), bottom = tiles.shape, self.rules.rows
        level = np.zeros((LEFT_MARGIN + columns + RIGHT_MARGIN, bottom + NOTES), np.uint8)
        level[LEFT_MARGIN:-RIGHT_MARGIN, bottom - rows : bottom] = tiles.T
        finish(self.rules, level, LEFT_MARGIN + columns)
        if (camera := dead_end(self.rules, level)) is not None:
            column = camera + LEAD - LEFT_MARGIN
            problem = "the flag cannot be reached: no way leads past this column"
            raise OutOfReach(str(grid.error(len(grid.cells) - 1, column, problem)), column + 1)
        start, flag = (int((tiles == kind).any(axis=0).argmax()) for kind in (START, FLAG))
        self.drawn, self.arguments["layout"] = level, grid.rows
        self.steps_to_goal = ((flag - start) * UNITS - WIDTH) // TOP_SPEED + 1

    def blank(self, *count: int) -> np.ndarray:
        """Room for a generated level, or for several."""
        return np.zeros((*count, self.columns, self.rules.rows + NOTES), np.uint8)

    def checked_number(self, number: Any) -> int:
        if self.drawn is not None:
            return checks.integer("the level of a layout", number, DRAWN, DRAWN)
        return checks.integer("a level", number, 0, LAST_LEVEL)

    def level(self, number: int) -> Level:
        if self.drawn is not None:
            return self.drawn
        level = self.blank()
        end = _generate(self.recipe, level, self.checked_number(number))
        return level[: end + RIGHT_MARGIN]

    def stacked(self, numbers: Sequence[int]) -> np.ndarray:
        """Several levels as one array."""
        if self.drawn is not None:
            return self.drawn[None]
        levels = self.blank(len(numbers))
        for level, number in zip(levels, numbers, strict=True):
            _generate(self.recipe, level, self.checked_number(number))
        return levels

    def text(self, number: int) -> str:
        """A level in the form that `layout=` takes."""
        raise NotImplementedError

    @property
    def enumeration(self) -> Enumeration:
        """Of its first level."""
        return self.enumerate(self.numbers[0])

    def enumerate(self, number: int) -> Enumeration:
        """The last one is kept, and shared with other envs on that level."""
        last = self._last
        if last is None or last[0] != number:
            level = self.level(number)
            model = self.rules, level.tobytes(), self.slip, self.sticky
            found = _in_use.get(model) or enumerate_level(self.rules, level, self.slip, self.sticky)
            self._last = last = number, _in_use.setdefault(model, found)
        return last[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_last": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _listed(levels: int | Iterable[int]) -> list[int]:
    numbers: list[int] = []
    for number in levels if isinstance(levels, Iterable) else [levels]:
        numbers.append(checks.integer("a level", number, 0, LAST_LEVEL))
        if len(numbers) > 1_000_000:
            raise ValueError('levels may list up to 1,000,000 numbers; "train" is endless')
    if not numbers:
        raise ValueError("levels must list at least one level")
    return numbers


def check_size(grid: Layout, rows: int) -> None:
    if len(grid.cells) > rows:
        raise grid.error(rows, 0, f"a level has at most {rows} rows")
    if grid.cells.shape[1] > MAX_LENGTH:
        raise grid.error(0, MAX_LENGTH, f"a level has at most {MAX_LENGTH:,} columns")


def spelled(tiles: np.ndarray, symbols: str) -> str:
    """Tiles [columns, rows] as lines of text."""
    return "".join("".join(symbols[tile] for tile in row) + "\n" for row in tiles.T)
