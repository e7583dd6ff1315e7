"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade.agents.storage import folders, tabular, worlds
from qcade.agents.tables import EnvFacts, inspect_env
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.agents.values import is_dqn
from qcade.envs import checks

DEEP_AGENTS = ("dqn", "sb3-dqn")
CHECKPOINT = "checkpoint"  # a run folder inside a DQN's own: its latest network, not its best
PICTURES = ("values", "learning", "pretraining")  # what the command line draws of a run
SHIPPED = {"pretrained": Path(__file__).parent / "pretrained"}


class OtherWorld(ValueError):
    """A sound run, for a world other than the one that it is to be used in."""


def save(agent: Any, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Write a run folder, atomically. An existing run is replaced only with `overwrite`."""
    if isinstance(agent, TabularAgent):
        description, arrays = tabular.describe(agent)
    elif is_dqn(agent):
        from qcade.agents.storage import deep

        description, arrays = deep.describe(agent)
    else:
        raise TypeError(f"qcade saves its tabular agents and DQNs, not a {type(agent).__name__}")
    world, table = worlds.describe(facts_of_agent(agent))
    folder = Path(path).expanduser()
    folders.write(folder, {"agent": description, "world": world}, arrays | table, overwrite)
    # These belong to the run that has been replaced, and resuming would go on from its checkpoint.
    for name in PICTURES:
        (folder / f"qcade-{name}.png").unlink(missing_ok=True)
    if (folder / CHECKPOINT / folders.MANIFEST).exists():
        folders.remove(folder / CHECKPOINT)
    return folder


def load(
    path: str | os.PathLike[str],
    env: gym.Env | gym.vector.VectorEnv | None = None,
    device: str = "auto",
) -> Any:
    """The saved agent, ready to act or to go on learning. No code in the folder is ever run.

    `env` is needed for a world that a run cannot describe, such as one in the user's wrappers. A
    DQN also takes a vector env, and a `device`. "pretrained" names the run that comes with qcade.
    """
    folder = _find(path)
    manifest, arrays = folders.read(folder)
    if _name(folder, manifest) in AGENTS:
        facts = _world_of(folder, manifest, arrays, None if env is None else inspect_env(env))
        with folders.reading(folder):
            return tabular.rebuild(manifest["agent"], arrays, facts)

    from qcade.agents.deep import adapter, devices
    from qcade.agents.storage import deep

    place = devices.resolve(device)
    envs = adapter.VecEnvAdapter(env) if isinstance(env, gym.vector.VectorEnv) else env
    facts = _world_of(
        folder, manifest, arrays, None if envs is None else adapter.inspect_envs(envs)
    )
    with folders.reading(folder):
        return deep.rebuild(manifest["agent"], arrays, facts.env if envs is None else envs, place)


def agent_name(path: str | os.PathLike[str]) -> str:
    return _name(_find(path), folders.read(_find(path))[0])


def observation_kind(path: str | os.PathLike[str]) -> str | None:
    """The `obs` that a run was made with, on a world of ours."""
    kind = _argument(path, "obs")
    return kind if isinstance(kind, str) else None


def learned_on_judged_levels(path: str | os.PathLike[str], env: gym.Env) -> bool:
    facts, levels = inspect_env(env), _argument(path, "levels")
    if not facts.sees_levels or levels in (None, "train") or facts.base.world.no_table is None:
        return False
    from qcade.envs.platformer.levels import SETS

    judged = facts.base.world.numbers
    return any(number in judged for number in SETS.get(str(levels), levels))


def _argument(path: str | os.PathLike[str], name: str) -> Any:
    folder = _find(path)
    manifest, _ = folders.read(folder)
    with folders.reading(folder):
        return (manifest["world"]["arguments"] or {}).get(name)


def other_settings(path: str | os.PathLike[str], env: gym.Env, *ignored: str) -> list[str]:
    """The arguments and limit of a run's world, where the env has others."""
    folder = _find(path)
    manifest, _ = folders.read(folder)
    with folders.reading(folder):
        return worlds.changes(manifest["world"], inspect_env(env), ignored)


def check_same_world(path: str | os.PathLike[str], env: gym.Env) -> None:
    """A network fits many worlds, and `load` takes any. Going on with a run needs its own."""
    if changes := other_settings(path, env):
        raise OtherWorld(f"the run in {path} is for a different world, with {', '.join(changes)}")


def _name(folder: Path, manifest: dict[str, Any]) -> str:
    with folders.reading(folder):
        return checks.choice("agent", manifest["agent"]["name"], [*AGENTS, *DEEP_AGENTS])


def _find(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    return folder if folder.exists() else SHIPPED.get(str(path), folder)


def facts_of_agent(agent: Any) -> EnvFacts:
    """What is known of the env that an agent of either kind learns on."""
    if isinstance(agent, TabularAgent):
        return agent.facts
    from qcade.agents.deep.adapter import facts_of

    return facts_of(agent)


def _world_of(
    folder: Path, manifest: dict[str, Any], arrays: folders.Arrays, given: EnvFacts | None
) -> EnvFacts:
    with folders.reading(folder):
        world = manifest["world"]
        name = world["id"] or "an unregistered env"
        facts = given or worlds.rebuild(world, arrays)
        difference = facts and worlds.difference(world, facts)
    if facts is None:
        raise ValueError(
            f"the run in {folder} cannot rebuild its world ({name}), which was wrapped, is not "
            "registered, or took arguments that JSON cannot hold. Give it to qcade.load as env="
        )
    if difference:
        raise OtherWorld(f"the run in {folder} is for a different world ({name}): {difference}")
    return facts
