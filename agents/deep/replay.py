"""A replay buffer that stores each frame once, for any observation that is one array."""

import math
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from qcade.agents.deep.devices import send, staged
from qcade.agents.deep.memory import check_replay
from qcade.agents.deep.networks import has_scalar
from qcade.jit import inlined, kernel

_SPARE = 1.08  # frames for each transition: an episode's first observation takes one more
_TRIAL_STEPS = 32  # enough to see whether an observation's frames are a stack


def refuse_scalar(space: spaces.Space, user: str) -> None:
    """SB3's off-policy code indexes an axis that a Box of shape () lacks."""
    if has_scalar(space):
        raise ValueError(
            f"{user} cannot store a Box of shape (). Give it the shape (1,), or wrap the env in "
            "FlattenObservation"
        )


class _Memory(tuple):
    """The arrays of a replay that version 0.1.0 saved."""

    def __new__(cls, *arrays: np.ndarray) -> Self:
        return super().__new__(cls, arrays)


class FrameReplay(ReplayBuffer):
    """An image's channels count as frames, and whatever is not an image as one frame.

    Frames are shared by comparing their bytes, so nothing is assumed of how an env stacks them.
    Returns run over `n_steps`, or to an episode's end, and only termination stops the bootstrap.
    The arrays are SB3's, [time, env], but `observations` and `next_observations` are read-only.
    """

    def __init__(
        self, buffer_size: int, observation_space: spaces.Space, action_space: spaces.Space,
        device: torch.device | str = "auto", n_envs: int = 1, n_steps: int = 1, gamma: float = 0.99,
    ) -> None:  # fmt: skip
        length = max(buffer_size // n_envs, 1)
        BaseBuffer.__init__(self, length, observation_space, action_space, device, n_envs)
        self.n_steps, self.gamma = n_steps, gamma
        self.optimize_memory_usage, self.handle_timeout_termination = False, True
        self._dtype = np.dtype(observation_space.dtype)
        shape: Any = self.obs_shape
        self._depth = shape[0] if len(shape) == 3 else 1
        colour = self._depth % 3 == 0  # then every channel is likely new at each step
        check_replay(buffer_size, observation_space, _SPARE / (1 if colour else self._depth))
        # Transitions are a ring of [time, env]. Frames, numbered for ever, are another.
        capacity = int(length * n_envs * _SPARE) + 4 * self._depth * n_envs
        frame_bytes = math.prod(shape) // self._depth * self._dtype.itemsize
        self._frames, self._written = np.zeros((capacity, frame_bytes), np.uint8), 0
        self._before, self._after = np.zeros((2, length, n_envs, self._depth), np.int64)
        self._oldest = np.zeros(length, np.int64)  # the lowest frame number that each time uses
        self.actions = np.zeros((length, n_envs, 1), np.int64)
        self.rewards, self.dones, self.timeouts = np.zeros((3, length, n_envs), np.float32)
        self._follows = np.zeros((length, n_envs), bool)  # on from the env's transition before it
        self._ended = np.ones(n_envs, bool)  # whether the env's last transition ended an episode

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in vars(self).values() if isinstance(x, np.ndarray))

    @property
    def observations(self) -> np.ndarray:  # type: ignore[override]
        return self._assembled(self._before)

    @property
    def next_observations(self) -> np.ndarray:  # type: ignore[override]
        return self._assembled(self._after)

    def _assembled(self, numbers: np.ndarray) -> np.ndarray:
        whole = np.zeros((*numbers.shape, self._frames.shape[1]), np.uint8)
        self._frames.take(numbers[: self.size()] % len(self._frames), 0, whole[: self.size()])
        whole.flags.writeable = False
        return whole.view(self._dtype).reshape(self.buffer_size, self.n_envs, *self.obs_shape)

    def __getstate__(self) -> dict[str, Any]:
        stored = self._frames[: self._written]
        return {**vars(self), "_frames": stored, "capacity": len(self._frames)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if old := state.pop("_memory", None):
            names = "_frames _before _after actions rewards dones _follows _ended"
            state.update(zip(names.split(), old, strict=True), capacity=len(old[0]))
            state.update(actions=old[3][..., None], dones=old[5].astype(np.float32))
            state["timeouts"] = np.zeros_like(state["dones"])
        capacity = state.pop("capacity")
        vars(self).update(state)
        self._move_frames(capacity)

    def reset(self) -> None:
        super().reset()
        self._ended[:] = True

    def add(
        self, obs: np.ndarray, next_obs: np.ndarray, action: np.ndarray, reward: np.ndarray,
        done: np.ndarray, infos: list[dict[str, Any]],
    ) -> None:  # fmt: skip
        self._make_room()
        now = self.pos
        self.actions[now], self.rewards[now] = action.reshape(-1, 1), reward
        self.dones[now], self.timeouts[now] = done, False
        for env in done.nonzero()[0]:
            self.timeouts[now, env] = infos[env].get("TimeLimit.truncated", False)
        self._written, self._oldest[now] = _store(
            self._frames, self._before, self._after, self._follows, self._ended, now, self._written,
            self._bytes(obs), self._bytes(next_obs),
        )  # fmt: skip
        self._ended[:] = done
        self.full |= now + 1 == self.buffer_size
        self.pos = (now + 1) % self.buffer_size

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> ReplayBufferSamples:
        picks = np.random.randint(self.size(), size=batch_size)  # noqa: NPY002
        if self.n_envs > 1:  # a time and then an env, as SB3 draws them
            picks = picks * self.n_envs + np.random.randint(self.n_envs, size=batch_size)  # noqa: NPY002
        return self._get_samples(picks, env)

    def _get_samples(
        self, batch_inds: np.ndarray, env: VecNormalize | None = None
    ) -> ReplayBufferSamples:
        count = len(batch_inds)
        places, actions = np.empty((2, count, self._depth), int), np.empty((count, 1), int)
        rewards, figures = np.zeros((count, self.n_steps)), np.empty((3, count, 1), np.float32)
        _look_ahead(
            len(self._frames), self._before, self._after, self.actions, self.rewards, self.dones,
            self.timeouts, self._follows, batch_inds, self.pos, float(self.gamma), places, actions,
            rewards, figures,
        )  # fmt: skip
        both: Any = staged((2, count, *self.obs_shape), self._dtype, self.device)
        frames = both.numpy().view(np.uint8).reshape(places.size, -1)
        self._frames.take(places.ravel(), axis=0, out=frames, mode="clip")  # "raise" would copy
        if env is not None:  # it clips each reward, not their sum
            both = np.asarray(env.normalize_obs(both.numpy()))
            figures[0, :, 0] = env.normalize_reward(rewards) @ self.gamma ** np.arange(self.n_steps)
        before, after = send(both, self.device).unbind()
        returns, dones, discounts = send(figures, self.device).unbind()
        return ReplayBufferSamples(
            before, send(actions, self.device), after, dones, returns, discounts
        )

    def _bytes(self, observations: np.ndarray) -> np.ndarray:
        array = np.ascontiguousarray(observations, self._dtype)
        return array.view(np.uint8).reshape(self.n_envs, self._depth, -1)

    def _make_room(self) -> None:
        """Short episodes take more frames, and so do images whose channels are not a stack."""
        held = self._written - self._oldest[self.pos if self.full else 0]
        needed, steps = held + 2 * self._depth * self.n_envs, self.size() * self.n_envs
        unstacked = self.pos == _TRIAL_STEPS and not self.full and held > 2 * steps
        if unstacked or needed > len(self._frames):
            size, each = self.buffer_size * self.n_envs, held / max(steps, 1) * _SPARE
            check_replay(size, self.observation_space, each / self._depth)
            self._move_frames(int(size * each + needed - held))

    def _move_frames(self, capacity: int) -> None:
        old, self._frames = self._frames, np.zeros((capacity, self._frames.shape[1]), np.uint8)
        kept = min(len(old), capacity)
        for first in range(max(self._written - kept, 0), self._written, 1024):
            numbers = np.arange(first, min(first + 1024, self._written))
            self._frames[numbers % capacity] = old[numbers % len(old)]


@inlined
def _same(one: np.ndarray, other: np.ndarray) -> bool:
    differs = np.uint8(0)
    for i in range(len(one)):
        differs = np.uint8(differs | one[i] ^ other[i])
    return bool(differs == 0)


@kernel
def _store(
    frames: np.ndarray, before: np.ndarray, after: np.ndarray, follows: np.ndarray,
    ended: np.ndarray, now: int, written: int, observations: np.ndarray,
    next_observations: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Returns the frames written so far, and the lowest number that this time uses."""
    depth, capacity, lowest = before.shape[2], len(frames), written
    # Only recent frames are shared, or one that never changes would hold the whole ring.
    recent = written - 4 * depth * depth * len(ended)
    for env in range(len(ended)):
        follows[now, env] = not ended[env]
        for side in range(2):
            stack = observations[env] if side == 0 else next_observations[env]
            numbers = before[now, env] if side == 0 else after[now, env]
            for age in range(depth):
                if side == 0:  # most likely the last observation's same frame
                    guess = -1 if ended[env] else after[now - 1, env, age]
                else:  # or the first observation's next one
                    guess = before[now, env, age + 1] if age + 1 < depth else -1
                if guess < 0 or not _same(frames[guess % capacity], stack[age]):
                    follows[now, env] &= side == 1
                    repeats = side == 0 and age > 0 and _same(stack[age - 1], stack[age])
                    guess = numbers[age - 1] if repeats else -1
                if guess < max(recent, 0):
                    guess, written = written, written + 1
                    target = frames[guess % capacity]
                    for i in range(len(target)):
                        target[i] = stack[age, i]
                numbers[age], lowest = guess, min(lowest, guess)
    return written, lowest


@kernel
def _look_ahead(
    capacity: int, before: np.ndarray, after: np.ndarray, action: np.ndarray, reward: np.ndarray,
    done: np.ndarray, timeout: np.ndarray, follows: np.ndarray, picks: np.ndarray, end: int,
    gamma: float, places: np.ndarray, actions: np.ndarray, rewards: np.ndarray, figures: np.ndarray,
) -> None:  # fmt: skip
    """Fills the last four. `figures` are each pick's return, termination and discount."""
    length, envs = follows.shape
    for i in range(len(picks)):
        first, env = divmod(picks[i], envs)
        last, total, discount = first, 0.0, 1.0
        for step in range(rewards.shape[1]):
            last = (first + step) % length
            rewards[i, step] = reward[last, env]
            total, discount = total + discount * reward[last, env], discount * gamma
            later = (last + 1) % length
            if later == end or done[last, env] or not follows[later, env]:
                break
        for age in range(before.shape[2]):
            places[0, i, age] = before[first, env, age] % capacity
            places[1, i, age] = after[last, env, age] % capacity
        actions[i, 0], terminated = action[first, env, 0], done[last, env] > timeout[last, env]
        figures[0, i, 0], figures[1, i, 0], figures[2, i, 0] = total, terminated, discount
