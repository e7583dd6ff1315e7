"""Which env reads a file of text, by its rows or the end of its name."""

import re
from pathlib import Path
from typing import Any

from qcade.envs.layout import read_layout

GRID, _PLATFORMER, _OVERWORLD = "qcade/CoinGrid-v0", "qcade/Platformer-v0", "qcade/Overworld-v0"
_ENOUGH = 50_000  # characters to tell by


def id_for(path: Path) -> str:
    if _is_mostly_dashes(path):
        return _OVERWORLD
    return _PLATFORMER if path.suffix.lower() == ".level" else GRID


def _is_mostly_dashes(path: Path) -> bool:
    """Whether its rows are unseparated, and mostly air or the scenery below platforms."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        cells = "".join(line.strip() for line in file.read(_ENOUGH).splitlines())
    air = cells.count("-") + cells.count("|")
    return not re.search(r"[\s,;]", cells) and "-" in cells and 3 * air > len(cells)


def advice_for(env_id: str, layout: Any) -> str | None:
    """For a refused map in the platformer's symbols, with ground below or a thing of its own."""
    from qcade.envs.platformer.rules import LEGEND, ROWS  # a grid needs none of this

    try:
        grid = read_layout(layout, LEGEND)
    except ValueError:
        return None
    likely = grid.find("#")[-1].mean() > 0.5 or grid.find("BTWUV").any()
    if env_id in (_PLATFORMER, _OVERWORLD) or len(grid.rows) > ROWS or not likely:
        return None
    return "It was read as a grid map. A platformer level's file must end in .level"
