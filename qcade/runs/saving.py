"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade import checks
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.values import is_dqn
from qcade.runs import environments, folders, tabular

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
        from qcade.runs import deep

        description, arrays = deep.describe(agent)
    else:
        raise TypeError(f"qcade saves its tabular agents and DQNs, not a {type(agent).__name__}")
    world, table = environments.describe(facts_of_agent(agent))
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
    return SavedRun(path).agent(env, device)


def facts_of_agent(agent: Any) -> EnvFacts:
    """What is known of the env that an agent of either kind learns on."""
    if isinstance(agent, TabularAgent):
        return agent.facts
    from qcade.agents.deep.adapter import facts_of

    return facts_of(agent)


class SavedRun:
    """A run folder, read and checked against its hash once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder = Path(path).expanduser()
        self.folder = folder if folder.exists() else SHIPPED.get(str(path), folder)
        manifest, self._arrays = folders.read(self.folder)
        with folders.reading(self.folder):
            self._agent, self._world = manifest["agent"], manifest["world"]
            self.agent_name = checks.choice("agent", self._agent["name"], [*AGENTS, *DEEP_AGENTS])
            self._arguments = {**(self._world["arguments"] or {})}
            self.limit = self._world["max_episode_steps"]
            if self.limit is not None:
                checks.integer("max_episode_steps", self.limit, 1)

    def agent(self, env: gym.Env | gym.vector.VectorEnv | None = None, device: str = "auto") -> Any:
        if self.agent_name in AGENTS:
            facts = self._facts(None if env is None else inspect_env(env))
            with folders.reading(self.folder):
                agent = tabular.rebuild(self._agent, self._arrays, facts)
            if env is not None and self.limit in (None, self._agent["max_episode_steps"]):
                # It had no limit of its own, only that of its world.
                agent.max_episode_steps = facts.limit or agent.max_episode_steps
            return agent

        from qcade.agents.deep import adapter, devices
        from qcade.runs import deep

        place = devices.resolve(device)
        envs = adapter.VecEnvAdapter(env) if isinstance(env, gym.vector.VectorEnv) else env
        facts = self._facts(None if envs is None else adapter.inspect_envs(envs))
        with folders.reading(self.folder):
            _check_network(self._agent, self._arrays)
            return deep.rebuild(
                self._agent, self._arrays, facts.env if envs is None else envs, place
            )

    @property
    def observation_kind(self) -> str | None:
        """The `obs` that it was made with, on a world of ours."""
        kind = self._arguments.get("obs")
        return kind if isinstance(kind, str) else None

    def learned_on_levels_of(self, env: gym.Env) -> bool:
        facts = inspect_env(env)
        if not facts.sees_levels or facts.base.world.no_table is None:
            return False
        from qcade.envs.platformer.levels import Levels

        with folders.reading(self.folder):
            own = Levels(self._arguments.get("levels"), self._arguments.get("difficulty"))
        judged = facts.base.world
        if "levels" not in self._arguments or own.difficulty != judged.difficulty:
            return False
        fewer, more = sorted((own.numbers, judged.numbers), key=len)
        return any(number in more for number in fewer)

    def save_with_limit(self, limit: int) -> None:
        world = {**self._world, "max_episode_steps": limit}
        folders.write(self.folder, {"agent": self._agent, "world": world}, self._arrays, True)

    def other_settings(self, env: gym.Env, *ignored: str) -> list[str]:
        """The arguments and limit of its world, where the env has others."""
        with folders.reading(self.folder):
            return environments.changes(self._world, inspect_env(env), ignored)

    def check_same_world(self, env: gym.Env, *ignored: str) -> None:
        """A network fits many worlds, and `agent` takes any. Going on with a run needs its own."""
        if changes := self.other_settings(env, *ignored):
            raise OtherWorld(
                f"the run in {self.folder} is for a different world, with {', '.join(changes)}"
            )

    def _facts(self, given: EnvFacts | None) -> EnvFacts:
        with folders.reading(self.folder):
            name = self._world["id"] or "an unregistered env"
            facts = given or environments.rebuild(self._world, self._arrays)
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


def _check_network(description: dict[str, Any], arrays: folders.Arrays) -> None:
    """Damage that would otherwise raise an AttributeError or RuntimeError, as our own faults do."""
    network, replay = description["network"], description.get("replay", {})
    extractor = isinstance(network, dict) and (network.get("features_extractor_kwargs") or {})
    if not (isinstance(extractor, dict) and isinstance(replay, dict)):
        raise ValueError("the settings of the network and its replay must be given by name")
    if any(array.size != 1 for name, array in arrays.items() if name.endswith(".step")):
        raise ValueError("the optimizer's state does not fit the network")
