"""A replay buffer that stores each frame once, for any observation that is one array."""

from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize

from qcade.agents.deep.devices import send, staged
from qcade.envs.jit import inlined, kernel

_SPARE = 1.08  # frames for each transition: an episode's first observation takes one more


class _Memory(NamedTuple):
    """Transitions are a ring of [time, env]. Frames, numbered for ever, are another."""

    frames: np.ndarray  # [capacity, bytes]
    before: np.ndarray  # [time, env, frames of an observation]: their numbers
    after: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    follows: np.ndarray  # whether it goes on from the env's transition before it
    ended: np.ndarray  # [env]: whether the last transition ended an episode


class FrameReplay(ReplayBuffer):
    """An image's channels count as frames, and whatever is not an image as one frame.

    Frames are shared by comparing their bytes, so nothing is assumed of how an env stacks them.
    Returns run over `n_steps`, or to an episode's end, and only termination stops the bootstrap.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        gamma: float = 0.99,
    ) -> None:
        length = max(buffer_size // n_envs, 1)
        BaseBuffer.__init__(self, length, observation_space, action_space, device, n_envs)
        self.n_steps, self.gamma = n_steps, gamma
        self.optimize_memory_usage, self.handle_timeout_termination = False, True
        self._dtype = np.dtype(observation_space.dtype)
        shape: Any = self.obs_shape
        self._depth = shape[0] if len(shape) == 3 else 1
        frame_bytes = int(np.prod(shape)) // self._depth * self._dtype.itemsize
        grid = (length, n_envs)
        self._memory = _Memory(
            np.empty(
                (int(length * n_envs * _SPARE) + 4 * self._depth * n_envs, frame_bytes), np.uint8
            ),
            np.zeros((*grid, self._depth), np.int64),
            np.zeros((*grid, self._depth), np.int64),
            np.zeros(grid, np.int64),
            np.zeros(grid, np.float32),
            np.zeros(grid, bool),
            np.zeros(grid, bool),
            np.ones(n_envs, bool),
        )
        self._written = 0
        self._oldest = np.zeros(length, np.int64)  # the lowest frame number that each time uses

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._memory) + self._oldest.nbytes

    def reset(self) -> None:
        super().reset()
        self._memory.ended[:] = True

    def add(
        self, obs: np.ndarray, next_obs: np.ndarray, action: np.ndarray, reward: np.ndarray,
        done: np.ndarray, infos: list[dict[str, Any]],
    ) -> None:  # fmt: skip
        needed = (
            self._written
            + 2 * self._depth * self.n_envs
            - self._oldest[self.pos if self.full else 0]
        )
        if needed > len(self._memory.frames):
            self._grow(needed)
        memory, now = self._memory, self.pos
        memory.action[now], memory.reward[now] = action.reshape(-1), reward
        memory.terminated[now] = done
        for env in done.nonzero()[0]:
            memory.terminated[now, env] = not infos[env].get("TimeLimit.truncated", False)
        self._written, self._oldest[now] = _store(
            *memory[:3], memory.follows, memory.ended, now, self._written, self._bytes(obs),
            self._bytes(next_obs),
        )  # fmt: skip
        memory.ended[:] = done
        self.full |= now + 1 == self.buffer_size
        self.pos = (now + 1) % self.buffer_size

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> ReplayBufferSamples:
        return self._get_samples(np.random.randint(self.size() * self.n_envs, size=batch_size), env)  # noqa: NPY002

    def _get_samples(
        self, batch_inds: np.ndarray, env: VecNormalize | None = None
    ) -> ReplayBufferSamples:
        count, memory = len(batch_inds), self._memory
        places, actions = (
            np.empty((2, count, self._depth), np.int64),
            np.empty((count, 1), np.int64),
        )
        figures = np.empty((3, count, 1), np.float32)
        _look_ahead(
            *memory[:7],
            batch_inds,
            self.pos,
            self.n_steps,
            float(self.gamma),
            places,
            actions,
            figures,
        )
        both: Any = staged((2, count, *self.obs_shape), self._dtype, self.device)
        frames = both.numpy().view(np.uint8).reshape(places.size, -1)
        memory.frames.take(places.ravel(), axis=0, out=frames, mode="clip")  # "raise" would copy
        if env is not None:
            both = np.asarray(env.normalize_obs(both.numpy()))
            figures[0] = env.normalize_reward(figures[0])
        before, after = send(both, self.device)
        rewards, dones, discounts = send(figures, self.device)
        return ReplayBufferSamples(
            before, send(actions, self.device), after, dones, rewards, discounts
        )

    def _bytes(self, observations: np.ndarray) -> np.ndarray:
        array = np.ascontiguousarray(observations, self._dtype)
        return array.view(np.uint8).reshape(self.n_envs, self._depth, -1)

    def _grow(self, needed: int) -> None:
        """For short episodes, or images whose channels are not a stack."""
        old = self._memory.frames
        filled = max(self.size(), 1) / self.buffer_size
        frames = np.empty((int(needed / filled * _SPARE), old.shape[1]), np.uint8)
        for first in range(max(self._written - len(old), 0), self._written, 1024):
            numbers = np.arange(first, min(first + 1024, self._written))
            frames[numbers % len(frames)] = old[numbers % len(old)]
        self._memory = self._memory._replace(frames=frames)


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
    frames: np.ndarray, before: np.ndarray, after: np.ndarray, action: np.ndarray,
    reward: np.ndarray, terminated: np.ndarray, follows: np.ndarray, picks: np.ndarray, end: int,
    n_steps: int, gamma: float, places: np.ndarray, actions: np.ndarray, figures: np.ndarray,
) -> None:  # fmt: skip
    length, envs = reward.shape
    for i in range(len(picks)):
        first, env = divmod(picks[i], envs)
        last, total, discount = first, float(reward[first, env]), gamma
        for _ in range(n_steps - 1):
            later = (last + 1) % length
            if later == end or not follows[later, env]:
                break
            last, total, discount = later, total + discount * reward[later, env], discount * gamma
        for age in range(before.shape[2]):
            places[0, i, age] = before[first, env, age] % len(frames)
            places[1, i, age] = after[last, env, age] % len(frames)
        actions[i, 0] = action[first, env]
        figures[0, i, 0], figures[1, i, 0], figures[2, i, 0] = (
            total,
            terminated[last, env],
            discount,
        )
