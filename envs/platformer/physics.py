"""The rules of the game. `advance` is the one function behind the envs and the enumeration."""

import numpy as np

from qcade.envs.platformer.state import (
    DEAD,
    PERIOD,
    PLAYING,
    UNITS,
    WON,
    State,
    is_taken,
    pack,
    unpack,
)
from qcade.envs.platformer.tiles import (
    COIN,
    FINISHED,
    FLYER,
    PLANT,
    ROWS,
    START,
    THINGS,
    TILE,
    URCHIN,
    WALKER,
    Level,
    is_solid,
    is_thing,
)
from qcade.jit import inlined, kernel

NUM_ACTIONS = 7
NOTHING, RIGHT, RIGHT_JUMP, RUN, RUN_JUMP, JUMP, LEFT = range(NUM_ACTIONS)

# Progress is the camera's, which never goes back, and all else is gone once it has paid. Dying
# costs as much as idling through the whole time limit, so it is never a way to save time.
PROGRESS_REWARD, COIN_REWARD, STOMP_REWARD, FLAG_REWARD = 0.1, 0.5, 0.3, 10.0
STEP_REWARD, DEATH_REWARD = -0.01, -5.0

WIDTH, HEIGHT = 2, 3  # the hero's, in units
TOP_SPEED, LEAP, BOUNCE, TOP_FALL = 2, 4, 3, 3
LEAD = 2  # the columns that the camera keeps behind the hero, and so how far one can back up
REACH = LEAD + 3  # the columns, from the one before the camera's, whose things can be touched
SPAN = 2 * UNITS + 1  # no thing is touched from farther off its own tile, either way

Move = tuple[int, int, int, int]  # how far right the hero went, and the new y, rise and speed


@kernel
def start_of(level: Level) -> int:
    for column in range(len(level)):
        for row in range(ROWS):
            if level[column, row] == START:
                return pack(State(PLAYING, column - LEAD, LEAD * UNITS, 0, row * UNITS, 0, 0, 0))
    return 0


@inlined
def advance(level: Level, key: int, action: int) -> tuple[int, float, int]:
    """The next state, the reward, and the coins picked up."""
    state = unpack(key)
    if state.outcome != PLAYING:
        return key, 0.0, 0
    return arrive(level, state, move(level, state, action), (state.phase + 1) % PERIOD, True)


@inlined
def move(level: Level, state: State, action: int) -> Move:
    """The first half of a step, in which only the terrain and the view's left edge matter."""
    edge = state.camera * UNITS
    before = edge + state.offset
    standing = _blocked(level, before, state.y + 1)
    x, speed = _run(level, before, state.y, state.speed, action, standing, edge)
    y, rise = _jump(level, x, state.y, state.rise, action, standing)
    return x - before, y, rise, speed


