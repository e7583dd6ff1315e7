"""Copies of an env in the middle of an episode, for which `deepcopy` is too slow and strict."""

import io
import pickle
import sys
import types
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from qcade.envs.tabulated.draws import ScriptedGenerator

_GENERATOR = -1
_UNCHANGING = (type, types.FunctionType, types.ModuleType, EnvSpec, gym.Space)
_FOR_DRAWING = ("Clock", "Figure", "Font", "Sound", "Surface", "Window")


class Copier:
    """Turns an env into bytes and back. Copies share its code, spaces and windows."""

    def __init__(self) -> None:
        self.shared: list[Any] = []
        self.places: dict[int, int] = {}  # by `id`

    def dump(self, env: gym.Env) -> bytes:
        stream = io.BytesIO()
        try:
            _Pickler(stream, self).dump(env)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise ValueError(f"the env cannot be copied: {error}") from None
        return stream.getvalue()

    def load(self, snapshot: bytes, generator: Any) -> gym.Env:
        """A copy in which that generator stands for each of the env's own."""
        env = _Unpickler(snapshot, self.shared, generator).load()
        env.unwrapped.np_random = generator
        if type(actions := vars(env.unwrapped).get("action_space")) is gym.spaces.Discrete:
            actions._np_random = generator
        return env

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps([_portable(each) for each in self.shared])

    def __setstate__(self, state: bytes) -> None:
        self.shared = pickle.loads(state)
        self.places = {id(each): place for place, each in enumerate(self.shared)}


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, copier: Copier) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._copier = copier

    def persistent_id(self, thing: Any) -> int | None:
        if isinstance(thing, np.random.Generator | ScriptedGenerator):
            return _GENERATOR
        # A Discrete space is copied, so that its `sample` can draw from the copy's generator.
        unchanging = isinstance(thing, _UNCHANGING) and type(thing) is not gym.spaces.Discrete
        if not (unchanging or _is_for_drawing(thing)):
            return None
        shared, places = self._copier.shared, self._copier.places
        if places.setdefault(id(thing), len(shared)) == len(shared):
            shared.append(thing)
        return places[id(thing)]

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, gym.utils.EzPickle):  # which would start again from the constructor
            return _blank, (type(thing),), vars(thing), None, None, _restore
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, snapshot: bytes, shared: list[Any], generator: Any) -> None:
        super().__init__(io.BytesIO(snapshot))
        self._shared, self._generator = shared, generator

    def persistent_load(self, place: int) -> Any:
        return self._generator if place == _GENERATOR else self._shared[place]


def _blank(kind: type) -> Any:
    return object.__new__(kind)


def _restore(thing: Any, attributes: dict[str, Any]) -> None:
    vars(thing).update(attributes)


def _is_for_drawing(thing: Any) -> bool:
    kind = type(thing)
    return kind.__name__ in _FOR_DRAWING and kind.__module__.startswith(("pygame", "matplotlib"))


class _Pixels:
    """Unpickles as a copy of a pygame Surface."""

    def __init__(self, surface: Any) -> None:
        self._surface = surface

    def __reduce__(self) -> tuple[Any, ...]:
        image = sys.modules["pygame"].image
        pixels = image.tobytes(self._surface, "RGBA")
        return image.frombytes, (pixels, self._surface.get_size(), "RGBA")


def _portable(thing: Any) -> Any:
    """Sprites go along to another process. Windows and clocks are for the env to open again."""
    if not _is_for_drawing(thing):
        return thing
    is_surface = type(thing).__name__ == "Surface" and "Dead" not in repr(thing)
    is_sprite = is_surface and thing is not sys.modules["pygame"].display.get_surface()
    return _Pixels(thing) if is_sprite else None
