"""Gymnasium's vector envs as SB3's, and the way back from a model to the env it plays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor, VecTransposeImage
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from qcade.agents.inspection import EnvFacts, inspect_env
from qcade.envs.vector import NativeVectorEnv


class VecEnvAdapter(VecEnv):
    """A vector env from `gym.make_vec`, for any SB3 algorithm, with `Monitor`'s episode records.

    SB3 resets within the step that ends an episode, so this does, whatever the env's own mode.
    """

    def __init__(self, envs: VectorEnv) -> None:
        self.vector_env = envs
        self._same_step = envs.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP
        maskable = (NativeVectorEnv, gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv)
        if not self._same_step and not isinstance(envs, maskable):
            raise ValueError(
                f"{type(envs).__name__} cannot reset single envs. Make it with "
                'vectorization_mode="sync"'
            )
        if isinstance(envs.single_observation_space, gym.spaces.Dict | gym.spaces.Tuple):
            raise ValueError("for Dict or Tuple observations, use SB3's make_vec_env")
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)

    def reset(self) -> np.ndarray:
        seeds: Any = None if self._seeds[0] is None else self._seeds
        observations, _ = self.vector_env.reset(seed=seeds, options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.vector_env.step(self._actions)
        ended = terminated | truncated
        infos = _one_by_one(info, range(self.num_envs))
        self._returns += rewards
        self._lengths += 1
        for i in ended.nonzero()[0].tolist():
            if self._same_step:
                [infos[i]] = _one_by_one(info["final_info"], [i])
            last = info["final_obs"] if self._same_step else observations
            infos[i]["terminal_observation"] = np.array(last[i])
            infos[i]["TimeLimit.truncated"] = bool(truncated[i] and not terminated[i])
            infos[i]["episode"] = {"r": float(self._returns[i]), "l": int(self._lengths[i])}
            self._returns[i], self._lengths[i] = 0, 0
        if not self._same_step and ended.any():
            observations, _ = self.vector_env.reset(options={"reset_mask": ended})
        return observations, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.vector_env.close()

    def get_images(self) -> Sequence[Any]:
        return self.vector_env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self.vector_env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise ValueError("the envs of a vector env share their attributes; give no indices")
        setattr(self.vector_env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise NotImplementedError("a vector env has no single envs to call; use `vector_env`")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]


def _one_by_one(info: dict[str, Any], envs: Sequence[int]) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in envs]
    for key, values in info.items():
        if isinstance(values, np.ndarray) and f"_{key}" in info and key != "final_obs":
            listed, present = values.tolist(), info[f"_{key}"].tolist()
            for own, env in zip(infos, envs, strict=True):
                if present[env]:
                    own[key] = listed[env]
    return infos


class _Unknown(gym.Env):
    """Stands for envs that cannot be looked into."""

    def __init__(self, spaces_of: BaseAlgorithm | VecEnv) -> None:
        self.observation_space = spaces_of.observation_space
        self.action_space = spaces_of.action_space


def facts_of(model: BaseAlgorithm) -> EnvFacts:
    """What is known of one of the envs that a model learns on."""
    if model.env is not None:
        return inspect_envs(model.env)
    return replace(inspect_env(_Unknown(model)), altered="the model has no env")


def inspect_envs(envs: Any) -> EnvFacts:
    """For one env, or a VecEnv."""
    if not isinstance(envs, VecEnv):
        return inspect_env(envs)
    while isinstance(envs, VecTransposeImage | VecMonitor):
        envs = envs.venv
    if isinstance(envs, DummyVecEnv):
        return inspect_env(envs.envs[0])
    inner = getattr(envs, "vector_env", None)
    if isinstance(inner, gym.vector.SyncVectorEnv):
        return inspect_env(inner.envs[0])
    if isinstance(inner, NativeVectorEnv) and inner.spec is not None:
        own = ("num_envs", "vectorization_mode", "autoreset_mode", "max_episode_steps", "layout")
        arguments = {name: value for name, value in inner.spec.kwargs.items() if name not in own}
        arguments.update(inner.world.arguments or {})  # a map's file may have changed since
        return inspect_env(gym.make(inner.spec.id, inner.max_episode_steps, **arguments))
    return replace(inspect_env(_Unknown(envs)), altered=f"{type(envs).__name__} hides its envs")
