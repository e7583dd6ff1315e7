"""Which levels an env plays: a set of generated ones, or one drawn as text."""

from collections.abc import Iterable, Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from qcade import checks
from qcade.envs.layout import Layout, Source, read_layout
from qcade.envs.platformer import generator, tiles
from qcade.envs.platformer.generator import DIFFICULTIES, FIRST_TRAINING_LEVEL, SET_SIZE
from qcade.envs.platformer.physics import LEAD, REACH, TOP_SPEED, WIDTH
from qcade.envs.platformer.search import Enumeration, dead_end, enumerate_level
from qcade.envs.platformer.state import TAKEN_BITS, UNITS
from qcade.envs.platformer.tiles import LEFT_MARGIN, RIGHT_MARGIN, ROWS, SYMBOLS, Level

LAST_LEVEL = 2**40
SETS = {
    "test": range(SET_SIZE),
    "validation": range(SET_SIZE, FIRST_TRAINING_LEVEL),
    "train": range(FIRST_TRAINING_LEVEL, LAST_LEVEL + 1),
}
DRAWN = -1  # the number of a level that was drawn as text
MAX_LENGTH = 1000

_in_use: WeakValueDictionary[tuple[bytes, float, float], Enumeration] = WeakValueDictionary()


class Levels:
    """The world of a platformer env. It never changes; the episode lives in the env."""

    def __init__(
        self,
        levels: str | int | Iterable[int] | None = None,
        difficulty: str | None = None,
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
        self.difficulty = checks.choice(
            "difficulty", "normal" if difficulty is None else difficulty, DIFFICULTIES
        )
        self.arguments: dict[str, Any] = {"slip": self.slip, "sticky": self.sticky}
        if layout is not None:
            if levels is not None or difficulty is not None:
                raise ValueError("a layout is the only level, so it takes no levels or difficulty")
            grid = read_layout(layout, dict(zip(SYMBOLS, tiles.MEANINGS, strict=True)))
            self.drawn, self.steps_to_goal = _from_text(grid)
            self.arguments["layout"] = grid.rows
            return
        if levels is None or isinstance(levels, str):
            levels = checks.choice("levels", "train" if levels is None else levels, SETS)
            self.numbers = SETS[levels]
        else:
            levels = self.numbers = _listed(levels)
        self.arguments.update(levels=levels, difficulty=self.difficulty)

    def checked_number(self, number: Any) -> int:
        if self.drawn is not None:
            return checks.integer("the level of a layout", number, DRAWN, DRAWN)
        return checks.integer("a level", number, 0, LAST_LEVEL)

    def level(self, number: int) -> Level:
        if self.drawn is not None:
            return self.drawn
        level = generator.blank()
        end = generator.generate(
            level, self.checked_number(number), DIFFICULTIES.index(self.difficulty)
        )
        return level[: end + RIGHT_MARGIN]

    def stacked(self, numbers: Sequence[int]) -> np.ndarray:
        """Several levels as one array."""
        if self.drawn is not None:
            return self.drawn[None]
        levels = generator.blank(len(numbers))
        for level, number in zip(levels, numbers, strict=True):
            generator.generate(
                level, self.checked_number(number), DIFFICULTIES.index(self.difficulty)
            )
        return levels

    def text(self, number: int) -> str:
        """A level in the form that `layout=` takes."""
        columns = self.level(number)[LEFT_MARGIN:-RIGHT_MARGIN, :ROWS]
        return "".join("".join(SYMBOLS[tile] for tile in row) + "\n" for row in columns.T)

    @property
    def enumeration(self) -> Enumeration:
        """Of its first level."""
        return self.enumerate(self.numbers[0])

    def enumerate(self, number: int) -> Enumeration:
        """The last one is kept, and shared with other envs on that level."""
        last = self._last
        if last is None or last[0] != number:
            level = self.level(number)
            rules = level.tobytes(), self.slip, self.sticky
            found = _in_use.get(rules) or enumerate_level(level, self.slip, self.sticky)
            self._last = last = number, _in_use.setdefault(rules, found)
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


def _from_text(grid: Layout) -> tuple[Level, int]:
    """The level, and the fewest steps that its length allows."""
    rows, columns = grid.cells.shape
    if rows > ROWS:
        raise grid.error(ROWS, 0, f"a level has at most {ROWS} rows")
    if columns > MAX_LENGTH:
        raise grid.error(0, MAX_LENGTH, f"a level has at most {MAX_LENGTH:,} columns")
    start, flag = (_only(grid, symbol) for symbol in "SG")
    distance = flag % columns - start % columns
    if distance < 1:
        raise grid.error_at(flag, "the flag must stand to the right of the start")
    pipe_below = np.vstack([grid.find("T")[1:], np.zeros(columns, bool)])
    if (loose := grid.find("V") & ~pipe_below).any():
        raise grid.error_at(int(loose.argmax()), "a plant needs a pipe, T, right below it")
    things = grid.find("CWUFV")
    crowded = np.convolve(things.sum(axis=0), np.ones(REACH, int)) > TAKEN_BITS
    if crowded.any():
        column = int(crowded.argmax())
        problem = f"more than {TAKEN_BITS} coins and enemies within {REACH} columns"
        raise grid.error(int(things[:, column].argmax()), column, problem)

    codes = np.zeros(256, np.uint8)
    codes[list(SYMBOLS.encode())] = range(len(SYMBOLS))
    level = np.zeros((LEFT_MARGIN + columns + RIGHT_MARGIN, tiles.DEPTH), np.uint8)
    level[LEFT_MARGIN:-RIGHT_MARGIN, ROWS - rows : ROWS] = codes[grid.cells].T
    tiles.finish(level, LEFT_MARGIN + columns)
    if (camera := dead_end(level)) is not None:
        problem = "the flag cannot be reached: no way leads past this column"
        raise grid.error(rows - 1, camera + LEAD - LEFT_MARGIN, problem)
    return level, (distance * UNITS - WIDTH) // TOP_SPEED + 1


def _only(grid: Layout, symbol: str) -> int:
    cells, meaning = (
        np.flatnonzero(grid.find(symbol)).tolist(),
        tiles.MEANINGS[SYMBOLS.index(symbol)],
    )
    if len(cells) > 1:
        raise grid.error_at(cells[1], f"a second {meaning}. A level has one {symbol}")
    if not cells:
        rows, columns = grid.cells.shape
        raise grid.error(rows - 1, columns, f"the level ends here with no {meaning}. Add {symbol}")
    return cells[0]
