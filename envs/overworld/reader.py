"""Levels in the text formats of the Video Game Level Corpus and of the Mario AI Framework.

The two agree on every symbol that they share, so one table reads both.
"""

import numpy as np

from qcade.envs.layout import Layout, Source, read_text, refuse_empty, unknown_symbol
from qcade.envs.overworld.rules import LEVEL_ROWS, ROWS
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.levels import check_size, spelled
from qcade.envs.scrolling.tiles import AIR, FLYER, HOPPER, PIPE, PLANT, URCHIN, WALKER

_KINDS = {  # a meaning, and its symbols. The first is the one that is written
    AIR: ("air", "-|12x"),
    tiles.GROUND: ("ground", "X"),
    tiles.BRICK: ("block", "S#?Q@!CULDBb*"),
    PIPE: ("pipe", "tT<>[]"),
    tiles.PLATFORM: ("platform", "%"),
    tiles.COIN: ("coin", "o"),
    WALKER: ("walker", "gkrE"),
    HOPPER: ("hopper", "GKR"),
    URCHIN: ("urchin", "y"),
    FLYER: ("flyer", "Y"),
    tiles.START: ("start", "M"),
    tiles.FLAG: ("flag", "F"),
}
_TILES = {symbol: kind for kind, (_, symbols) in _KINDS.items() for symbol in symbols}
_FOOTING = [*tiles.SOLIDS, tiles.PLATFORM]
_ENEMIES = [WALKER, HOPPER, URCHIN, FLYER, PLANT]
_WALL = 10  # so many solid tiles on top of each other bound a level, and are not its ground


def read_level(source: Source) -> tuple[Layout, np.ndarray]:
    """The text, and its tiles [ROWS, columns]."""
    grid = _parse(*read_text(source))
    symbols = np.pad(grid.cells, ((ROWS - len(grid.cells), 0), (0, 0)), constant_values=ord("-"))
    codes = np.zeros(256, np.uint8)
    codes[[*map(ord, _TILES)]] = [*_TILES.values()]
    level = codes[symbols]
    start, flag = _ends(grid, level)
    _settle_enemies(level, symbols == ord("E"))
    _add_plants(level, symbols == ord("T"))
    near = level[max(start[0] - 2, 0) : start[0] + 3, max(start[1] - 1, 0) : start[1] + 2]
    near[np.isin(near, _ENEMIES)] = AIR  # nothing strikes before the hero can move
    level[start], level[flag] = tiles.START, tiles.FLAG
    return grid, level


def write_level(columns: np.ndarray) -> str:
    """Tiles [columns, rows] in the framework's format."""
    symbols = "".join(_KINDS.get(kind, _KINDS[AIR])[1][0] for kind in range(tiles.PLATFORM + 1))
    planted = np.roll(columns == PLANT, 1, axis=1)
    return spelled(np.where(planted, len(symbols), columns), symbols + "T")


def _parse(origin: str, text: str) -> Layout:
    """A short row goes on as air."""
    refuse_empty(origin, text)
    numbered = enumerate(text.removeprefix("\ufeff").splitlines(), 1)
    lines = [(number, line.rstrip()) for number, line in numbered if line.strip()]
    blank = next((i for i, (_, line) in enumerate(lines) if line.strip("-")), 0)
    lines = lines[min(blank, max(len(lines) - LEVEL_ROWS, 0)) :]
    width = max(len(line) for _, line in lines)
    check_size(Layout(np.broadcast_to(np.uint8(0), (len(lines), width)), lines, origin), LEVEL_ROWS)
    for number, line in lines:
        for column, symbol in enumerate(line, 1):
            if symbol not in _TILES:
                legend = {symbols: meaning for meaning, symbols in _KINDS.values()}
                problem = unknown_symbol(symbol, legend, origin, text)
                raise ValueError(f"{origin}, line {number}, column {column}: {problem}")
    cells = "".join(line.ljust(width, "-") for _, line in lines).encode()
    return Layout(np.frombuffer(cells, np.uint8).reshape(-1, width), lines, origin)


