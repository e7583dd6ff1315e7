"""Recorded episodes, in a folder of our own or a Minari dataset."""

import inspect
import json
import math
import os
import warnings
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from qcade import checks
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.policies import as_policy
from qcade.evaluation.sampled import play_episodes
from qcade.runs import environments, folders

MAX_BYTES = 8_000_000_000  # of observations, once unpacked


@dataclass
class Episode:
    """One episode of T steps.

    Args:
        observations: [T + 1, ...], from the one at the reset to the one after the last step.
        actions: [T] integers.
        rewards: [T] finite numbers.
        terminated: Whether it reached an end, rather than being cut short: one flag, or [T] of
            which only the last may be true.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool

    def __post_init__(self) -> None:
        self.observations = _numbers("observations", self.observations)
        self.actions = _numbers("actions", self.actions)
        self.rewards = _numbers("rewards", self.rewards).astype(np.float64, copy=False)
        flags, steps = checks.flags("terminated", self.terminated), len(self.actions)
        if self.actions.ndim != 1 or not steps:
            raise ValueError(
                f"actions must have the shape [steps], a step or more, not {self.actions.shape}"
            )
        if len(self.observations) != steps + 1:
            raise ValueError(
                f"{steps} actions need {steps + 1} observations, the one after the last step "
                f"included, not {len(self.observations)}"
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
                "Make an Episode of each episode"
            )
        self.terminated = bool(flags.any())


@dataclass
class Demonstrations:
    """Episodes to learn from.

    Args:
        episodes: A list of `Episode`, by default empty.
        world: A description of the env that they were played in, as `record` and `on` give it.
            With None, only their spaces can be checked against an env.
    """

    episodes: list[Episode] = field(default_factory=list)
    world: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.episodes = list(self.episodes)
        if not all(isinstance(episode, Episode) for episode in self.episodes):
            raise TypeError("episodes must be a list of qcade.Episode")

    @classmethod
    def on(cls, env: gym.Env) -> Self:
        """No episodes yet, for that env."""
        return cls([], environments.describe(inspect_env(env))[0])

    @property
    def returns(self) -> np.ndarray:
        """[episodes], undiscounted."""
        return np.array([episode.rewards.sum() for episode in self.episodes])

    def observations_for(self, facts: EnvFacts) -> np.ndarray:
        """The observation before each action, as this env shows it. They must be for that env."""
        self._observation_shape()
        seen = np.concatenate([episode.observations[:-1] for episode in self.episodes])
        space, actions = facts.env.observation_space, facts.env.action_space
        for episode in self.episodes:
            checks.indices("the demonstrated actions", episode.actions, int(actions.n))  # type: ignore[attr-defined]
        if self.world is not None:
            unwrapped = self.world["fingerprint"] or self.world["arguments"] is not None
            if unwrapped and facts.altered:
                raise ValueError(
                    f"the demonstrations were played without wrappers, but {facts.altered}"
                )
            if difference := environments.difference(self.world, facts, spaces=False):
                raise ValueError(f"the demonstrations are for a different world: {difference}")
        if seen.ndim == 1 and facts.mdp is not None and space.shape != ():
            seen = facts.observations(checks.indices("the states", seen, facts.mdp.num_states))
        if isinstance(space, gym.spaces.Discrete) and seen.ndim == 1:
            checks.indices("the demonstrated observations", seen - space.start, int(space.n))
        if seen.shape[1:] != space.shape:
            raise ValueError(
                f"the demonstrations show the shape {seen.shape[1:]}, not {space.shape}"
            )
        return _within(space, seen)

    def _observation_shape(self) -> tuple[int, ...]:
        shapes = {episode.observations.shape[1:] for episode in self.episodes}
        if not shapes:
            raise ValueError("the demonstrations hold no episode")
        if len(shapes) > 1:
            raise ValueError(f"the episodes' observations differ in shape: {sorted(shapes)}")
        return shapes.pop()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the folder `path` and return it. Only `overwrite` replaces demonstrations there."""
        return self._save(path, overwrite, _Packer())

    def _save(self, path: str | os.PathLike[str], overwrite: bool, packer: "_Packer") -> Path:
        shape = self._observation_shape()
        if sum(episode.observations.nbytes for episode in self.episodes) > MAX_BYTES:
            raise ValueError(f"the observations pass the limit of {MAX_BYTES:,} bytes")
        kind = np.result_type(*{episode.observations.dtype for episode in self.episodes})
        arrays = {
            "observations": packer.pack(self.episodes, kind),
            "actions": np.concatenate([episode.actions for episode in self.episodes]),
            "rewards": np.concatenate([episode.rewards for episode in self.episodes]),
            "lengths": np.array([len(episode.actions) for episode in self.episodes]),
            "terminated": np.array([episode.terminated for episode in self.episodes]),
        }
        manifest = {"world": self.world, "shape": shape, "dtype": kind.name}
        folder = Path(path).expanduser()
        folders.write(folder, manifest, arrays, overwrite, folders.DEMONSTRATIONS)
        return folder

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a folder that `save` or `qcade play --record` wrote."""
        folder = Path(path).expanduser()
        manifest, arrays = folders.read(folder, folders.DEMONSTRATIONS)
        with folders.reading(folder):
            ends, dtype = arrays["lengths"].cumsum(), np.dtype(manifest["dtype"])
            shape = (int(ends[-1]) + len(ends), *manifest["shape"])
            size = math.prod(shape) * dtype.itemsize
            checks.integer("the observations' bytes", size, 1, MAX_BYTES)
            unpacked = zlib.decompressobj().decompress(arrays["observations"].data, size)
            observations = np.frombuffer(unpacked, dtype).reshape(shape)
            parts = zip(
                np.split(observations, (arrays["lengths"] + 1).cumsum()[:-1]),
                np.split(arrays["actions"], ends[:-1]),
                np.split(arrays["rewards"], ends[:-1]),
                arrays["terminated"],
                strict=True,
            )
            return cls([Episode(*part) for part in parts], manifest["world"])

    @classmethod
    def from_minari(cls, dataset: Any) -> Self:
        """From a dataset, or the id of a local one. The env that it names is never made."""
        if isinstance(dataset, str):
            dataset = _minari().load_dataset(dataset)
        episodes = [
            Episode(episode.observations, episode.actions, episode.rewards, episode.terminations)
            for episode in dataset.iterate_episodes()
        ]
        return cls(episodes, json.loads(dataset.storage.metadata.get("qcade_world", "null")))

    def to_minari(self, dataset_id: str, env: gym.Env, **metadata: Any) -> Any:
        """Write a new local Minari dataset, losslessly, and return it.

        Args:
            dataset_id: Such as "mine/grid-v0".
            env: The env that they were played in, which `recover_environment` will make again.
            **metadata: For `minari.create_dataset_from_buffers`, such as `author`.
        """
        minari, buffers = _minari(), []
        facts, space = inspect_env(env), env.observation_space
        self.observations_for(facts)  # Minari checks neither lengths nor spaces
        if self._observation_shape() != space.shape:
            raise ValueError(
                "env must have the observations that the demonstrations were played with"
            )
        if "jpeg_encoding" in inspect.signature(minari.create_dataset_from_buffers).parameters:
            metadata = {"jpeg_encoding": False, **metadata}
        elif isinstance(space, gym.spaces.Box) and space.dtype == np.uint8:
            # Minari 0.5.3 has no other way to keep images from becoming JPEGs.
            space = gym.spaces.Box(space.low, space.high, dtype=np.uint16)
        for episode in self.episodes:
            last = np.arange(len(episode.actions)) == len(episode.actions) - 1
            buffers.append(
                minari.data_collector.EpisodeBuffer(
                    observations=episode.observations.astype(space.dtype, copy=False),
                    actions=episode.actions,
                    rewards=episode.rewards,
                    terminations=last & episode.terminated,
                    truncations=last & (not episode.terminated),
                )
            )
        spec = _portable_spec(facts)
        with warnings.catch_warnings():  # it asks for an author, a link and so on, one by one
            warnings.filterwarnings("ignore", ".*None", UserWarning)
            dataset = minari.create_dataset_from_buffers(
                dataset_id, buffers, spec, observation_space=space, action_space=env.action_space,
                **metadata,
            )  # fmt: skip
        dataset.storage.update_metadata({"qcade_world": json.dumps(self.world)})
        return dataset


class _Packer:
    """Observations as one zlib stream. For a list that grows, it compresses only what is new."""

    def __init__(self) -> None:
        self._kind, self._packed = "", list[Episode]()

    def pack(self, episodes: list[Episode], kind: np.dtype) -> np.ndarray:
        done = len(self._packed)
        if kind.str != self._kind or [*map(id, episodes[:done])] != [*map(id, self._packed)]:
            self._kind, self._stream, self._parts = kind.str, zlib.compressobj(1), list[bytes]()
        self._packed = list(episodes)
        for episode in episodes[len(self._parts) :]:
            seen = np.ascontiguousarray(episode.observations, kind)
            self._parts.append(self._stream.compress(seen.data))
        return np.frombuffer(b"".join([*self._parts, self._stream.copy().flush()]), np.uint8)


class Recorder(gym.Wrapper):
    """Notes each episode. With a folder, it adds to the demonstrations there as each one ends."""

    def __init__(self, env: gym.Env, folder: Path | None = None) -> None:
        super().__init__(env)
        if env.observation_space.shape is None:
            raise ValueError(f"each observation must be one array, not {env.observation_space}")
        self.folder, self.shown = folder, Demonstrations.on(env)
        if folder is not None:
            folders.check_destination(folder, True, folders.DEMONSTRATIONS)
        if folder is not None and (folder / folders.MANIFEST).exists():
            self.shown = Demonstrations.load(folder)
            world = self.shown.world
            if cause := world and environments.difference(world, inspect_env(env)):
                raise ValueError(f"the demonstrations in {folder} are for another world: {cause}")
        self._packer = _Packer()
        self._seen: list[np.ndarray] = []
        self._steps: list[tuple[Any, float, bool]] = []

    def reset(self, **how: Any) -> tuple[Any, dict[str, Any]]:
        self.end_episode()
        observation, info = self.env.reset(**how)
        self._seen = [np.array(observation)]
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._seen.append(np.array(result[0]))
        self._steps.append((action, float(result[1]), result[2]))
        return result

    def end_episode(self) -> None:
        if self._steps:
            actions, rewards, ends = map(np.array, zip(*self._steps, strict=True))
            self.shown.episodes.append(
                Episode(np.array(self._seen[: len(actions) + 1]), actions, rewards, ends[-1])
            )
            self._steps = []
            if self.folder is not None:
                self.shown._save(self.folder, True, self._packer)


def record(
    policy: Any, env: gym.Env, episodes: int, seed: int = 0, most_steps: float = math.inf
) -> Demonstrations:
    """Play a policy, and return its episodes.

    Args:
        policy: Anything that `evaluate` takes.
        env: One Gymnasium env, each of whose observations is a number or an array.
        episodes: How many to play.
        seed: For the env's first reset, and for the policy's random choices.
        most_steps: No episode is begun after so many steps in all. By default there is no limit.
    """
    policy = as_policy(policy, env, seed)
    recorder, limit = Recorder(policy.facts.env), policy.facts.episode_limit(None)
    for episode in range(checks.integer("episodes", episodes, 1)):
        play_episodes(policy, recorder, limit, [None], None if episode else seed)
        recorder.end_episode()
        if (most_steps := most_steps - len(recorder.shown.episodes[-1].actions)) <= 0:
            break
    return recorder.shown


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"an episode's {name} differ in shape") from None
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise ValueError(f"{name} must be an array of numbers, with a row for each step")
    return array


def _within(space: gym.Space, seen: np.ndarray) -> np.ndarray:
    """In the space's dtype, if they are in its bounds and that only rounds floats."""
    low, high = np.asarray(seen.min(axis=0)), np.asarray(seen.max(axis=0))
    with np.errstate(invalid="ignore", over="ignore"):
        cast, *bounds = (each.astype(space.dtype, copy=False) for each in (seen, low, high))
    exact = cast is seen or cast.dtype.kind == "f" or np.array_equal(cast, seen)
    scaled = seen.dtype.kind == "f" and high.max() == 1 and np.all(getattr(space, "high", 0) == 255)
    if scaled or not exact or not all(np.isfinite(each).all() and each in space for each in bounds):
        raise ValueError(
            f"the demonstrated observations are {seen.dtype} from {low.min():g} to {high.max():g}, "
            f"which does not fit the env's {space}. Give them as the env shows them"
        )
    return cast


def _portable_spec(facts: EnvFacts) -> EnvSpec | None:
    """A spec that JSON can hold and `gym.make` can follow, with any map as text."""
    if (spec := facts.env.spec) is None:
        return None
    kwargs = {**spec.kwargs, **((facts.solvable and facts.solvable.arguments) or {})}
    kwargs.pop("render_mode", None)
    wrappers = spec.additional_wrappers if facts.altered else ()
    try:
        spec = EnvSpec.from_json(
            replace(spec, kwargs=kwargs, additional_wrappers=wrappers).to_json()
        )
        gym.make(spec).close()
    except (TypeError, ValueError) as error:
        message = f"the dataset will not be able to recover its env: {error}"
        warnings.warn(message, checks.QcadeWarning, stacklevel=3)
        return None
    return spec


def _minari() -> Any:
    try:
        import minari
    except ImportError:
        raise ValueError("this needs Minari: install qcade with its minari extra") from None
    return minari
