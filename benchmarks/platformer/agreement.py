"""Whether the level solver agrees with the general one, in every state of many levels."""

import itertools
from collections.abc import Iterator

import numpy as np

from qcade.envs.platformer.generator import DIFFICULTIES
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.platformer.rules import RULES
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.search import enumerate_level
from qcade.envs.scrolling.solver import solve_level
from qcade.envs.scrolling.tiles import Level
from qcade.evaluation.answer_key import solve

SETTINGS = list(itertools.product((0.9, 0.99, 1.0), (0.0, 0.1), (0.0, 0.25)))  # γ, slip, sticky


def largest_difference(
    rules: Rules, level: Level, gamma: float, slip: float, sticky: float
) -> float:
    """Between the two solvers' Q*, over all states and actions. Equal infinities differ by 0."""
    enumeration = enumerate_level(rules, level, slip, sticky)
    expected = solve(enumeration.mdp, gamma).q
    previous = enumeration.previous(np.arange(len(expected)))
    q = solve_level(rules, level, gamma, slip, sticky).q(enumeration.keys, previous)
    differs = q != expected
    return float(np.abs(q[differs] - expected[differs]).max(initial=0))


def agreement(count: int = 100) -> Iterator[tuple[int, str, tuple[float, ...], float]]:
    """Each level's number, difficulty, setting and largest difference. They take turns."""
    cases = itertools.cycle(itertools.product(DIFFICULTIES, SETTINGS))
    for number, (difficulty, setting) in zip(SETS["validation"][:count], cases, strict=False):
        level = PlatformerLevels(difficulty=difficulty).level(number)
        yield number, difficulty, setting, largest_difference(RULES, level, *setting)


if __name__ == "__main__":
    largest = 0.0
    for number, difficulty, setting, difference in agreement():
        largest = np.maximum(largest, difference)
        print(f"level {number}, {difficulty}, (γ, slip, sticky) = {setting}: {difference:.1e}")
    print(f"The largest difference is {largest:.1e}")
