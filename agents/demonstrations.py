"""Recorded episodes, in a folder of our own or a Minari dataset."""

import json
import math
import os
import warnings
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from qcade.agents.evaluation.judge import player_for
from qcade.agents.evaluation.sampled import play_episodes
from qcade.agents.inspection import EnvFacts, inspect_env
from qcade.agents.storage import folders, worlds
from qcade.envs import checks

MAX_BYTES = 8_000_000_000  # of observations, once unpacked


@dataclass
class Episode:
    """It has one observation more than actions, and was cut short unless it `terminated`."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool

    def __post_init__(self) -> None:
        self.observations, self.actions = np.asarray(self.observations), np.asarray(self.actions)
        self.rewards, self.terminated = np.asarray(self.rewards, np.float64), bool(self.terminated)
        steps = (len(self.observations) - 1,)
        if self.actions.shape != steps or self.rewards.shape != steps or steps < (1,):
            raise ValueError(
                "an episode needs at least one action, a reward for each, and one observation more"
            )
        if self.observations.dtype.kind not in "biuf":
            raise ValueError("each observation must be one array of numbers")
        if not np.isfinite(self.rewards).all():
            raise ValueError("an episode's rewards must be finite")


@dataclass
class Demonstrations:
    """`world` describes where they were played, if that is known."""

    episodes: list[Episode] = field(default_factory=list)
    world: dict[str, Any] | None = None

    @classmethod
    def on(cls, env: gym.Env) -> Self:
        """None yet."""
        return cls([], worlds.describe(inspect_env(env))[0])

    @property
    def returns(self) -> np.ndarray:
        return np.array([episode.rewards.sum() for episode in self.episodes])

    def observations_for(self, facts: EnvFacts) -> np.ndarray:
        """The observation before each action, as this env shows it. They must be for its world."""
        if not self.episodes:
            raise ValueError("the demonstrations hold no episode")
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
            if difference := worlds.difference(self.world, facts, spaces=False):
                raise ValueError(f"the demonstrations are for a different world: {difference}")
        if seen.ndim == 1 and hasattr(facts.base, "observer") and not facts.altered:
            seen = facts.observations(
                checks.indices("the states", seen, facts.require_table().num_states)
            )
        if isinstance(space, gym.spaces.Discrete) and seen.ndim == 1:
            checks.indices("the demonstrated observations", seen - space.start, int(space.n))
        if seen.shape[1:] != space.shape:
            raise ValueError(
                f"the demonstrations show the shape {seen.shape[1:]}, not {space.shape}"
            )
        return seen.astype(space.dtype, copy=False)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        return self._save(path, overwrite, _Packer())

    def _save(self, path: str | os.PathLike[str], overwrite: bool, packer: "_Packer") -> Path:
        if not self.episodes:
            raise ValueError("the demonstrations hold no episode")
        first = self.episodes[0].observations
        if sum(episode.observations.nbytes for episode in self.episodes) > MAX_BYTES:
            raise ValueError(f"the observations pass the limit of {MAX_BYTES:,} bytes")
        if any(episode.observations.shape[1:] != first.shape[1:] for episode in self.episodes):
            raise ValueError("the episodes' observations differ in shape")
        kind = np.result_type(*{episode.observations.dtype for episode in self.episodes})
        arrays = {
            "observations": packer.pack(self.episodes, kind),
            "actions": np.concatenate([episode.actions for episode in self.episodes]),
            "rewards": np.concatenate([episode.rewards for episode in self.episodes]),
            "lengths": np.array([len(episode.actions) for episode in self.episodes]),
            "terminated": np.array([episode.terminated for episode in self.episodes]),
        }
        manifest = {"world": self.world, "shape": first.shape[1:], "dtype": kind.name}
        folder = Path(path).expanduser()
        folders.write(folder, manifest, arrays, overwrite, folders.DEMONSTRATIONS)
        return folder

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        folder = Path(path).expanduser()
        manifest, arrays = folders.read(folder, folders.DEMONSTRATIONS)
        with folders.reading(folder):
            ends, dtype = arrays["lengths"].cumsum(), np.dtype(manifest["dtype"])
            shape = (int(ends[-1]) + len(ends), *manifest["shape"])
            size = checks.integer(
                "the observations' bytes", math.prod(shape) * dtype.itemsize, 1, MAX_BYTES
            )
            unpacked = zlib.decompressobj().decompress(arrays["observations"].data, size)
            parts = zip(
                np.split(
                    np.frombuffer(unpacked, dtype).reshape(shape),
                    (ends + np.arange(len(ends)) + 1)[:-1],
                ),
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
            Episode(
                episode.observations, episode.actions, episode.rewards, episode.terminations[-1]
            )
            for episode in dataset.iterate_episodes()
        ]
        return cls(episodes, json.loads(dataset.storage.metadata.get("qcade_world", "null")))

    def to_minari(self, dataset_id: str, env: gym.Env, **metadata: Any) -> Any:
        """Write a new local dataset, losslessly. `metadata`, such as `author`, goes to Minari."""
        minari, buffers = _minari(), []
        self.observations_for(inspect_env(env))  # Minari checks neither lengths nor spaces
        if self.episodes[0].observations.shape[1:] != env.observation_space.shape:
            raise ValueError(
                "env must have the observations that the demonstrations were played with"
            )
        for episode in self.episodes:
            last = np.arange(len(episode.actions)) == len(episode.actions) - 1
            buffers.append(
                minari.data_collector.EpisodeBuffer(
                    observations=episode.observations,
                    actions=episode.actions,
                    rewards=episode.rewards,
                    terminations=last & episode.terminated,
                    truncations=last & (not episode.terminated),
                )
            )
        with warnings.catch_warnings():  # it asks for an author, a link and so on, one by one
            warnings.filterwarnings("ignore", ".*None", UserWarning)
            dataset = minari.create_dataset_from_buffers(
                dataset_id, buffers, observation_space=env.observation_space,
                action_space=env.action_space, jpeg_encoding=False, **metadata,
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
            if (folder / folders.MANIFEST).exists():
                self.shown = Demonstrations.load(folder)
                if self.shown.world and (
                    cause := worlds.difference(self.shown.world, inspect_env(env))
                ):
                    raise ValueError(
                        f"the demonstrations in {folder} are for another world: {cause}"
                    )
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
    """Episodes of anything that `evaluate` takes. None is begun after `most_steps`."""
    facts, recorder = inspect_env(env), Recorder(env)
    player = player_for(policy, facts, seed)
    for episode in range(checks.integer("episodes", episodes, 1)):
        play_episodes(
            player, recorder, facts.episode_limit(None), [None], None if episode else seed
        )
        recorder.end_episode()
        if (most_steps := most_steps - len(recorder.shown.episodes[-1].actions)) <= 0:
            break
    return recorder.shown


def _minari() -> Any:
    try:
        import minari
    except ImportError:
        raise ValueError("this needs Minari: install qcade with its minari extra") from None
    return minari
