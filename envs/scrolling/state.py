"""All that changes in a level, packed into one integer.

Lengths are in units of two pixels, three to a tile. The fields are ordered so that going right
gives a larger number, which puts sorted states in the order that solvers like best.
"""

from typing import NamedTuple

from qcade.jit import inlined

UNITS = 3  # to a tile
PERIOD = 16
MAX_COLUMNS = 1 << 10
TAKEN_BITS = 32
PLAYING, DEAD, WON = range(3)
OUTCOME_SHIFT, CAMERA_SHIFT = 61, 51


class State(NamedTuple):
    outcome: int
    camera: int  # the column at the left edge of the view
    offset: int  # of the hero from that edge
    taken: int  # which things are gone, from the column before the camera's on: see `bit_of`
    y: int  # of the hero's head, down from the top
    rise: int  # upward speed, from -3 to 4
    speed: int  # rightward, from 0 to 2
    phase: int  # the clock that places every enemy


@inlined
def pack(state: State) -> int:
    place = state.outcome << OUTCOME_SHIFT | state.camera << CAMERA_SHIFT | state.offset << 47
    motion = state.y << 9 | (state.rise + 3) << 6 | state.speed << 4 | state.phase
    return place | state.taken << 15 | motion


@inlined
def unpack(key: int) -> State:
    return State(
        key >> OUTCOME_SHIFT,
        key >> CAMERA_SHIFT & (MAX_COLUMNS - 1),
        key >> 47 & 15,
        key >> 15 & ((1 << TAKEN_BITS) - 1),
        key >> 9 & 63,
        (key >> 6 & 7) - 3,
        key >> 4 & 3,
        key & 15,
    )


@inlined
def is_taken(taken: int, index: int) -> bool:
    return index < TAKEN_BITS and (taken >> index) & 1 == 1
