"""Who enters: an agent with its settings, and the code that it stands for."""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import qcade.agents
import qcade.envs
import qcade.evaluation
import qcade.mdp
import qcade.rng
from qcade import checks
from qcade.agents.registry import LEARNERS, tabular_kinds
from qcade.agents.tabular import TabularAgent
from qcade.agents.tabular.exploration import exploration_named
from qcade.benchmarks.leaderboard.sources import Sources, gather
from qcade.jit import source_digest
from qcade.runs.folders import MANIFEST
from qcade.runs.saving import SHIPPED

TABULAR = tabular_kinds()
NETWORKS = (*(name for name in LEARNERS if name not in TABULAR), "sb3-ppo", "pretrained-dqn")
_TABULAR_SETTINGS = ("gamma", "learning_rate", "exploration")
_OPTIONS = [name for kind in TABULAR.values() for name in kind.options]


@dataclass(frozen=True)
class Entrant:
    """`agent` is one of ours by name, or `module:factory` with its `sources`."""

    name: str
    agent: str
    settings: dict[str, Any] = field(default_factory=dict)
    sources: Sources | None = None

    @property
    def is_tabular(self) -> bool:
        return self.agent in TABULAR

    @property
    def identity(self) -> list[Any]:
        """All that its results depend on. Its name is no part of that."""
        packages = ["gymnasium", *(() if self.is_tabular else ("stable-baselines3", "torch"))]
        code = [own_code(), *map(_version, packages), self.sources and self.sources.digest]
        if self.agent == "pretrained-dqn":
            code.append(hashlib.sha256((SHIPPED["pretrained"] / MANIFEST).read_bytes()).hexdigest())
        return [self.agent, self.settings, code]

    def tabular_agent(self, env: Any, seed: int) -> TabularAgent:
        settings = dict(self.settings)
        if "exploration" in settings:
            settings["exploration"] = exploration_named(str(settings["exploration"]))
        return TABULAR[self.agent](env, seed=seed, **settings)


def own_code() -> str:
    packages = (qcade.mdp, qcade.envs, qcade.evaluation, qcade.agents)
    folders = [Path(package.__path__[0]) for package in packages]
    return source_digest(Path(qcade.rng.__file__), *folders, Path(__file__).parent)


@functools.cache
def _version(package: str) -> str:
    return metadata.version(package).partition("+")[0]


def entrants_for(agents: Sequence[str], settings: dict[str, list[Any]]) -> list[Entrant]:
    """Each `[NAME=]AGENT` with each combination of those of the settings that it takes."""
    entrants, unused = [], set(settings)
    for text in dict.fromkeys(agents):
        name, _, agent = text.rpartition("=")
        sources = gather(agent) if ":" in agent else None
        if sources is None:
            agent = checks.choice("agent", agent.lower(), [*TABULAR, *NETWORKS])
        taken = [key for key in settings if _takes(agent, key)]
        unused -= set(taken)
        for values in itertools.product(*(settings[key] for key in taken)):
            chosen = dict(zip(taken, values, strict=True))
            label = " ".join([name or agent, *(f"{key}={value}" for key, value in chosen.items())])
            entrants.append(Entrant(label, agent, chosen, sources))
    if unused:
        known = [name for name in (*_TABULAR_SETTINGS, *_OPTIONS) if name not in unused]
        hint = checks.closest(min(unused), known)
        raise ValueError(f"none of these agents has the setting {min(unused)!r}. {hint}".strip())
    names = [entrant.name for entrant in entrants]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"two entries have the name {min(twice)!r}")
    return entrants


def _takes(agent: str, setting: str) -> bool:
    if agent in TABULAR:
        return setting in (*_TABULAR_SETTINGS, *TABULAR[agent].options)
    return agent not in NETWORKS or setting not in ("exploration", *_OPTIONS)
