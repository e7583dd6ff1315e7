"""One recorded episode, and how flat offline arrays are cut into episodes."""

import itertools
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.runs.compressed import CompressedRows, Rows, joined, slices


class Episode:
    """One episode of T steps.

    Args:
        observations: [T + 1, ...], from the one at the reset to the one after the last step. Where
            `terminated` has a flag for each step, as in offline arrays, the last may be missing.
            Those of a Dict or Tuple space are a structured array, with a field for each part.
        actions: [T] integers, or [T, ...] floats.
        rewards: [T] finite numbers.
        terminated: Whether it reached an end, rather than being cut short: one flag, or [T] of
            which only the last may be true.
        q_star: Q* at each of the observations, [T + 1, A]. By default there is none.
        gamma: The discount factor of `q_star`.
        level: The level that it was played on, if that is known.
    """

    def __init__(
        self, observations: Any, actions: Any, rewards: Any, terminated: Any, q_star: Any = None,
        gamma: float | None = None, level: int | None = None,
    ) -> None:  # fmt: skip
        self.observations = observations
        self.actions = _numbers("actions", actions)
        self.rewards = _numbers("rewards", rewards).astype(np.float64, copy=False)
        flags, steps = checks.flags("terminated", terminated), len(self.actions)
        if not steps or (self.actions.ndim != 1 and self.actions.dtype.kind != "f"):
            raise ValueError(
                f"actions must have the shape [steps], a step or more, not {self.actions.shape}"
            )
        if len(self.rows) != steps + 1 and not (len(self.rows) == steps and flags.ndim):
            raise ValueError(
                f"{steps} actions need {steps + 1} observations, the one after the last step "
                f"included, or {steps} with a terminated flag for each step, not {len(self.rows)}"
            )
        if self.rewards.shape != (steps,):
            raise ValueError(f"rewards must have the shape ({steps},), not {self.rewards.shape}")
        if not np.isfinite(self.rewards).all():
            raise ValueError("an episode's rewards must be finite")
        if flags.shape not in ((), (steps,)):
            raise ValueError(f"terminated must be one flag or {steps}, not the shape {flags.shape}")
        if flags.ravel()[:-1].any():
            raise ValueError(
                f"terminated is true at step {flags.argmax()}, before the last. "
                "Demonstrations.from_arrays takes several episodes"
            )
        self.terminated = bool(flags.any())
        self.q_star = None if q_star is None else _labels(q_star, len(self.rows))
        self.gamma = None if gamma is None else checks.probability("gamma", gamma)
        number = checks.integer("level", -1 if level is None else level, -1, 2**63 - 1)
        self.level = None if number < 0 else number  # a level from a layout has no number

    @property
    def observations(self) -> np.ndarray:
        """Large ones that were recorded or loaded are unpacked from `rows`, and are read-only."""
        return _unpacked(self.rows) if isinstance(self.rows, CompressedRows) else self.rows

    @observations.setter
    def observations(self, given: Any) -> None:
        is_rows = isinstance(given, CompressedRows) or _has_fields(given)
        self.rows: Rows = given if is_rows else _numbers("observations", given)

    def labels(self, gamma: float) -> np.ndarray | None:
        """Q* before each action, [T, A], if it has that for this discount factor."""
        if self.q_star is None or self.gamma != gamma:
            return None
        return self.q_star[: len(self.actions)]

    def __repr__(self) -> str:
        return (
            f"Episode({len(self.actions)} steps, return {self.rewards.sum():g}, "
            f"terminated={self.terminated}, level={self.level})"
        )


@lru_cache(maxsize=1)  # so that `episode.observations[t]` in a loop unpacks them once
def _unpacked(rows: CompressedRows) -> np.ndarray:
    array = np.asarray(rows)
    array.flags.writeable = False
    return array


def split_episodes(
    observations: Any, actions: Any, rewards: Any, terminals: Any, timeouts: Any, following: Any
) -> list[Episode]:
    """See `Demonstrations.from_arrays`."""
    observations, actions = _numbers("observations", observations), _numbers("actions", actions)
    rewards, count = _numbers("rewards", rewards), len(observations)
    terminals = checks.flags("terminals", terminals)
    timeouts = np.zeros(count, bool) if timeouts is None else checks.flags("timeouts", timeouts)
    shapes = {
        "actions": actions.shape[:1], "rewards": rewards.shape, "terminals": terminals.shape,
        "timeouts": timeouts.shape,
    }  # fmt: skip
    for name, shape in shapes.items():
        if shape != (count,):
            raise ValueError(f"{count} observations need {name} of shape ({count},), not {shape}")
    ends = terminals | timeouts
    if following is not None:
        following = _numbers("next_observations", following)
        if following.shape != observations.shape:
            raise ValueError(
                f"next_observations must have the shape {observations.shape}, not {following.shape}"
            )
        ends[:-1] |= _differ(following[:-1], observations[1:])
    ends[-1:] = True
    episodes = []
    for start, stop in itertools.pairwise([0, *np.flatnonzero(ends) + 1]):
        part = slice(start, stop)
        seen: Rows = observations[part]
        if following is not None:
            seen = joined([seen, following[stop - 1 : stop]])
        episodes.append(Episode(seen, actions[part], rewards[part], terminals[part]))
    return episodes


def _differ(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    differ = np.empty(len(these), bool)
    for part in slices(these):
        unequal = these[part] != those[part]
        differ[part] = unequal.reshape(len(unequal), -1).any(axis=1)
    return differ


def parts_of(space: gym.Space) -> dict[str, Any] | None:
    """The key of each part of a Dict or a Tuple, by the name of its field."""
    if isinstance(space, gym.spaces.Dict):
        return {str(key): key for key in sorted(space, key=str)}  # files may reorder them
    if isinstance(space, gym.spaces.Tuple):
        return {f"f{index}": index for index in range(len(space))}
    return None


def structured(space: Any, observations: Any) -> np.ndarray:
    """One array of them, from the dict or tuple of arrays in which batches hold their parts."""
    if (parts := parts_of(space)) is None:
        return np.asarray(observations)
    fields = {name: structured(space[key], observations[key]) for name, key in parts.items()}
    kinds = [(name, rows.dtype, rows.shape[1:]) for name, rows in fields.items()]
    array = np.empty(len(next(iter(fields.values()))), kinds)
    for name, rows in fields.items():
        array[name] = rows
    return array


def in_parts(space: Any, observations: np.ndarray) -> Any:
    """The inverse of `structured`."""
    if (parts := parts_of(space)) is None:
        return observations
    values = {key: in_parts(space[key], observations[name]) for name, key in parts.items()}
    return values if isinstance(space, gym.spaces.Dict) else tuple(values.values())


def _has_fields(values: Any) -> bool:
    return (
        isinstance(values, np.ndarray) and bool(values.dtype.names) and not values.dtype.hasobject
    )


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"an episode's {name} differ in shape") from None
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise ValueError(f"{name} must be an array of numbers, with a row for each step")
    return array


def _labels(q_star: Any, count: int) -> np.ndarray:
    q_star = _numbers("q_star", q_star)
    if q_star.ndim != 2 or len(q_star) != count:
        raise ValueError(f"q_star must have the shape ({count}, actions), not {q_star.shape}")
    if not (q_star < np.inf).all():
        raise ValueError("q_star must be finite or -inf")
    return q_star
