"""Gymnasium's vector envs as SB3's."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import vector as wrappers
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from qcade.envs.vector import NativeVectorEnv, autoreset_mode_of
from qcade.evaluation.batches import single_env


class VecEnvAdapter(VecEnv):
    """A vector env from `gym.make_vec`, for any SB3 algorithm, with `Monitor`'s episode records.

    SB3 resets within the step that ends an episode, so this does, whatever the env's own mode.

    Args:
        envs: A native, sync or async vector env, wrapped or not, whose observation is one array.
            It is kept as `vector_env`.
        idle_steps: Also take a vector env that cannot reset single envs, for a learner that leaves
            out the steps in which it does, as PQN does. `idled` says which envs' last step was one.
    """

    def __init__(self, envs: VectorEnv, idle_steps: bool = False) -> None:
        self.vector_env = envs
        self._base: Any = envs.unwrapped
        self._has_envs = isinstance(self._base, SyncVectorEnv | AsyncVectorEnv)
        self._same_step = autoreset_mode_of(envs) is AutoresetMode.SAME_STEP
        resets = self._same_step or self._has_envs or isinstance(self._base, NativeVectorEnv)
        self._idles = not resets
        if not (resets or (idle_steps and autoreset_mode_of(envs) is AutoresetMode.NEXT_STEP)):
            raise ValueError(
                f"{type(self._base).__name__} cannot reset single envs. Make it with "
                'vectorization_mode="sync"'
            )
        if wrappers.NormalizeObservation in map(type, _layers(envs)):
            raise ValueError("NormalizeObservation cannot reset single envs. Use VecNormalize")
        if isinstance(envs.single_observation_space, gym.spaces.Dict | gym.spaces.Tuple):
            raise ValueError("for Dict or Tuple observations, use SB3's make_vec_env")
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self.idled = np.zeros(self.num_envs, bool)

    def reset(self) -> np.ndarray:
        seeds: Any = None if self._seeds[0] is None else self._seeds
        if seeds and not (self._has_envs or isinstance(self._base, NativeVectorEnv)):
            seeds = seeds[0]  # Gymnasium's own native envs take only one
        alike = all(options is self._options[0] for options in self._options)
        shared = self._options[0] if alike else None
        observations, info = self.vector_env.reset(seed=seeds, options=shared or None)
        self.reset_infos = _one_by_one(info, range(self.num_envs))
        for i, options in enumerate(self._options):
            if options and not alike:
                observations = self._reset_some(np.arange(self.num_envs) == i, seeds, options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return np.array(observations)

    def _reset_some(self, mask: np.ndarray, seeds: Any, options: dict[str, Any]) -> np.ndarray:
        kind = dict if self.vector_env is self._base else _KeptOptions
        options = kind(options, reset_mask=mask)
        observations, info = self.vector_env.reset(seed=seeds, options=options)
        self._note_resets(info, mask.nonzero()[0].tolist())
        return observations

    def _note_resets(self, info: dict[str, Any], envs: list[int]) -> None:
        for i, own in zip(envs, _one_by_one(info, envs), strict=True):
            self.reset_infos[i] = own

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        ended = terminated | truncated
        infos, finished = _one_by_one(info, range(self.num_envs)), ended.nonzero()[0].tolist()
        self._returns += rewards
        self.idled = self._lengths < 0
        self._lengths += 1
        for i in finished:
            if self._same_step:
                [infos[i]] = _one_by_one(info["final_info"], [i])
            last = info["final_obs"] if self._same_step else observations
            infos[i]["terminal_observation"] = np.array(last[i])
            infos[i]["episode"] = {"r": float(self._returns[i]), "l": int(self._lengths[i])}
            self._returns[i], self._lengths[i] = 0, -int(self._idles)
        for own, cut in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            own["TimeLimit.truncated"] = cut
        if finished and self._same_step:
            self._note_resets(info, finished)
        elif finished and not self._idles:
            observations = self._reset_some(ended, None, {})
        if not isinstance(self.vector_env, NativeVectorEnv):  # others may fill one array again
            observations = np.array(observations)
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[Any]:
        return self.vector_env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if not self._has_envs:
            return [getattr(self._base, attr_name) for _ in self._get_indices(indices)]
        if not all(self._base.call("has_wrapper_attr", attr_name)):  # or an async worker would die
            raise AttributeError(f"the envs have no attribute {attr_name!r}")
        values = self._base.call("get_wrapper_attr", attr_name)
        return [values[i] for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if isinstance(self._base, SyncVectorEnv):
            self.env_method("set_wrapper_attr", attr_name, value, indices=indices)
        elif self._has_envs:
            values = [value] * self.num_envs if indices is None else self.get_attr(attr_name)
            for i in self._get_indices(indices):
                values[i] = value
            self._base.set_attr(attr_name, values)
        elif indices is None:
            setattr(self._base, attr_name, value)
        else:
            raise ValueError("the envs of a native vector env share attributes; give no indices")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if isinstance(self._base, SyncVectorEnv):
            envs = [self._base.envs[i] for i in self._get_indices(indices)]
            return [env.get_wrapper_attr(method_name)(*args, **kwargs) for env in envs]
        if self._has_envs and indices is None:
            return list(self._base.call(method_name, *args, **kwargs))
        raise NotImplementedError('calling single envs needs vectorization_mode="sync"')

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        wrapped = wrapper_class.__name__ == "Monitor" or is_wrapped(self._one_env, wrapper_class)
        return [wrapped for _ in self._get_indices(indices)]

    @cached_property
    def _one_env(self) -> gym.Env:
        return single_env(self._base)


class _KeptOptions(dict):
    """Gymnasium's vector envs pop `reset_mask` before their wrappers have looked for it."""

    def pop(self, key: Any, *default: Any) -> Any:
        return self.get(key, *default)


def _one_by_one(info: dict[str, Any], envs: Sequence[int]) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in envs]
    for key, values in info.items():
        if f"_{key}" not in info or key in ("final_obs", "final_info"):
            continue
        present = info[f"_{key}"].tolist()
        if isinstance(values, dict):
            values = _one_by_one(values, range(len(present)))
        elif values.ndim == 1:
            values = values.tolist()
        for own, env in zip(infos, envs, strict=True):
            if present[env]:
                own[key] = values[env]
    return infos


def _layers(envs: Any) -> list[Any]:
    """The wrappers from the outside in, and then what they wrap."""
    return [envs, *_layers(envs.env)] if isinstance(envs, VectorWrapper) else [envs]
