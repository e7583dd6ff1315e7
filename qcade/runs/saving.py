"""`save` and `load`."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade import checks
from qcade.agents import registry
from qcade.envs.solvable import VIEW_ARGUMENTS
from qcade.evaluation.inspection import EnvFacts, inspect_env, training_facts
from qcade.runs import environments, folders

CHECKPOINT = "checkpoint"  # a run folder inside a network's own: its latest network, not its best
PICTURES = ("values", "learning", "pretraining")  # what the command line draws of a run
SHIPPED = {name: Path(__file__).parent / name for name in ("pretrained", "pretrained-overworld")}


class OtherWorld(ValueError):
    """A sound run, for an env other than the one that it is to be used in."""


def save(agent: Any, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Save an agent to a folder, from which `load` can restore it.

    This run folder holds the Q-table or the network's weights, the hyperparameters, the step count
    and a description of the env. It holds no replay buffer, and no code: for a network class of
    your own, use SB3's `model.save`. An interrupted save leaves any earlier run intact.

    Args:
        agent: One of qcade's tabular agents, a `qcade.PQN`, a `qcade.DQN` or SB3's DQN.
        path: The folder to write, such as "runs/first". It is created if it does not exist.
        overwrite: Whether to replace a run that is already there. By default that is an error.

    Returns:
        The folder's path.
    """
    name = registry.name_of(agent)
    description, arrays = registry.LEARNERS[name].storage.describe(agent, name)
    world, mdp = environments.describe(training_facts(agent))
    folder = Path(path).expanduser()
    folders.write(folder, {"agent": description, "world": world}, arrays | mdp, overwrite)
    # These belong to the run that has been replaced, and resuming would go on from its checkpoint.
    for name in PICTURES:
        folders.discard(folder / f"qcade-{name}.png")
    if (folder / CHECKPOINT / folders.MANIFEST).exists():
        folders.remove(folder / CHECKPOINT)
    return folder


def load(
    path: str | os.PathLike[str],
    env: gym.Env | gym.vector.VectorEnv | None = None,
    device: str = "auto",
) -> Any:
    """Restore an agent that `save`, `qcade train` or `qcade pretrain` wrote.

    Loading never runs code from the folder.

    Args:
        path: A run folder, or the name of a network that comes with qcade: "pretrained" for the
            Platformer, or "pretrained-overworld".
        env: The env for the agent to act and learn in. For a network it may be a vector env. By
            default the run's own env is made again, so give it if that had wrappers of your own or
            was not registered. An env that does not fit the run is an error.
        device: Where a network runs: "cpu", "cuda", or "auto" for a CUDA GPU if there is one.

    Returns:
        An agent of the class that was saved, ready for `predict`, `evaluate` or more `learn`.
    """
    return SavedRun(path).agent(env, device)


class SavedRun:
    """A run folder, read and checked against its hash once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder = Path(path).expanduser()
        self.folder = folder if folder.exists() else SHIPPED.get(str(path), folder)
        manifest, self.arrays = folders.read(self.folder)
        with self.reading():
            self.description, self._world = manifest["agent"], manifest["world"]
            self.agent_name = self.description["name"]
            self.learner = registry.learner_named(self.agent_name)
            self._arguments = {**(self._world["arguments"] or {})}
            self.env_id = str(self._world["id"])
            self.limit = self._world["max_episode_steps"]
            if self.limit is not None:
                checks.integer("max_episode_steps", self.limit, 1)

    def reading(self) -> AbstractContextManager[None]:
        """Reports whatever is wrong with its contents as damage to the folder."""
        return folders.reading(self.folder)

    def agent(self, env: gym.Env | gym.vector.VectorEnv | None = None, device: str = "auto") -> Any:
        facts = self._facts(None if env is None else inspect_env(env))
        agent = self.learner.storage.load(self, facts, env, device)
        agent.trained_on = self._arguments
        return agent

    @property
    def view(self) -> dict[str, Any]:
        """The env's arguments that say what its agent is shown, to make other envs for it."""
        own = self._arguments if isinstance(self._arguments.get("obs"), str) else {}
        return {name: own[name] for name in VIEW_ARGUMENTS if name in own}

    def save_with_limit(self, limit: int) -> None:
        world = {**self._world, "max_episode_steps": limit}
        folders.write(self.folder, {"agent": self.description, "world": world}, self.arrays, True)

    def other_settings(self, env: gym.Env, *ignored: str) -> list[str]:
        """The arguments and limit of its own env, where this one has others."""
        with self.reading():
            return environments.changes(self._world, inspect_env(env), ignored)

    def check_same_world(self, env: gym.Env, *ignored: str) -> None:
        """A network fits many envs, and `agent` takes any. Going on with a run needs its own."""
        if changes := self.other_settings(env, *ignored):
            raise OtherWorld(
                f"the run in {self.folder} is for a different world, with {', '.join(changes)}"
            )

    def _facts(self, given: EnvFacts | None) -> EnvFacts:
        with self.reading():
            name = self._world["id"] or "an unregistered env"
            facts = given or environments.rebuild(self._world, self.arrays)
            difference = facts and environments.difference(self._world, facts)
        if facts is None:
            raise ValueError(
                f"the run in {self.folder} cannot rebuild its world ({name}), which was wrapped, "
                "is not registered, or took arguments that JSON cannot hold. Give it to "
                "qcade.load as env="
            )
        if difference:
            raise OtherWorld(
                f"the run in {self.folder} is for a different world ({name}): {difference}"
            )
        return facts
