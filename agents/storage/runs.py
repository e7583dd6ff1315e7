"""`save` and `load`."""

import os
from pathlib import Path

import gymnasium as gym

from qcade.agents.storage import folders, tabular, worlds
from qcade.agents.tables import inspect_env
from qcade.agents.tabular import AGENTS, TabularAgent


def save(agent: TabularAgent, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Write a run folder, atomically. An existing run is replaced only with `overwrite`."""
    if not isinstance(agent, TabularAgent):
        raise TypeError(f"cannot save a {type(agent).__name__}; qcade saves: {', '.join(AGENTS)}")
    description, arrays = tabular.describe(agent)
    world, table = worlds.describe(agent.facts)
    folder = Path(path).expanduser()
    folders.write(folder, {"agent": description, "world": world}, arrays | table, overwrite)
    return folder


def load(path: str | os.PathLike[str], env: gym.Env | None = None) -> TabularAgent:
    """The saved agent, ready to act or to go on learning. No code in the folder is ever run.

    `env` is needed for a world that a run cannot describe, such as one in the user's wrappers.
    """
    folder = Path(path).expanduser()
    manifest, arrays = folders.read(folder)
    given = None if env is None else inspect_env(env)
    with folders.reading(folder):
        world = manifest["world"]
        name = world["id"] or "an unregistered env"
        facts = given or worlds.rebuild(world, arrays)
        difference = facts and worlds.difference(world, facts)
    if facts is None:
        raise ValueError(
            f"the run in {folder} cannot rebuild its world ({name}), which was wrapped, is not "
            "registered, or took arguments that JSON cannot hold. Pass it as env=, or as --world"
        )
    if difference:
        raise ValueError(f"the run in {folder} is for a different world ({name}): {difference}")
    with folders.reading(folder):
        return tabular.rebuild(manifest["agent"], arrays, facts)
