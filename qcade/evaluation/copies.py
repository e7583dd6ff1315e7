"""Copies of an env with its wrappers, which can be played without disturbing it."""

import contextlib
import copy
import pickle
from typing import Any

import cloudpickle
import gymnasium as gym

# By name, so that recognising a class never imports its package.
_RECORDERS = {
    ("gymnasium.wrappers.common", "RecordEpisodeStatistics"),
    ("gymnasium.wrappers.rendering", "HumanRendering"),
    ("gymnasium.wrappers.rendering", "RecordVideo"),
    ("gymnasium.wrappers.rendering", "RenderCollection"),
    ("qcade.tutor.wrapper", "Tutor"),
    ("stable_baselines3.common.monitor", "Monitor"),
}


def records(wrapper: gym.Wrapper) -> bool:
    return (type(wrapper).__module__, type(wrapper).__qualname__) in _RECORDERS


def copies_of(env: gym.Env, count: int = 1) -> list[gym.Env]:
    """With no recorders and no window. There are none if it cannot be pickled."""
    pickled = _pickled(_without_recorders(env))
    return [twin for _ in range(count) if (twin := _unpickled_env(pickled)) is not None]


def copy_from_worker(envs: Any, index: int) -> gym.Env | None:
    """One env of SB3's `SubprocVecEnv`, as it is now or else as its spec makes it."""
    if envs.env_is_wrapped(_PickleInWorker(), index)[0]:
        pickled, pickled_spec = envs.get_attr("pickled_for_qcade", index)[0]
        if (twin := _unpickled_env(pickled)) is not None:
            return twin
        spec = _unpickled(pickled_spec)
    else:
        [spec] = envs.get_attr("spec", index)
    can_be_made = spec and all(each.kwargs is not None for each in spec.additional_wrappers)
    return gym.make(spec) if can_be_made else None


class _PickleInWorker:
    """A worker dies if it is asked for anything that plain pickle cannot send, such as a lambda.

    `env_is_wrapped` is the one call in which it hands its env to the caller's code, through
    `isinstance`. So that is where the env is turned into bytes.
    """

    def __instancecheck__(self, env: Any) -> bool:
        plain = _without_recorders(env)
        env.pickled_for_qcade = _pickled(plain), _pickled(plain.spec)
        return True


def _without_recorders(env: gym.Env) -> gym.Env:
    if not isinstance(env, gym.Wrapper):
        return env
    if records(env):
        return _without_recorders(env.env)
    twin = copy.copy(env)
    twin.env, twin._cached_spec = _without_recorders(env.env), None
    vars(twin).pop("pickled_for_qcade", None)
    return twin


def _pickled(thing: Any) -> bytes:
    """Unlike `deepcopy`, cloudpickle also copies the env that a wrapper's lambda may look at."""
    with contextlib.suppress(Exception):  # whatever a lock, a file or a surface in it raises
        return cloudpickle.dumps(thing)
    return b""


def _unpickled(pickled: bytes) -> Any:
    with contextlib.suppress(Exception):
        return pickle.loads(pickled)
    return None


def _unpickled_env(pickled: bytes) -> gym.Env | None:
    env = _unpickled(pickled)
    if env is not None and env.unwrapped.render_mode == "human":
        env.unwrapped.render_mode = None
    return env
