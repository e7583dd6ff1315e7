"""Walking a level's states: all of them, to make an MDP, or just enough to find the flag."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qcade.envs.scrolling.physics import (
    JUMP,
    LEFT,
    NOTHING,
    NUM_ACTIONS,
    RIGHT,
    RIGHT_JUMP,
    RUN,
    RUN_JUMP,
    advance,
    start_of,
)
from qcade.envs.scrolling.rules import Rules
from qcade.envs.scrolling.state import OUTCOME_SHIFT, PLAYING, WON, unpack
from qcade.envs.scrolling.tiles import COIN, Level, finish
from qcade.jit import inlined, kernel
from qcade.mdp.core import MAX_OUTCOMES, MDP

MAX_STATES = 5_000_000
_STATES_PER_CALL = 500_000  # Ctrl-C is heard between calls
_BOLDEST_LAST = (LEFT, JUMP, NOTHING, RIGHT, RIGHT_JUMP, RUN, RUN_JUMP)


class TooLarge(ValueError):
    """A level that can be played, but not solved."""

    @classmethod
    def beyond(cls, states: int) -> Self:
        return cls(
            f"this level has more than {states:,} states, the most that can be solved. It "
            "can still be played. To solve it, shorten it or put fewer coins close together"
        )


@dataclass(frozen=True)
class Enumeration:
    """State i of `mdp` is `keys[i]`, after the action `previous(i)`.

    The keys ascend, and one stands for each outcome. Each comes `copies` times: once, or under
    sticky actions once for each previous action.
    """

    keys: np.ndarray
    mdp: MDP
    copies: int = 1

    def index(self, keys: np.ndarray, previous: np.ndarray | int = NOTHING) -> np.ndarray:
        """An ended game's key sorts after the one that stands for its outcome."""
        end = np.searchsorted(self.keys, keys, side="right")
        return end - self.copies + previous % self.copies

    def previous(self, states: np.ndarray) -> np.ndarray:
        return states % self.copies


class _Found:
    """The keys in the order of finding, and a hash table of their places."""

    def __init__(self, start: int, room: int) -> None:
        self.keys, self.count = np.array([start]), 1
        self._resize(room)

    def grow(self) -> bool:
        room = len(self.keys)
        if room < MAX_STATES:
            self._resize(min(4 * room, MAX_STATES))
        return room < MAX_STATES

    @property
    def full(self) -> bool:
        return self.count + NUM_ACTIONS > len(self.keys)

    def _resize(self, room: int) -> None:
        self.keys = _longer(self.keys[: self.count], room)
        self.slots = hash_table(self.keys[: self.count], 2 * room)


def enumerate_level(
    rules: Rules, level: Level, slip: float = 0.0, sticky: float = 0.0
) -> Enumeration:
    found, done = _Found(start_of(rules, level), 1 << 20), 0
    successors, rewards = np.empty((0, NUM_ACTIONS), np.uint32), np.empty((0, NUM_ACTIONS))
    while done < found.count:
        if found.full and not found.grow():
            raise TooLarge(
                f"this level has more than {MAX_STATES:,} states, too many for one MDP. It can "
                "still be played, and qcade.AnswerKey may still give its exact values"
            )
        if len(rewards) < len(found.keys):
            successors = _longer(successors[:done], len(found.keys))
            rewards = _longer(rewards[:done], len(found.keys))
        done, found.count = _spread(
            rules, level, found.keys, found.slots, done, found.count, successors, rewards
        )

    order = np.argsort(found.keys[:done])
    keys, rank = found.keys[order], np.empty(done, np.uint32)
    rank[order] = np.arange(done, dtype=np.uint32)
    next_state = rank.take(successors.take(order, axis=0).ravel())
    del successors
    reward = rewards.take(order, axis=0).ravel()
    del rewards
    start = np.zeros(done)
    start[rank[0]] = 1
    ends = next_state >= np.searchsorted(keys, 1 << OUTCOME_SHIFT)
    first = np.arange(len(reward) + 1, dtype=np.uint32)
    mdp = MDP(first, np.ones(len(reward)), next_state, reward, ends, start, slip)
    if not sticky:
        return Enumeration(keys, mdp)
    return Enumeration(keys.repeat(NUM_ACTIONS), _with_sticky_actions(mdp, sticky), NUM_ACTIONS)


