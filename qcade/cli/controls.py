"""Which key takes which action, in each world."""

from typing import NamedTuple

import gymnasium as gym

from qcade.envs.platformer import physics
from qcade.evaluation.atlas import action_names, kind_of
from qcade.evaluation.inspection import EnvFacts

UP, DOWN, LEFT, RIGHT = ("up", "w"), ("down", "s"), ("left", "a"), ("right", "d")
_JUMP, _RUN = {"space", "z", *UP}, {"left shift", "right shift", "x"}


class Controls(NamedTuple):
    hint: str
    keys: list[tuple[str, ...]]  # pygame's names, for each action; its number works too

    def action(self, key: str) -> int | None:
        taken = (a for a, names in enumerate(self.keys) if key in (*names, str(a), f"[{a}]"))
        return next(taken, None)


PLATFORMER_HINT = "arrows move, space jumps, shift runs"
_ARROWS = {"up": UP, "right": RIGHT, "down": DOWN, "left": LEFT}
_CONTROLS = {
    "TaxiEnv": Controls(
        "arrows drive, P picks up, D drops off",
        [("down",), ("up",), ("right",), ("left",), ("p",), ("d",)],
    ),
    "Mushrooms": Controls("space picks, left or right moves", [("space",), LEFT + RIGHT]),
    "MushroomForest": Controls(
        "space picks, right goes clockwise, left back", [("space",), RIGHT, LEFT]
    ),
}


def controls_of(facts: EnvFacts) -> Controls:
    actions = facts.env.action_space
    if not isinstance(actions, gym.spaces.Discrete) or actions.n > 10 or actions.start:
        raise ValueError(f"the keyboard takes up to ten actions, numbered from 0, not {actions}")
    if {*(names := action_names(facts))} <= _ARROWS.keys():
        return Controls("arrows move", [_ARROWS[name] for name in names])
    numbered = Controls(f"keys 0 to {actions.n - 1} are the actions", [()] * int(actions.n))
    return _CONTROLS.get(kind_of(facts) or "", numbered)


def platformer_action(down: set[str], pressed: set[str]) -> int:
    """From the keys that are down, and those of them that have only just been pressed."""
    left, right, jump = down & {*LEFT}, down & {*RIGHT}, bool(down & _JUMP)
    if right and not left:
        walking = (physics.RIGHT, physics.RIGHT_JUMP)
        return ((physics.RUN, physics.RUN_JUMP) if down & _RUN else walking)[jump]
    if left and not right:  # no action is both left and jump, so a hop comes first
        return physics.JUMP if pressed & _JUMP else physics.LEFT
    return physics.JUMP if jump else physics.NOTHING
