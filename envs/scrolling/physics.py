"""How the games move. `advance` is the one function behind the envs and the enumeration."""

import numpy as np

from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import (
    DEAD,
    PERIOD,
    PLAYING,
    TAKEN_BITS,
    UNITS,
    WON,
    State,
    is_taken,
    pack,
    unpack,
)
from qcade.envs.scrolling.tiles import (
    COIN,
    FINISHED,
    FLYER,
    HOPPER,
    PLANT,
    PLATFORM,
    START,
    THINGS,
    TILE,
    URCHIN,
    WALKER,
    Level,
    can_be_stomped,
    is_solid,
    is_thing,
)
from qcade.jit import inlined, kernel

NUM_ACTIONS = 7
NOTHING, RIGHT, RIGHT_JUMP, RUN, RUN_JUMP, JUMP, LEFT = range(NUM_ACTIONS)

WIDTH, HEIGHT = 2, 3  # the hero's, in units
TOP_SPEED, BOUNCE, TOP_FALL = 2, 3, 3
LEAD = 2  # the columns that the camera keeps behind the hero, and so how far one can back up
REACH = LEAD + 3  # the columns, from the one before the camera's, whose things can be touched
SPAN = 2 * UNITS + 1  # no thing is touched from farther off its own tile, either way
_COIN_BITS, _ENEMY_BITS = 0b0101010100, 0b1010101010  # of `taken`, under `clears_behind`

Move = tuple[int, int, int, int]  # how far right the hero went, and the new y, rise and speed


@kernel
def start_of(rules: Rules, level: Level) -> int:
    for column in range(len(level)):
        for row in range(rules.rows):
            if level[column, row] == START:
                return pack(State(PLAYING, column - LEAD, LEAD * UNITS, 0, row * UNITS, 0, 0, 0))
    return 0


@inlined
def advance(rules: Rules, level: Level, key: int, action: int) -> tuple[int, float, int]:
    """The next state, the reward, and the coins picked up."""
    state = unpack(key)
    if state.outcome != PLAYING:
        return key, 0.0, 0
    return arrive(
        rules, level, state, move(rules, level, state, action), (state.phase + 1) % PERIOD, True
    )


@inlined
def move(rules: Rules, level: Level, state: State, action: int) -> Move:
    """The first half of a step, in which only the terrain and the view's left edge matter."""
    edge = state.camera * UNITS
    before = edge + state.offset
    standing = _supported(rules, level, before, state.y, state.rise)
    x, speed = _run(rules, level, before, state.y, state.speed, action, standing, edge)
    y, rise = _jump(rules, level, x, state.y, state.rise, speed, action, standing)
    return x - before, y, rise, speed


@inlined
def arrive(
    rules: Rules, level: Level, state: State, moved: Move, phase: int, may_touch: bool
) -> tuple[int, float, int]:
    """The second half, at the new phase, which matters only through what the hero `touches`."""
    stride, y, rise, speed = moved
    outcome, camera, taken, reward = PLAYING, state.camera, state.taken, rules.step_reward
    x = camera * UNITS + state.offset + stride
    if x >= (camera + LEAD + 1) * UNITS:
        taken = _leave_behind(rules, level, camera, taken)
        camera, reward = camera + 1, reward + rules.progress_reward

    coins, stomps, hurt = 0, 0, False
    if may_touch:
        taken, coins, stomps, hurt = _meet(rules, level, camera, taken, phase, x, y, state.y)
        reward += coins * rules.coin_reward + stomps * rules.stomp_reward
    if hurt or y + HEIGHT > rules.rows * UNITS:
        outcome, reward = DEAD, reward + rules.death_reward
    elif level[(x + WIDTH - 1) // UNITS, FINISHED]:
        outcome, reward = WON, reward + rules.flag_reward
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
    elif kind == HOPPER:
        y -= swing + PERIOD // 4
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
    rules: Rules, level: Level, x: int, y: int, speed: int, action: int, standing: bool, edge: int
) -> tuple[int, int]:
    """Running speed can only be gained on the ground, and in the air nothing but a key slows it."""
    if RIGHT <= action <= RUN_JUMP:
        wanted = TOP_SPEED if action >= RUN else 1
        speed = min(wanted, speed + 1 if standing else max(speed, 1))
    elif action == LEFT and speed == 0:
        return (x - 1 if x > edge and not _blocked(rules, level, x - 1, y) else x), 0
    elif action == LEFT or standing:
        speed = max(speed - 1, 0)
    for _ in range(speed):
        if _blocked(rules, level, x + 1, y):
            return x, 0
        x += 1
    return x, speed