def _with_sticky_actions(mdp: MDP, sticky: float) -> MDP:
    """Each state becomes one for each previous action, which may be executed again."""
    previous, chosen = np.indices((NUM_ACTIONS, NUM_ACTIONS), np.uint32)
    chances = np.array([sticky, 1 - sticky])
    executed = np.stack([previous, chosen], axis=-1)[..., chances > 0].ravel()
    chances = chances[chances > 0]
    if mdp.num_states > (most := MAX_OUTCOMES // len(executed)):
        raise TooLarge.beyond(most)
    next_state, reward, ends = (
        array.reshape(-1, NUM_ACTIONS).take(executed, axis=1)
        for array in (mdp.next_state, mdp.reward, mdp.terminated)
    )
    next_state *= NUM_ACTIONS
    next_state += executed
    return MDP(
        np.arange(0, reward.size + 1, len(chances), dtype=np.uint32),
        np.tile(chances, reward.size // len(chances)),
        next_state.ravel(),
        reward.ravel(),
        ends.ravel(),
        np.outer(mdp.start, np.arange(NUM_ACTIONS) == NOTHING).ravel(),
        mdp.noise,
    )


def dead_end(rules: Rules, level: Level) -> int | None:
    """The farthest camera column if the flag is out of reach; None if not, or too hard to tell."""
    bare = np.where(level == COIN, 0, level).astype(np.uint8)  # coins only multiply the states
    finish(rules, bare, len(bare))
    found = _Found(start_of(rules, bare), 1 << 16)
    stack = found.keys[:1]
    while len(stack):
        if found.full and not found.grow():
            return None
        height, stack = len(stack), _longer(stack, len(found.keys))
        height, found.count = _dive(
            rules, bare, found.keys, found.slots, found.count, stack, height
        )
        if height < 0:
            return None
        stack = stack[:height]
    return unpack(found.keys[: found.count].max()).camera


def _longer(array: np.ndarray, length: int) -> np.ndarray:
    """With untouched room after it, which takes no memory until it is used."""
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def hash_table(keys: np.ndarray, size: int) -> np.ndarray:
    """At least `size` slots, each with the place of a key or -1."""
    slots = np.full(1 << (size - 1).bit_length(), -1, np.int32)
    _index_all(keys, slots)
    return slots


@inlined
def first_slot(slots: np.ndarray, key: int) -> np.uint64:
    mixed = np.uint64(key ^ key >> 29) * np.uint64(0x9E3779B97F4A7C15)
    return mixed >> np.uint64(36) & np.uint64(len(slots) - 1)


@inlined
def slot_of(keys: np.ndarray, slots: np.ndarray, key: int) -> np.uint64:
    """The slot that has the key's place, or the empty one that would."""
    last, slot = np.uint64(len(slots) - 1), first_slot(slots, key)
    while slots[slot] >= 0 and keys[np.uint64(slots[slot])] != key:
        slot = slot + np.uint64(1) & last
    return slot


@inlined
def add(keys: np.ndarray, slots: np.ndarray, count: int, key: int) -> int:
    """The key's place, which is `count` if it is new."""
    slot = slot_of(keys, slots, key)
    if slots[slot] < 0:
        slots[slot], keys[count] = count, key
    return slots[slot]


@kernel
def _index_all(keys: np.ndarray, slots: np.ndarray) -> None:
    for place in range(len(keys)):
        slots[slot_of(keys, slots, keys[place])] = place


@kernel
def _spread(
    rules: Rules, level: Level, keys: np.ndarray, slots: np.ndarray, done: int, count: int,
    successors: np.ndarray, rewards: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Breadth first. Returns how many states are done, and how many are found."""
    stop = done + _STATES_PER_CALL
    while done < min(count, stop) and count + NUM_ACTIONS <= len(keys):
        for action in range(NUM_ACTIONS):
            key, rewards[done, action], _ = advance(rules, level, keys[done], action)
            if key >> OUTCOME_SHIFT != PLAYING:
                key = key >> OUTCOME_SHIFT << OUTCOME_SHIFT
            place = successors[done, action] = add(keys, slots, count, key)
            count += place == count
        done += 1
    return done, count


@kernel
def _dive(
    rules: Rules,
    level: Level,
    keys: np.ndarray,
    slots: np.ndarray,
    count: int,
    stack: np.ndarray,
    height: int,
) -> tuple[int, int]:
    """Depth first. Returns the stack's height, or -1 at the flag, and how many states are found."""
    while height and count + NUM_ACTIONS <= len(keys):
        height -= 1
        here = stack[height]
        for action in _BOLDEST_LAST:
            key, _, _ = advance(rules, level, here, action)
            if key >> OUTCOME_SHIFT == WON:
                return -1, count
            if key >> OUTCOME_SHIFT == PLAYING and add(keys, slots, count, key) == count:
                stack[height], height, count = key, height + 1, count + 1
    return height, count
