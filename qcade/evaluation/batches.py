"""The single env that stands for a vector env or an SB3 VecEnv, with the batch's wrappers."""

import copy
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import vector
from gymnasium.wrappers.vector import VectorizeTransformObservation as Vectorized

from qcade.envs.vector import NativeVectorEnv
from qcade.evaluation.copies import copies_of, copy_from_worker

_SB3 = "stable_baselines3.common.vec_env"
_SB3_RECORDERS = ("VecCheckNan", "VecMonitor", "VecVideoRecorder")
_RECORDERS = (
    "DictInfoToList",
    "HumanRendering",
    "LabelledVectorEnv",
    "RecordEpisodeStatistics",
    "RecordVideo",
)


class FrozenTransform(gym.wrappers.TransformObservation):
    """`VecNormalize` with its statistics left alone, or `VecTransposeImage`."""


class SB3Normalize(FrozenTransform):
    def __init__(self, env: gym.Env, layer: Any) -> None:
        super().__init__(env, layer.normalize_obs, layer.observation_space)
        self.layer = layer


class SB3FrameStack(gym.Wrapper):
    """`VecFrameStack`, which pads with zeros and joins the frames along one of their axes."""

    def __init__(self, env: gym.Env, layer: Any) -> None:
        super().__init__(env)
        self.observation_space, self._stack = layer.observation_space, layer.stacked_obs
        self._frames: deque[np.ndarray] = deque(maxlen=self._stack.n_stack)

    def reset(self, **how: Any) -> Any:
        observation, info = self.env.reset(**how)
        self._frames.extend([np.zeros_like(observation)] * self._stack.n_stack)
        return self._push(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._push(observation), *rest

    def _push(self, observation: np.ndarray) -> np.ndarray:
        self._frames.append(np.array(observation))
        return np.concatenate(self._frames, 0 if self._stack.channels_first else -1)


class OnlyInBatches(gym.Wrapper):
    """Stands for what cannot be taken out of its batch. It has spaces, but cannot be played."""

    def __init__(self, env: gym.Env | None, batch: Any) -> None:
        super().__init__(env or gym.Env())
        single = "single_" * isinstance(batch, vector.VectorEnv)
        self.observation_space = getattr(batch, f"{single}observation_space")
        self.action_space = getattr(batch, f"{single}action_space")
        self.name = type(batch).__name__
        if env is None:
            self.env.observation_space = self.observation_space
            self.env.metadata = getattr(batch, "metadata", self.env.metadata)

    def reset(self, **how: Any) -> Any:
        raise ValueError(f"one env cannot be taken out of {self.name}. Give a single env like it")


def full_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def single_env(env: Any) -> gym.Env:
    """An env itself, or for a batch one like those in it."""
    if isinstance(env, gym.Env):
        return env
    if isinstance(env, vector.VectorEnv):
        return _from_gymnasium(env)
    if not _sb3_kind(env):
        raise TypeError(f"expected a Gymnasium env, as gym.make returns, not {type(env).__name__}")
    inner, layers = _sb3_layers(env)
    while layers and _sb3_kind(layers[-1]) in ("VecTransposeImage", *_SB3_RECORDERS):
        layers.pop()  # SB3's `predict` takes images either way round
    return with_sb3_layers(_from_sb3(inner), layers)


def sb3_observation_layers(agent: Any) -> tuple[Any, list[Any]]:
    """A model's innermost VecEnv, and the wrappers that make its observations of that one's."""
    inner, layers = _sb3_layers(getattr(agent, "env", None))
    kinds = ("VecNormalize", "VecFrameStack", "VecTransposeImage")
    layers = [layer for layer in layers if _sb3_kind(layer) in kinds]
    return inner, layers[:-1] if layers and _sb3_kind(layers[-1]) == kinds[-1] else layers


def with_sb3_layers(env: gym.Env, layers: Sequence[Any]) -> gym.Env:
    for layer in layers:
        kind, space = _sb3_kind(layer), layer.observation_space
        if kind == "VecNormalize":  # it scales rewards for learning alone, so returns are the env's
            env = SB3Normalize(env, layer) if layer.norm_obs else env
        elif kind == "VecTransposeImage":
            keys = vars(layer).get("image_space_keys")
            env = env if layer.skip else FrozenTransform(env, partial(_channels_first, keys), space)
        elif kind == "VecFrameStack" and isinstance(space, gym.spaces.Box):
            env = SB3FrameStack(env, layer)
        elif kind not in _SB3_RECORDERS:
            env = OnlyInBatches(env, layer)
    return env


def innermost(env: Any) -> Any:
    """A batch without its wrappers or our adapter. One env is left alone."""
    env = _sb3_layers(env)[0]
    env = getattr(env, "vector_env", env)
    return env.unwrapped if isinstance(env, vector.VectorEnv) else env


def members(envs: Any) -> list[gym.Env]:
    """For an unwrapped batch of separate envs: those envs, or ones like them if they are away."""
    if hasattr(envs, "envs"):
        return envs.envs
    if isinstance(envs, vector.AsyncVectorEnv):
        return [make() for make in envs.env_fns]
    return [copy_from_worker(envs, i) or OnlyInBatches(None, envs) for i in range(envs.num_envs)]


def _channels_first(keys: list[str] | None, observation: Any) -> Any:
    if keys is None:
        return np.moveaxis(observation, -1, -3)
    return {**observation, **{key: _channels_first(None, observation[key]) for key in keys}}


def _sb3_kind(envs: Any) -> str:
    """The name of the nearest base class that is one of SB3's VecEnvs."""
    return next((cls.__name__ for cls in type(envs).__mro__ if cls.__module__.startswith(_SB3)), "")


def _sb3_layers(envs: Any) -> tuple[Any, list[Any]]:
    layers: list[Any] = []
    while _sb3_kind(envs) and "venv" in vars(envs):
        layers, envs = [envs, *layers], envs.venv
    return envs, layers


def _from_sb3(envs: Any) -> gym.Env:
    if hasattr(envs, "vector_env"):
        return single_env(envs.vector_env)
    if _sb3_kind(envs) == "DummyVecEnv":
        return envs.envs[0]
    twin = copy_from_worker(envs, 0) if _sb3_kind(envs) == "SubprocVecEnv" else None
    return twin or OnlyInBatches(None, envs)


def _from_gymnasium(envs: vector.VectorEnv) -> gym.Env:
    if isinstance(envs, NativeVectorEnv):
        return envs.single_env()
    if isinstance(envs, vector.SyncVectorEnv) and (twins := copies_of(envs.envs[0])):
        return twins[0]
    if isinstance(envs, vector.SyncVectorEnv | vector.AsyncVectorEnv):
        env = envs.env_fns[0]()
        for name in filter(env.has_wrapper_attr, ("obs_rms", "update_running_mean")):
            env.set_wrapper_attr(name, copy.deepcopy(envs.get_attr(name)[0]))
        return env
    if not isinstance(envs, vector.VectorWrapper):
        return OnlyInBatches(None, envs)
    inner, kind = _from_gymnasium(envs.env), type(envs)
    if kind.__module__.startswith(("gymnasium.", "qcade.")) and kind.__name__ in _RECORDERS:
        return inner
    if isinstance(envs, Vectorized) and kind.step is Vectorized.step:
        function = envs.wrapper.observation
    elif kind.step is vector.VectorObservationWrapper.step and envs.observation_space.shape:
        function = partial(_as_one_of_a_batch, _detached(envs))
    else:
        return OnlyInBatches(inner, envs)
    return gym.wrappers.TransformObservation(inner, function, envs.single_observation_space)


def _detached(wrapper: vector.VectorWrapper) -> Any:
    """The wrapper alone, so that it can be copied, with any statistics left as they are."""
    twin: Any = copy.copy(wrapper)
    twin.env, twin.update_running_mean = vector.VectorEnv(), False
    for name in ("num_envs", "observation_space", "single_observation_space"):
        setattr(twin.env, name, getattr(wrapper.env, name))
    return twin


def _as_one_of_a_batch(wrapper: Any, observation: Any) -> np.ndarray:
    return np.array(wrapper.observations(np.stack([observation] * wrapper.num_envs))[0])