def _ends(grid: Layout, level: np.ndarray) -> tuple[tuple[int, int], tuple[int, int]]:
    """The row and column of the start and of the flag. Their marks are taken out of the level."""
    starts, flags = (_take_marks(level, kind) for kind in (tiles.START, tiles.FLAG))
    columns, last_row = range(level.shape[1]), len(grid.cells) - 1
    start = flag = None
    if starts:
        start = _foothold_near(level, *starts[0])
    start = start or _first_foothold(level, columns[starts[0][1] if starts else 0 :])
    if flags:
        row, column = flags[-1]
        flag = int(np.flatnonzero(~np.isin(level[: row + 1, column], _FOOTING))[-1]), column
    flag = flag or _first_foothold(level, columns[::-1])
    if start is None or flag is None:
        raise grid.error(last_row, 0, "there is no ground to start on")
    if flag[1] <= start[1]:
        raise grid.error(last_row, flag[1], "the flag must stand to the right of the start")
    return start, flag


def _take_marks(level: np.ndarray, kind: int) -> list[tuple[int, int]]:
    """From left to right. One that was written into the ground leaves no hole."""
    marks = [(row, column) for column, row in np.argwhere(kind == level.T).tolist()]
    for row, column in marks:
        beside = [level[row, c] for c in (column - 1, column + 1) if 0 <= c < level.shape[1]]
        sunk = beside and all(tile in _FOOTING for tile in beside)
        sunk = sunk and (len(beside) == 2 or row == ROWS - 1)
        level[row, column] = beside[0] if sunk else AIR
    return marks


def _footholds(level: np.ndarray, column: int) -> np.ndarray:
    """The rows in which a hero can stand and is not walled in."""
    solid = np.isin(level[:, column : column + 2], tiles.SOLIDS)
    walled_in = np.roll(solid[:, 0], 1) & solid[:, -1]
    return np.flatnonzero(~(solid[:, 0] | walled_in)[:-1] & np.isin(level[1:, column], _FOOTING))


def _foothold_near(level: np.ndarray, row: int, column: int) -> tuple[int, int] | None:
    """Where a hero would land or, from inside the ground, come out."""
    rows = _footholds(level, column)
    buried = level[row, column] in _FOOTING or not (rows >= row).any()
    rows = rows[rows < row][::-1] if buried else rows[rows >= row]
    return (int(rows[0]), column) if len(rows) else None


def _first_foothold(level: np.ndarray, columns: range) -> tuple[int, int] | None:
    """The lowest in the first column that has one, and is no wall if that can be helped."""
    on_wall = None
    for column in columns:
        if len(rows := _footholds(level, column)):
            row = int(rows[-1])
            if np.isin(level[row + 1 : row + 1 + _WALL, column], tiles.SOLIDS).sum() < _WALL:
                return row, column
            on_wall = on_wall or (row, column)
        if on_wall and abs(column - on_wall[1]) > 4:
            break
    return on_wall


def _settle_enemies(level: np.ndarray, may_have_wings: np.ndarray) -> None:
    """Those with nothing to stand on fall, unless the format does not tell which have wings."""
    for row, column in np.argwhere(np.isin(level, [WALKER, URCHIN, FLYER]))[::-1].tolist():
        kind, below = level[row, column], np.isin(level[row + 1 :, column], _FOOTING)
        if kind == FLYER:
            if below[:1].any() and level[row - 1, column] == AIR:  # it would dive into the ground
                level[row - 1 : row + 1, column] = FLYER, AIR
        elif may_have_wings[row, column] and not below[:1].any():
            level[row, column] = HOPPER
        else:
            level[row, column] = AIR
            if below.any():
                level[row + below.argmax(), column] = kind


def _add_plants(level: np.ndarray, marked: np.ndarray) -> None:
    """One for each marked pipe, in the left half of its mouth."""
    mouths = (level == PIPE) & (np.roll(level, 1, axis=0) == AIR)
    for row, column in np.argwhere(mouths).tolist():
        pipe = np.logical_and.accumulate(level[row:, column] == PIPE)
        if marked[row:, column][pipe].any() and not (
            column and level[row - 1, column - 1] == PLANT
        ):
            level[row - 1, column] = PLANT
