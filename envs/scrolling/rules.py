"""What differs between the games. The physics, the solvers and the envs take it as data."""

from dataclasses import dataclass

from qcade.jit import Constants


@dataclass(frozen=True)
class Rules(Constants):
    rows: int  # of a level, at most 20
    leap: int  # the units that a jump's first step rises
    running_leap: int  # the same at top speed
    lift: int  # the upward speed after that step, at most 4
    platforms: bool  # whether levels hold any that can be jumped up through
    # Whether taking a coin or stomping an enemy removes all like it, from its column back.
    # A column then has a few states, however crowded it is.
    clears_behind: bool

    # Progress is the camera's, which never goes back, and all else is gone once it has paid. Dying
    # costs as much as idling through the whole time limit, so it is never a way to save time.
    step_reward: float
    death_reward: float
    coin_reward: float
    stomp_reward: float
    progress_reward: float = 0.1
    flag_reward: float = 10.0
    points: int = 100  # to a reward of 1. Each is a whole number of them, so that sums are exact
