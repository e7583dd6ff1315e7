"""The best that can be done without looking at the screen."""

import itertools
import math

import numpy as np

from qcade import rng
from qcade.envs.scrolling.physics import NUM_ACTIONS, advance, start_of
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import PLAYING, WON, unpack
from qcade.envs.scrolling.tiles import LEFT_MARGIN, RIGHT_MARGIN
from qcade.jit import kernel

LIMIT = 500  # steps, or five for each column if that is more
LONGEST_PATTERN = 16


def cleared_shares(rules: Rules, tiles: np.ndarray, tries: int) -> dict[str, str]:
    return {
        "Cleared by the best constant action": f"{best_constant(rules, tiles):.1%}",
        "By the best repeating pattern": f"{best_pattern(rules, tiles, tries)[0]:.1%}",
        "By the best random mix": f"{best_random(rules, tiles):.1%}",
    }


def best_constant(rules: Rules, tiles: np.ndarray) -> float:
    return max(_repeat(rules, tiles, np.array([a]), LIMIT)[0] for a in range(NUM_ACTIONS)) / len(
        tiles
    )


def best_pattern(rules: Rules, tiles: np.ndarray, tries: int) -> tuple[float, list[int]]:
    """The best share cleared, by annealing at each length on these very levels."""
    rng, found = np.random.default_rng(0), []
    for length in range(2, LONGEST_PATTERN + 1):
        pattern, fitness = rng.integers(1, 5, size=length), -math.inf
        best = fitness, pattern.tolist()
        for done in range(tries):
            other = pattern.copy()
            changed = rng.integers(length, size=rng.integers(1, 3))
            other[changed] = rng.integers(NUM_ACTIONS, size=len(changed))
            cleared, nearness = _repeat(rules, tiles, other, 48)
            if cleared + nearness > fitness - rng.exponential(1 - done / tries):
                pattern, fitness = other, cleared + nearness
            best = max(best, (cleared + nearness / len(tiles), other.tolist()))
        found.append((_repeat(rules, tiles, np.array(best[1]), LIMIT)[0] / len(tiles), best[1]))
    return max(found)


def best_random(rules: Rules, tiles: np.ndarray, rounds: int = 5) -> float:
    """The best share cleared by any mix, in fifths, of the actions that do not go left."""
    best, stream = 0, rng.seeded(0)
    for mix in itertools.combinations_with_replacement(range(NUM_ACTIONS - 1), 5):
        for hold in (1, 4):
            best = max(best, _gamble(rules, tiles, np.array(mix), hold, rounds, stream))
    return best / (rounds * len(tiles))


@kernel
def _repeat(
    rules: Rules, tiles: np.ndarray, pattern: np.ndarray, patience: int
) -> tuple[int, float]:
    """The levels cleared, and a sum that grows as the others come near the flag."""
    cleared, nearness = 0, 0.0
    for level in tiles:
        key = start_of(rules, level)
        state, moved = unpack(key), 0
        for step in range(max(LIMIT, 5 * (len(level) - LEFT_MARGIN - RIGHT_MARGIN))):
            key, reward, _ = advance(rules, level, key, pattern[step % len(pattern)])
            state, moved = unpack(key), step if reward > 0 else moved
            if state.outcome != PLAYING or step - moved > patience:
                break
        cleared += state.outcome == WON
        nearness += (state.camera / len(level)) ** 2
    return cleared, nearness


@kernel
def _gamble(
    rules: Rules, tiles: np.ndarray, mix: np.ndarray, hold: int, rounds: int, stream: np.ndarray
) -> int:
    cleared = 0
    for episode in range(rounds * len(tiles)):
        level, choice = tiles[episode % len(tiles)], 0
        key = start_of(rules, level)
        for step in range(max(LIMIT, 5 * (len(level) - LEFT_MARGIN - RIGHT_MARGIN))):
            if step % hold == 0:
                stream[0], choice = rng.below(stream[0], len(mix))
            key, _, _ = advance(rules, level, key, mix[choice])
            if unpack(key).outcome != PLAYING:
                break
        cleared += unpack(key).outcome == WON
    return cleared
