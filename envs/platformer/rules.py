"""The Platformer's rules, and the symbols of its levels."""

from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.tiles import SYMBOLS

ROWS = 14
RULES = Rules(
    rows=ROWS,
    leap=4,
    running_leap=4,
    lift=3,
    platforms=False,
    clears_behind=False,
    step_reward=-0.01,
    death_reward=-5.0,
    coin_reward=0.5,
    stomp_reward=0.3,
)
_MEANINGS = (
    "air", "ground", "brick", "pipe", "coin", "walker", "urchin", "flyer", "plant", "flag", "start",
)  # fmt: skip
LEGEND = dict(zip(SYMBOLS, _MEANINGS, strict=False))
