"""Prints what blind play clears of the Overworld's levels, and whether each can be finished."""

from typing import Literal

import tyro

from qcade.benchmarks.columns import print_columns
from qcade.benchmarks.platformer import blind
from qcade.envs.overworld.levels import OverworldLevels
from qcade.envs.overworld.rules import RULES
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.search import dead_end


def main(
    levels: Literal["test", "validation"] = "test", searched: int = 2000, tries: int = 500
) -> None:
    """Check the generated levels.

    Args:
        levels: The set on which blind policies are fitted and evaluated.
        searched: In how many training levels, beside that set's, a search must find the flag.
        tries: How many patterns of each length are tried.
    """
    world = OverworldLevels(levels)
    numbers = [*world.numbers, *SETS["train"][:searched]]
    stuck = [number for number in numbers if dead_end(RULES, world.level(number)) is not None]
    rows = blind.cleared_shares(RULES, world.stacked(world.numbers), tries)
    rows["A search finds the flag"] = f"{len(numbers) - len(stuck):,} of {len(numbers):,}"
    rows["It does not in"] = ", ".join(map(str, stuck[:10])) or "none"
    print_columns({"Overworld": rows})


if __name__ == "__main__":
    tyro.cli(main)
