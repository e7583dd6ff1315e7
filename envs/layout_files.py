"""Which env reads a file of text, by the end of its name."""

from pathlib import Path
from typing import Any

from qcade.envs.layout import read_layout

_GRID, _PLATFORMER = "qcade/CoinGrid-v0", "qcade/Platformer-v0"


def id_for(path: Path) -> str:
    return _PLATFORMER if path.suffix.lower() == ".level" else _GRID


def advice_for(env_id: str, layout: Any) -> str | None:
    """For a refused map in the platformer's symbols, with ground below or a thing of its own."""
    from qcade.envs.platformer.tiles import MEANINGS, ROWS, SYMBOLS  # a grid needs none of this

    try:
        grid = read_layout(layout, dict(zip(SYMBOLS, MEANINGS, strict=True)))
    except ValueError:
        return None
    likely = grid.find("#")[-1].mean() > 0.5 or grid.find("BTWUV").any()
    if env_id == _PLATFORMER or len(grid.rows) > ROWS or not likely:
        return None
    return "It was read as a grid map. A platformer level's file must end in .level"