@inlined
def _jump(
    rules: Rules, level: Level, x: int, y: int, rise: int, speed: int, action: int, standing: bool
) -> tuple[int, int]:
    """Letting go of the button cuts a jump short."""
    if action not in (RIGHT_JUMP, RUN_JUMP, JUMP):
        rise = min(rise, 1)
    after = max(rise - 1, -TOP_FALL)
    if standing and action in (RIGHT_JUMP, RUN_JUMP, JUMP):
        rise, after = rules.running_leap if speed == TOP_SPEED else rules.leap, rules.lift
    way = -1 if rise > 0 else 1
    for _ in range(abs(rise)):
        if _blocked(rules, level, x, y + way) or _on_platform(rules, level, x, y, rise):
            return y, 0
        y += way
    return y, 0 if _supported(rules, level, x, y, after) else after


@inlined
def _supported(rules: Rules, level: Level, x: int, y: int, rise: int) -> bool:
    return _blocked(rules, level, x, y + 1) or _on_platform(rules, level, x, y, rise)


@inlined
def _on_platform(rules: Rules, level: Level, x: int, y: int, rise: int) -> bool:
    """One holds a hero whose feet are at its top, and who is not on the way up."""
    units, feet = np.uint64(UNITS), np.uint64(y + HEIGHT)
    if not rules.platforms or rise > 0 or feet % units or y + HEIGHT >= rules.rows * UNITS:
        return False
    left, right, row = np.uint64(x) // units, np.uint64(x + WIDTH - 1) // units, feet // units
    return (level[left, row] == PLATFORM) | (level[right, row] == PLATFORM)


@inlined
def _blocked(rules: Rules, level: Level, x: int, y: int) -> bool:
    """Whether the hero would overlap a solid tile, or the top of the view."""
    if y < 0:
        return True
    units, lowest = np.uint64(UNITS), rules.rows * UNITS - 1  # unsigned division is the quicker
    left, right = np.uint64(x) // units, np.uint64(x + WIDTH - 1) // units
    head, feet = np.uint64(min(y, lowest)) // units, np.uint64(min(y + HEIGHT - 1, lowest)) // units
    upper = is_solid(level[left, head]) | is_solid(level[right, head])
    return upper | is_solid(level[left, feet]) | is_solid(level[right, feet])


@inlined
def bit_of(rules: Rules, kind: int, across: int, index: int) -> int:
    """Which bit of `taken` tells that a thing is gone.

    `across` counts columns, and `index` things, from the column before the camera's. Where the
    rules clear behind, a column has one bit for all its coins and one for all that can be stomped.
    """
    if not rules.clears_behind:
        return index
    return 2 * across + (kind != COIN) if kind == COIN or can_be_stomped(kind) else TAKEN_BITS


@inlined
def _take(rules: Rules, taken: int, kind: int, bit: int) -> int:
    if not rules.clears_behind:
        return taken | 1 << bit
    return taken | (_COIN_BITS if kind == COIN else _ENEMY_BITS) & ((2 << bit) - 1)


@inlined
def _leave_behind(rules: Rules, level: Level, camera: int, taken: int) -> int:
    """Forget what scrolls out of sight: coins at once, and enemies a column later."""
    if rules.clears_behind:
        return taken >> 2 & (_COIN_BITS | _ENEMY_BITS)
    taken >>= level[camera - 1, THINGS]
    index = 0
    for row in range(rules.rows if taken else 0):
        if level[camera, row] == COIN:
            taken &= ~(1 << index)
        index += is_thing(level[camera, row])
    return taken


@inlined
def _meet(
    rules: Rules, level: Level, camera: int, taken: int, phase: int, x: int, y: int, y_before: int
) -> tuple[int, int, int, bool]:
    """What is taken now, how many coins and stomps that added, and whether an enemy hit."""
    passed, coins, stomps, hurt = 0, 0, 0, False
    for column in range(camera - 1, camera - 1 + REACH):
        index, passed = passed, passed + level[column, THINGS]
        if index == passed or abs(column * TILE + 1 - 2 * x) > TILE + 2:
            continue
        for row in range(rules.rows):
            kind = level[column, row]
            if not is_thing(kind):
                continue
            bit = bit_of(rules, kind, column - camera + 1, index)
            if touches(kind, column, row, phase, x, y) and not is_taken(taken, bit):
                # Any fall stomps a hopper, so that its height at this phase does not matter.
                above = 2 * (y_before + HEIGHT) <= _box(kind, column, row, phase)[1] + 2
                if kind == COIN:
                    taken, coins = _take(rules, taken, kind, bit), coins + 1
                elif y > y_before and (kind == HOPPER or (kind == WALKER and above)):
                    taken, stomps = _take(rules, taken, kind, bit), stomps + 1
                else:
                    hurt = True
            index += 1
    return taken, coins, stomps, hurt
