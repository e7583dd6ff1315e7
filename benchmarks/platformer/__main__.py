"""Prints, for each difficulty, what blind play clears and whether every level has its answer."""

from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import tyro

from qcade.benchmarks.columns import print_columns
from qcade.benchmarks.platformer import blind
from qcade.benchmarks.platformer.answers import check_answer
from qcade.envs.platformer.generator import DIFFICULTIES
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.platformer.rules import RULES
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.search import dead_end
from qcade.threads import cores


def main(
    levels: Literal["test", "validation"] = "test",
    solved: int = 200,
    searched: int = 2000,
    tries: int = 2000,
) -> None:
    """Check the generated levels.

    Args:
        levels: The set on which blind policies are fitted and evaluated.
        solved: How many of its levels are solved and replayed.
        searched: In how many training levels a search must find the flag.
        tries: How many patterns of each length are tried.
    """

    def column(difficulty: str) -> dict[str, str]:
        world = PlatformerLevels(levels, difficulty)
        tiles = world.stacked(world.numbers)
        answers = [check_answer(number, difficulty) for number in world.numbers[:solved]]
        replays, pauses, states = np.array(answers).T
        found = sum(
            dead_end(RULES, world.level(number)) is None for number in SETS["train"][:searched]
        )
        return {
            **blind.cleared_shares(RULES, tiles, tries),
            "The best line waits or backs up": f"{pauses.mean():.0%}",
            "Replays to the flag for the stated return": f"{replays.sum()} of {len(answers)}",
            "A search finds the flag": f"{found:,} of {searched:,}",
            "States, median and most": f"{np.median(states):,.0f}; {states.max():,}",
        }

    with ThreadPoolExecutor(cores()) as pool:
        print_columns(dict(zip(DIFFICULTIES, pool.map(column, DIFFICULTIES), strict=True)))


if __name__ == "__main__":
    tyro.cli(main)