@inlined
def arrive(
    level: Level, state: State, moved: Move, phase: int, may_touch: bool
) -> tuple[int, float, int]:
    """The second half, at the new phase, which matters only through what the hero `touches`."""
    stride, y, rise, speed = moved
    outcome, camera, taken, reward = PLAYING, state.camera, state.taken, STEP_REWARD
    x = camera * UNITS + state.offset + stride
    if x >= (camera + LEAD + 1) * UNITS:
        taken = _leave_behind(level, camera, taken)
        camera, reward = camera + 1, reward + PROGRESS_REWARD

    coins, stomps, hurt = 0, 0, False
    if may_touch:
        taken, coins, stomps, hurt = _meet(level, camera, taken, phase, x, y, state.y)
        reward += coins * COIN_REWARD + stomps * STOMP_REWARD
    if hurt or y + HEIGHT > ROWS * UNITS:
        outcome, reward = DEAD, reward + DEATH_REWARD
    elif level[(x + WIDTH - 1) // UNITS, FINISHED]:
        outcome, reward = WON, reward + FLAG_REWARD
    rise = BOUNCE if stomps else rise
    after = State(outcome, camera, x - camera * UNITS, taken, y, rise, speed, phase)
    return pack(after), reward, coins


@inlined
def place(kind: int, column: int, row: int, phase: int) -> tuple[int, int]:
    """The top left pixel of a thing. Enemies swing to and fro, each column at its own time."""
    swing = abs((phase + 5 * column) % PERIOD - PERIOD // 2) - PERIOD // 4  # from -4 to 4
    x, y = column * TILE, row * TILE
    if kind in (WALKER, URCHIN):
        x += swing
    elif kind == FLYER:
        y += 2 * swing
    elif kind == PLANT:
        y += TILE + 2 * swing  # around the mouth of the pipe below it
    return x, y


@inlined
def touches(kind: int, column: int, row: int, phase: int, x: int, y: int) -> bool:
    """Whether a hero at (x, y) overlaps a thing."""
    left, top, right, feet = 2 * x, 2 * y, 2 * (x + WIDTH), 2 * (y + HEIGHT)  # in pixels
    its_left, its_top, its_right, its_bottom = _box(kind, column, row, phase)
    return (left < its_right) & (its_left < right) & (max(top, its_top) < min(feet, its_bottom))


@inlined
def _box(kind: int, column: int, row: int, phase: int) -> tuple[int, int, int, int]:
    """A pixel slimmer than the thing's tile on both sides, so that a near miss is a miss."""
    x, y = place(kind, column, row, phase)
    top, bottom = y + 1, y + TILE - 1
    if kind == WALKER:
        top += 1
    elif kind == PLANT:
        top, bottom = y, (row + 1) * TILE
    return x + 1, top, x + TILE - 1, bottom


@inlined
def _run(
    level: Level, x: int, y: int, speed: int, action: int, standing: bool, edge: int
) -> tuple[int, int]:
    """Running speed can only be gained on the ground, and in the air nothing but a key slows it."""
    if RIGHT <= action <= RUN_JUMP:
        wanted = TOP_SPEED if action >= RUN else 1
        speed = min(wanted, speed + 1 if standing else max(speed, 1))
    elif action == LEFT and speed == 0:
        return (x - 1 if x > edge and not _blocked(level, x - 1, y) else x), 0
    elif action == LEFT or standing:
        speed = max(speed - 1, 0)
    for _ in range(speed):
        if _blocked(level, x + 1, y):
            return x, 0
        x += 1
    return x, speed


@inlined
def _jump(level: Level, x: int, y: int, rise: int, action: int, standing: bool) -> tuple[int, int]:
    """Letting go of the button cuts a jump short."""
    if action not in (RIGHT_JUMP, RUN_JUMP, JUMP):
        rise = min(rise, 1)
    elif standing:
        rise = LEAP
    way = -1 if rise > 0 else 1
    for _ in range(abs(rise)):
        if _blocked(level, x, y + way):
            return y, 0
        y += way
    return y, 0 if _blocked(level, x, y + 1) else max(rise - 1, -TOP_FALL)


@inlined
def _blocked(level: Level, x: int, y: int) -> bool:
    """Whether the hero would overlap a solid tile, or the top of the view."""
    if y < 0:
        return True
    units, lowest = np.uint64(UNITS), ROWS * UNITS - 1  # unsigned division is the quicker
    left, right = np.uint64(x) // units, np.uint64(x + WIDTH - 1) // units
    head, feet = np.uint64(min(y, lowest)) // units, np.uint64(min(y + HEIGHT - 1, lowest)) // units
    upper = is_solid(level[left, head]) | is_solid(level[right, head])
    return upper | is_solid(level[left, feet]) | is_solid(level[right, feet])


@inlined
def _leave_behind(level: Level, camera: int, taken: int) -> int:
    """Forget what scrolls out of sight: coins at once, and enemies a column later."""
    taken >>= level[camera - 1, THINGS]
    index = 0
    for row in range(ROWS if taken else 0):
        if level[camera, row] == COIN:
            taken &= ~(1 << index)
        index += is_thing(level[camera, row])
    return taken


@inlined
def _meet(
    level: Level, camera: int, taken: int, phase: int, x: int, y: int, y_before: int
) -> tuple[int, int, int, bool]:
    """What is taken now, how many coins and stomps that added, and whether an enemy hit."""
    passed, coins, stomps, hurt = 0, 0, 0, False
    for column in range(camera - 1, camera - 1 + REACH):
        index, passed = passed, passed + level[column, THINGS]
        if index == passed or abs(column * TILE + 1 - 2 * x) > TILE + 2:
            continue
        for row in range(ROWS):
            kind = level[column, row]
            if not is_thing(kind):
                continue
            if touches(kind, column, row, phase, x, y) and not is_taken(taken, index):
                its_top = _box(kind, column, row, phase)[1]
                if kind == COIN:
                    taken, coins = taken | 1 << index, coins + 1
                elif kind == WALKER and 2 * (y_before + HEIGHT) <= its_top + 2 and y > y_before:
                    taken, stomps = taken | 1 << index, stomps + 1
                else:
                    hurt = True
            index += 1
    return taken, coins, stomps, hurt
