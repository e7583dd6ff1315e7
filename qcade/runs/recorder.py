"""Noting episodes while they are played, by a program or at the keyboard."""

import copy
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.evaluation.answer_key import AnswerKey
from qcade.evaluation.inspection import inspect_env
from qcade.runs import environments, folders
from qcade.runs.compressed import CompressedRows, are_large
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.episodes import Episode, parts_of
from qcade.runs.stopping import uninterrupted


class Trajectory:
    """An episode that is being played. Large observations are compressed as they come."""

    def __init__(self, space: gym.Space) -> None:
        self._space = space
        self._observations: Any = []
        self.states: list[np.ndarray] = []
        self.steps: list[tuple[Any, float, bool]] = []  # action, reward and terminated

    def see(self, observation: Any, state: np.ndarray | None) -> None:
        if self._space.shape is None:
            observation = np.array(_as_tuples(self._space, observation), row_dtype(self._space))
        observation = np.array(observation)  # an env may show the same buffer again
        if not len(self._observations) and are_large(observation[None]):
            self._observations = CompressedRows(observation.shape, observation.dtype)
        self._observations.append(observation)
        if state is not None:
            self.states.append(np.array(state))

    def episode(self, key: AnswerKey | None, most_steps: float = np.inf) -> Episode:
        """With Q* from the key, if there is one."""
        steps = int(min(len(self.steps), most_steps))
        actions, rewards, ends = zip(*self.steps[:steps], strict=True)
        seen = self._observations[: steps + 1]
        return Episode(
            np.array(seen) if isinstance(seen, list) else seen, actions, rewards, ends[-1],
            key.q(np.array(self.states[: steps + 1])) if key else None, key.gamma if key else None,
            int(self.states[0][0]) if self.states else None,
        )  # fmt: skip


def row_dtype(space: Any) -> Any:
    """That of one observation, with a field for each part of a Dict or a Tuple."""
    if parts := parts_of(space):
        return [(name, row_dtype(space[key])) for name, key in parts.items()]
    if space.shape is None or space.dtype is None or space.dtype.kind not in "biuf":
        raise ValueError(f"observations and their parts must be numbers or arrays, not {space}")
    return np.dtype((space.dtype, space.shape))


def _as_tuples(space: Any, observation: Any) -> Any:
    if parts := parts_of(space):
        return tuple(_as_tuples(space[key], observation[key]) for key in parts.values())
    return observation


class Recorder(gym.Wrapper):
    """Notes each episode in `demonstrations`, with Q* if it has a key.

    With a folder, it adds each to those there as it ends. Others may be adding to it too.
    """

    def __init__(
        self, env: gym.Env, folder: Path | None = None, key: AnswerKey | None = None
    ) -> None:
        super().__init__(env)
        row_dtype(env.observation_space)
        self.folder, self.demonstrations = folder, Demonstrations.on(env)
        self._facts, self._key = inspect_env(env), key
        self._trajectory = Trajectory(env.observation_space)
        self._known: bytes | None = None  # the folder's manifest, as last read or written
        if folder is not None:
            folders.check_destination(folder, True, folders.DEMONSTRATIONS)
            self._catch_up(folder)

    def reset(self, **how: Any) -> tuple[Any, dict[str, Any]]:
        self.end_episode()
        observation, info = self.env.reset(**how)
        self._trajectory = Trajectory(self.observation_space)
        self._see(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._see(result[0])
        self._trajectory.steps.append((copy.copy(action), float(result[1]), result[2]))
        return result

    def _see(self, observation: Any) -> None:
        inner = self._facts.solvable
        knows_state = inner and (inner.splits or not self._facts.no_key)
        self._trajectory.see(observation, inner.state() if inner and knows_state else None)

    def end_episode(self) -> None:
        if not self._trajectory.steps:
            return
        if self.folder is None:
            self._keep_episode()
            return
        with uninterrupted(), folders.locked(self.folder):
            self._catch_up(self.folder)
            self._keep_episode()
            self.demonstrations.save(self.folder, overwrite=True)
            self._known = _manifest(self.folder)

    def _keep_episode(self) -> None:
        self.demonstrations.episodes.append(self._trajectory.episode(self._key))
        self._trajectory = Trajectory(self.observation_space)

    def _catch_up(self, folder: Path) -> None:
        if (manifest := _manifest(folder)) not in (None, self._known):
            saved = Demonstrations.load(folder)
            if cause := saved.world and environments.difference(saved.world, self._facts):
                raise ValueError(f"the demonstrations in {folder} are for another world: {cause}")
            self.demonstrations, self._known = saved, manifest


def _manifest(folder: Path) -> bytes | None:
    path = folder / folders.MANIFEST
    return path.read_bytes() if path.exists() else None
