"""What agents see: a square frame, a pure function of the level, the state and the look."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qcade.envs.scrolling import scenery, tiles
from qcade.envs.scrolling.glyphs import EDGE, HERO, STEM
from qcade.envs.scrolling.physics import TOP_FALL, bit_of, place
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import UNITS, State, is_taken, unpack
from qcade.envs.scrolling.tiles import FINISHED, PLATFORM, TILE, Level, is_solid, is_thing
from qcade.jit import Constants, inlined, kernel, outlined
from qcade.lanes import WIDTH, copy_bytes, full_bytes, store_bytes, where_set


@dataclass(frozen=True)
class Camera(Constants):
    side: int  # of a frame, in pixels
    size: int  # of a tile
    follows: bool = False  # whether the hero always stands at one place in the frame,
    behind: int = 0  # which is so many pixels from the left
    above: int = 0  # and from the top
    walled: bool = False  # whether what the hero can no longer reach is drawn as a wall
    gauges: bool = False  # whether two bars tell the speeds, which whole pixels of motion blur


@kernel
def draw_frame(
    rules: Rules, camera: Camera, layers: np.ndarray | None, look: Any, level: Level, key: int,
    frame: np.ndarray,
) -> int:  # fmt: skip
    """Returns a number of pixels, from the first, that are all plain sky."""
    state, size = unpack(key), camera.size
    x, y = (state.camera * UNITS + state.offset) * size // UNITS, state.y * size // UNITS
    left, top = (
        (x - camera.behind, y - camera.above) if camera.follows else (state.camera * size, 0)
    )
    if layers is None:
        sky = look.sky[0]
        for pixel in range(camera.side * camera.side):
            frame.flat[pixel] = sky
    else:
        _draw_backdrop(camera, layers, look, left, top + (scenery.HIGH - rules.rows) * size, frame)
    highest = min(
        _draw_terrain(rules, camera, look, level, state, left, top, frame),
        _draw_things(rules, camera, look, level, state, left, top, frame),
        y - top,
    )
    _stamp(camera, look, HERO, x - left, y - top, frame)
    if camera.gauges:
        for x in range(2 * size):
            frame[0, x] = frame[1, x] = 255 * (x <= state.rise + TOP_FALL)
            frame[2, x] = frame[3, x] = 255 * (x < state.speed * size)
    return max(highest, 0) * camera.side if layers is None and not camera.gauges else 0


@inlined
def _draw_backdrop(
    camera: Camera, layers: np.ndarray, look: Any, left: int, top: int, frame: np.ndarray
) -> None:
    """A sky that fades downwards, and three layers, each scrolling twice as fast as the last."""
    side, size, shades = camera.side, camera.size, look.layer_shades
    last, width = scenery.HIGH * size - 1, layers.shape[2]

    def corner(depth: int) -> tuple[int, int]:
        across = ((left >> 3 - depth) + look.shifts[depth] * size) % (scenery.WIDE * size)
        return _address(layers[look.layers[depth]]) + across, top + look.lifts[depth] * size

    def line(corner: tuple[int, int], y: int) -> int:
        return corner[0] + min(max(corner[1] + y, 0), last) * width

    corners = corner(0), corner(1), corner(2)
    inks = full_bytes(shades[0]), full_bytes(shades[1]), full_bytes(shades[2])
    high, low = np.int64(look.sky[0]), np.int64(look.sky[1])
    for y in range(side):
        down = min(max(top + y, 0), last)
        sky = full_bytes(np.uint64(high * (last - down) + low * down) // np.uint64(last))
        far, middle, near = line(corners[0], y), line(corners[1], y), line(corners[2], y)
        for chunk in range((side + WIDTH - 1) // WIDTH):
            x = min(chunk * WIDTH, side - WIDTH)
            pixels = where_set(middle + x, inks[1], where_set(far + x, inks[0], sky))
            store_bytes(_address(frame) + y * side + x, where_set(near + x, inks[2], pixels))


@inlined
def _draw_terrain(
    rules: Rules, camera: Camera, look: Any, level: Level, state: State, left: int, top: int,
    frame: np.ndarray,
) -> int:  # fmt: skip
    """Above the level is sky, and its lowest row goes on. Returns the highest line drawn."""
    size, highest = camera.size, camera.side
    first_row, end_row = top // size, (top + camera.side - 1) // size + 1
    for column in range(left // size, _last_column(camera, level, left) + 1):
        x = column * size - left
        if camera.walled and column < state.camera:
            for row in range(first_row, end_row):
                _fill(camera, look, EDGE, x, row * size - top, frame)
            highest = 0
            continue
        for row in range(max(first_row, 0), end_row):
            tile, y = (
                level[np.uint64(column), np.uint64(min(row, rules.rows - 1))],
                row * size - top,
            )
            if is_solid(tile):
                _fill(camera, look, tile, x, y, frame)
                highest = min(highest, y)
            elif rules.platforms and tile == PLATFORM and row < rules.rows:
                _stamp(camera, look, PLATFORM, x, y, frame)
                highest = min(highest, y)
    return highest


@inlined
def _draw_things(
    rules: Rules, camera: Camera, look: Any, level: Level, state: State, left: int, top: int,
    frame: np.ndarray,
) -> int:  # fmt: skip
    """Returns the highest line drawn."""
    size, highest, index = camera.size, camera.side, 0
    for column in range(state.camera - 1, _last_column(camera, level, left) + 2):
        across = column - state.camera + 1
        at_flag = level[column, FINISHED] > level[column - 1, FINISHED] and column > 0
        for row in range(rules.rows if level[column, tiles.THINGS] or at_flag else 0):
            kind = level[column, row]
            if at_flag and not is_solid(kind):  # a finishing line, since any height counts
                _stamp(camera, look, tiles.FLAG, column * size - left, row * size - top, frame)
                highest = 0
            if not is_thing(kind):
                continue
            is_gone, index = is_taken(state.taken, bit_of(rules, kind, across, index)), index + 1
            if is_gone or (camera.walled and kind == tiles.COIN and not across):
                continue
            x, y = place(kind, column, row, state.phase)
            has_stem = kind == tiles.PLANT and y < row * TILE
            x, y = x * size // TILE - left, y * size // TILE - top
            _stamp(camera, look, kind, x, y, frame)
            highest = min(highest, y)
            if has_stem:
                _stamp(camera, look, STEM, x, y + size, frame)
    return highest


@inlined
def _last_column(camera: Camera, level: Level, left: int) -> int:
    return min((left + camera.side - 1) // camera.size, len(level) - 2)


@inlined
def _fill(camera: Camera, look: Any, kind: int, left: int, top: int, frame: np.ndarray) -> None:
    """As `_stamp`, for a tile that nothing shows through."""
    side, size = camera.side, camera.size
    source, target = _address(look.pixels) + kind * size * size, _address(frame) + top * side + left
    if 0 <= left <= side - size and 0 <= top <= side - size:  # whole, so the loop unrolls
        for y in range(size):
            copy_bytes(target + y * side, source + y * size, size)
    else:
        _fill_at_edge(camera, source, target, left, top)


@outlined
def _fill_at_edge(camera: Camera, source: int, target: int, left: int, top: int) -> None:
    side, size = camera.side, camera.size
    if 0 <= left <= side - size:
        for y in range(max(-top, 0), min(size, side - top)):
            copy_bytes(target + y * side, source + y * size, size)
    else:
        for x in range(max(-left, 0), min(size, side - left)):
            for y in range(max(-top, 0), min(size, side - top)):
                copy_bytes(target + y * side + x, source + y * size + x, 1)


@outlined
def _stamp(camera: Camera, look: Any, kind: int, left: int, top: int, frame: np.ndarray) -> None:
    side, size = camera.side, camera.size
    for y in range(max(-top, 0), min(size, side - top)):
        for x in range(max(-left, 0), min(size, side - left)):
            shade = look.pixels[np.uint64((kind * size + y) * size + x)]
            if shade:
                frame.flat[np.uint64((top + y) * side + left + x)] = shade


@inlined
def _address(array: np.ndarray) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]
