"""Recorded episodes, and the folder that holds them."""

import itertools
import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.runs import compressed, environments, folders, minari_datasets
from qcade.runs.compressed import CompressedRows, Rows
from qcade.runs.episodes import Episode, parts_of, split_episodes

MAX_BYTES = 8_000_000_000  # of observations that are unpacked together
_MOST_UNPACKED = 256 << 20  # of those that are learned from; any more stay compressed


@dataclass
class Demonstrations:
    """A dataset of episodes, as `record` returns and `pretrain` takes.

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

    def __repr__(self) -> str:
        return f"Demonstrations({len(self.episodes):,} episodes, {self.steps:,} steps)"

    @classmethod
    def on(cls, env: gym.Env) -> Self:
        """An empty dataset for episodes from `env`."""
        return cls([], environments.describe(inspect_env(env))[0])

    @classmethod
    def from_arrays(
        cls, observations: Any, actions: Any, rewards: Any, terminals: Any, timeouts: Any = None,
        next_observations: Any = None,
    ) -> Self:  # fmt: skip
        """Read N consecutive steps in D4RL's layout. Each step is kept, and none is added.

        Args:
            observations: [N, ...], each from before its action.
            actions: [N] integers, or [N, ...] floats.
            rewards: [N].
            terminals: [N] flags, true where a step ended its episode.
            timeouts: [N] flags, true where an episode was cut after the step. By default none is,
                but for the last.
            next_observations: [N, ...]. An episode is also cut where the next step does not begin
                with this. By default an episode lacks the observation after its last step.
        """
        given = observations, actions, rewards, terminals, timeouts, next_observations
        return cls(split_episodes(*given))

    @property
    def steps(self) -> int:
        """The number of steps in all the episodes."""
        return sum(len(episode.actions) for episode in self.episodes)

    @property
    def returns(self) -> np.ndarray:
        """Each episode's undiscounted return, [episodes]."""
        return np.array([episode.rewards.sum() for episode in self.episodes])

    def observations_for(self, facts: EnvFacts) -> Rows:
        """The observation before each action, as this env shows it. They must be for that env."""
        self._check_world(facts)
        space = facts.env.observation_space
        parts = [episode.rows[: len(episode.actions)] for episode in self.episodes]
        if self._observation_shape() == () and facts.mdp is not None and space.shape:
            states = checks.indices("the states", np.concatenate(parts), facts.mdp.num_states)
            parts = [facts.observations(states)]
        _check_observations(space, parts)
        if sum(part.nbytes for part in parts) > _MOST_UNPACKED:
            return compressed.joined(parts, space.dtype)
        return np.concatenate([np.asarray(part, space.dtype) for part in parts])

    def _check_world(self, facts: EnvFacts) -> None:
        self._observation_shape()
        space = facts.env.action_space
        actions = np.concatenate([episode.actions for episode in self.episodes])
        if isinstance(space, gym.spaces.Discrete):
            checks.indices("the demonstrated actions", actions - space.start, int(space.n))
        if actions.shape[1:] != space.shape:
            raise ValueError(f"the demonstrated actions do not have the shape of {space}")
        labels = (episode.q_star for episode in self.episodes if episode.q_star is not None)
        if any(q_star.shape[1] != len(facts.action_names) for q_star in labels):
            raise ValueError(f"q_star must have a column for each action of {space}")
        if self.world is not None:
            unwrapped = self.world["fingerprint"] or self.world["arguments"] is not None
            if unwrapped and facts.altered:
                raise ValueError(
                    f"the demonstrations were played without wrappers, but {facts.altered}"
                )
            if difference := environments.difference(self.world, facts, spaces=False):
                raise ValueError(f"the demonstrations are for a different world: {difference}")

    def _observation_shape(self) -> tuple[int, ...]:
        shapes = {episode.rows.shape[1:] for episode in self.episodes}
        if not shapes:
            raise ValueError("the demonstrations hold no episode")
        if len(shapes) > 1:
            raise ValueError(f"the episodes' observations differ in shape: {sorted(shapes)}")
        return shapes.pop()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the folder `path` and return it. Only `overwrite` replaces demonstrations there."""
        shape, episodes = self._observation_shape(), self.episodes
        rows = compressed.joined([episode.rows for episode in episodes])
        arrays = {
            "actions": np.concatenate([episode.actions for episode in episodes]),
            "rewards": np.concatenate([episode.rewards for episode in episodes]),
            "lengths": np.array([len(episode.actions) for episode in episodes]),
            "terminated": np.array([episode.terminated for episode in episodes]),
            "observed": np.array([len(episode.rows) for episode in episodes]),
            "labelled": np.array([episode.q_star is not None for episode in episodes]),
            "gammas": np.array([episode.gamma for episode in episodes], float),
            "levels": np.array([-1 if each.level is None else each.level for each in episodes]),
        }
        if labels := [episode.q_star for episode in episodes if episode.q_star is not None]:
            arrays["q_star"] = np.concatenate(labels)
        if isinstance(rows, CompressedRows):
            _check_size(rows, arrays["observed"].max())
            packed, arrays["sizes"] = b"".join(rows.streams), np.array([*map(len, rows.streams)])
        else:
            _check_size(rows, len(rows))
            packed = zlib.compress(rows.tobytes(), compressed.LEVEL)
        arrays["observations"] = np.frombuffer(packed, np.uint8)
        dtype = rows.dtype.descr if rows.dtype.names else rows.dtype.str
        manifest = {"world": self.world, "shape": shape, "dtype": dtype}
        folder = Path(path).expanduser()
        folders.write(folder, manifest, arrays, overwrite, folders.DEMONSTRATIONS)
        return folder

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a folder that `save` or `qcade play --record` wrote."""
        folder = Path(path).expanduser()
        manifest, arrays = folders.read(folder, folders.DEMONSTRATIONS)
        with folders.reading(folder):
            lengths = arrays["lengths"]
            if manifest["version"] == 1:
                arrays["observed"], arrays["labelled"] = lengths + 1, np.zeros(len(lengths), bool)
                arrays["gammas"] = np.full(len(lengths), np.nan)
                arrays["levels"] = np.full(len(lengths), -1)
            observed = arrays["observed"]
            parts = zip(
                _cut(_read_observations(manifest, arrays), observed),
                _cut(arrays["actions"], lengths),
                _cut(arrays["rewards"], lengths),
                arrays["terminated"],
                _cut(arrays.get("q_star", ()), observed * arrays["labelled"]),
                arrays["gammas"].tolist(),
                arrays["levels"].tolist(),
                strict=True,
            )
            return cls([_stored_episode(*part) for part in parts], manifest["world"])

    @classmethod
    def from_minari(cls, dataset: Any) -> Self:
        """Read a Minari `dataset`, or a local one by its id. The env that it names is not made."""
        return cls(*minari_datasets.read(dataset))

    def to_minari(self, dataset_id: str, env: Any, **metadata: Any) -> Any:
        """Write a new local Minari dataset, compressed and lossless, and return it.

        Its infos hold `q_star`, `gamma` and `level`. Where the env has an answer key, its reference
        scores are those of random play and of the optimum.

        Args:
            dataset_id: Such as "mine/grid-v0".
            env: The env or batch that they were played in, for `recover_environment` to make again.
            **metadata: For `minari.create_dataset_from_buffers`, such as `author`.
        """
        facts = inspect_env(env)
        self._check_world(facts)  # Minari checks neither lengths nor spaces
        _check_observations(facts.env.observation_space, [each.rows for each in self.episodes])
        return minari_datasets.write(self.episodes, self.world, dataset_id, facts, metadata)


