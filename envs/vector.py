"""What every native vector env shares: seeds, time limits and Gymnasium's autoreset modes."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from qcade import checks, rng
from qcade.jit import inlined, specialised

NO_LIMIT = 2**62
MAX_ENVS = 10_000_000
ENDED = -1  # in place of an env's elapsed steps: it waits for a reset

Info = dict[str, Any]
Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]

_INT64 = np.dtype(np.int64)


@inlined
def all_valid(actions: np.ndarray, num_actions: int) -> bool:
    bad = False
    for i in range(len(actions)):
        bad |= bool(np.uint64(actions[i]) >= np.uint64(num_actions))
    return not bad


@inlined
def tick(elapsed: int, limit: int, terminated: bool) -> tuple[int, bool]:
    """The elapsed steps after one more, or ENDED, and whether the limit cut the episode."""
    truncated = elapsed + 1 >= limit
    return (ENDED if terminated | truncated else elapsed + 1), truncated


class NativeVectorEnv(rng.SeededOnFirstUse, VectorEnv):
    """Env i plays the same episodes as a single env seeded with seed + i.

    A world supplies `_restart`, `_advance`, `_observe`, `_draw`, `state` and `picture`.
    """

    world: Any

    def __init__(
        self,
        num_envs: int,
        observation_space: gym.Space,
        num_actions: int,
        max_episode_steps: int | None,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        self.single_observation_space = observation_space
        self.single_action_space = gym.spaces.Discrete(num_actions)
        self.observation_space = _batched(observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        if not isinstance(autoreset_mode, AutoresetMode):
            names = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(checks.choice("autoreset_mode", autoreset_mode, names))
        self.autoreset_mode = autoreset_mode
        self.metadata = {**self.metadata, "autoreset_mode": autoreset_mode}

        self._shape, self._num_actions = (self.num_envs,), num_actions
        self.max_episode_steps, self._limit = max_episode_steps or -1, NO_LIMIT
        if max_episode_steps not in (None, -1):
            self._limit = checks.integer("max_episode_steps", max_episode_steps, 1, NO_LIMIT)
        self._elapsed = np.full(self.num_envs, ENDED)
        self._same_step = autoreset_mode is AutoresetMode.SAME_STEP
        self._started = self._resets_itself = False  # not before the first reset
        self._kernel: Any = None

    def _seed(self, seed: int) -> None:
        self._streams = np.empty(self.num_envs, np.uint64)
        self._reseed(slice(None), rng.seeded(seed, self.num_envs))

    def state(self) -> np.ndarray:
        """A row for each env, as `SolvableEnv.state` gives."""
        if not self._started:
            raise gym.error.ResetNeeded("call reset() before asking for the envs' states")
        return self._states_now()

    def _states_now(self) -> np.ndarray:
        raise NotImplementedError

    def picture(self, index: int) -> np.ndarray:
        """One of the envs as it is now, for people."""
        raise NotImplementedError

    def single_env(self) -> gym.Env:
        """One more env like these, as `gym.make` builds it."""
        if self.spec is None:
            raise ValueError("make the vector env with gym.make_vec, so that it has an id")
        own = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps", "layout")
        arguments = {name: value for name, value in self.spec.kwargs.items() if name not in own}
        if not callable(arguments.get("world")):  # a map's file may have changed since
            arguments.update(self.world.arguments or {})
        registered = gym.registry.get(self.spec.id, self.spec)
        return gym.make(registered, self.max_episode_steps, **arguments)

    def _restart(self, mask: np.ndarray, options: dict[str, Any]) -> None:
        """Start a new episode in the masked envs."""
        raise NotImplementedError

    def _advance(self, actions: np.ndarray) -> Step | None:
        """Step the running envs and restart the ENDED ones; or, given a bad action, do nothing."""
        raise NotImplementedError

    def _observe(self) -> tuple[np.ndarray, Info]:
        raise NotImplementedError

    def _draw(self, index: int) -> Any:
        raise NotImplementedError

    def _reseed(self, chosen: Any, fresh: np.ndarray) -> None:
        self._streams[chosen] = fresh

    def _call(self, step_kernel: Any, arguments: tuple[Any, ...]) -> bool:
        if self._kernel is None:
            self._kernel = specialised(step_kernel, *arguments)
        return self._kernel(*arguments)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kernel": None}

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Info]:
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, one for each env")
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.num_envs:
                raise ValueError(f"got {len(seed)} seeds for {self.num_envs} envs")
            for index, own in enumerate(seed):
                if own is not None and mask[index]:
                    self._reseed(index, rng.seeded(own)[0])
        elif seed is not None:
            super().reset(seed=checks.integer("seed", seed))
            self._reseed(mask, rng.seeded(seed, self.num_envs)[mask])
        self._restart(np.ascontiguousarray(mask), options or {})
        self._started = True
        self._resets_itself = self.autoreset_mode is not AutoresetMode.DISABLED
        return self._observe()

    def step(self, actions: Any) -> Step:
        if type(actions) is not np.ndarray or actions.dtype is not _INT64:
            actions = checks.indices("actions", actions, self._num_actions)
        if actions.shape != self._shape:
            raise ValueError(f"actions must have the shape ({self.num_envs},), not {actions.shape}")
        if not self._resets_itself and self._elapsed.min() == ENDED:
            raise gym.error.ResetNeeded(f"reset env {self._elapsed.argmin()} before stepping it")
        result = self._advance(np.ascontiguousarray(actions))
        if result is None:
            raise checks.outside("actions", actions, self._num_actions)
        return self._restart_ended(result) if self._same_step else result

    def _restart_ended(self, result: Step) -> Step:
        final_obs, rewards, terminated, truncated, final_info = result
        ended = terminated | truncated
        if not ended.any():
            return result
        self._restart(ended, {})
        observations, info = self._observe()
        final_info.update({key: ended.copy() for key in final_info if key.startswith("_")})
        info.update(
            final_obs=final_obs, _final_obs=ended, final_info=final_info, _final_info=ended.copy()
        )
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        return tuple(self._draw(index) for index in range(self.num_envs))


def autoreset_mode_of(envs: VectorEnv) -> AutoresetMode | None:
    """Gymnasium 1.3 shares `metadata` among all the vector envs of one class of env."""
    return getattr(envs.unwrapped, "autoreset_mode", envs.metadata.get("autoreset_mode"))


def _batched(space: gym.Space, count: int) -> gym.Space:
    """As `batch_space`, but a Box's bounds are views: copies would take 4× the observations."""
    if not isinstance(space, gym.spaces.Box):
        return batch_space(space, count)
    batched = batch_space(space, 1)
    shape = (count, *space.shape)
    for name in ("low", "high", "bounded_below", "bounded_above"):
        setattr(batched, name, np.broadcast_to(getattr(space, name), shape))
    gym.Space.__init__(batched, shape, space.dtype, batched.np_random)
    return batched
