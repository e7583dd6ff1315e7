"""The Overworld's rules, and its time limit."""

from qcade.envs.scrolling.rules import Rules

SKY, LEVEL_ROWS = 4, 16  # the rows above a level leave room to jump from its highest places
ROWS = SKY + LEVEL_ROWS
RULES = Rules(
    rows=ROWS,
    leap=3,  # and then 4, 3, 2 and 1: four tiles and a third
    running_leap=5,  # five tiles
    lift=4,
    platforms=True,
    clears_behind=True,
    step_reward=-0.001,
    death_reward=-2.5,
    coin_reward=0.1,
    stomp_reward=0.1,
    points=1000,
)
_STEPS_PER_COLUMN = 5  # walking takes 3, and running half that
_SHORTEST_LIMIT, _LONGEST_LIMIT = 500, round(RULES.death_reward / RULES.step_reward)


def time_limit(columns: int) -> int:
    return min(max(_STEPS_PER_COLUMN * columns, _SHORTEST_LIMIT), _LONGEST_LIMIT)