def _stored_episode(
    rows: Rows, actions: np.ndarray, rewards: np.ndarray, terminated: bool, q_star: np.ndarray,
    gamma: float, level: int,
) -> Episode:  # fmt: skip
    flags = (np.arange(len(actions)) == len(actions) - 1) & terminated
    return Episode(
        rows, actions, rewards, flags, q_star if len(q_star) else None,
        None if np.isnan(gamma) else gamma, level,
    )  # fmt: skip


def _read_observations(manifest: dict[str, Any], arrays: folders.Arrays) -> Rows:
    dtype = np.lib.format.descr_to_dtype(manifest["dtype"])
    if dtype.hasobject or not (dtype.names or dtype.kind in "biuf"):
        raise ValueError(f"observations must be numbers, not {dtype}")
    shape = tuple(checks.integer("a side of the shape", side, 1) for side in manifest["shape"])
    rows, observed = CompressedRows(shape, dtype), arrays["observed"]
    if "sizes" in arrays:
        _check_size(rows, observed.max())
        rows.streams = _cut(arrays["observations"].tobytes(), arrays["sizes"])
        return rows
    _check_size(rows, observed.sum())
    return CompressedRows.from_stream(arrays["observations"], (int(observed.sum()), *shape), dtype)


def _check_size(rows: Rows, count: Any) -> None:
    size = int(count) * compressed.row_bytes(rows)
    checks.integer("the observations' bytes", size, 1, MAX_BYTES)


def _cut(whole: Any, lengths: np.ndarray) -> list[Any]:
    bounds = [0, *itertools.accumulate(lengths.tolist())]
    if bounds[-1] != len(whole) or lengths.min() < 0:
        raise ValueError("its arrays do not have the lengths that it states")
    return [whole[start:stop] for start, stop in itertools.pairwise(bounds)]


def _check_observations(space: Any, parts: list[Rows]) -> None:
    """They must lie in the space, and its dtype may only round floats."""
    if (fields := parts_of(space)) is not None:
        if any(part.dtype.names != tuple(fields) for part in parts):
            raise ValueError(f"the demonstrated observations do not have the parts of {space}")
        return
    if parts[0].shape[1:] != space.shape or parts[0].dtype.names:
        raise ValueError(
            f"the demonstrations show the shape {parts[0].shape[1:]}, not {space.shape}"
        )
    if isinstance(space, gym.spaces.Discrete):
        seen = np.concatenate(parts) - space.start
        checks.indices("the demonstrated observations", seen, int(space.n))
    dtype, low, high = np.result_type(*{part.dtype for part in parts}), None, None
    if dtype == space.dtype == np.uint8 and space == gym.spaces.Box(0, 255, space.shape, np.uint8):
        return  # any bytes fit, so frames need not be unpacked
    exact = True
    with np.errstate(invalid="ignore", over="ignore"):
        for seen in (np.asarray(part[some]) for part in parts for some in compressed.slices(part)):
            least, most = seen.min(axis=0), seen.max(axis=0)
            low = least if low is None else np.minimum(low, least)
            high = most if high is None else np.maximum(high, most)
            exact &= space.dtype.kind == "f" or np.array_equal(seen.astype(space.dtype), seen)
        low, high = np.asarray(low), np.asarray(high)
        bounds = low.astype(space.dtype), high.astype(space.dtype)
    scaled = dtype.kind == "f" and high.max() == 1 and np.all(getattr(space, "high", 0) == 255)
    if scaled or not exact or not all(np.isfinite(each).all() and each in space for each in bounds):
        raise ValueError(
            f"the demonstrated observations are {dtype} from {low.min():g} to {high.max():g}, "
            f"which does not fit the env's {space}. Give them as the env shows them"
        )
