"""Who enters: an agent with its settings, and the code that it stands for."""

import functools
import hashlib
import itertools
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import qcade.agents
import qcade.envs
import qcade.evaluation
import qcade.mdp
import qcade.runs
from qcade import checks
from qcade.agents.registry import LEARNERS, tabular_kinds, with_constants
from qcade.agents.tabular import TabularAgent
from qcade.agents.tabular.exploration import exploration_named
from qcade.benchmarks.leaderboard.sources import Sources, gather, submission, submissions_in
from qcade.jit import source_digest
from qcade.runs.folders import MANIFEST
from qcade.runs.saving import SHIPPED

TABULAR = tabular_kinds()
NETWORKS = (*(name for name in LEARNERS if name not in TABULAR), "sb3-ppo", "pretrained-dqn")
_TABULAR_SETTINGS = ("gamma", "alpha", "learning_rate", "epsilon", "exploration")
_OPTIONS = [name for kind in TABULAR.values() for name in kind.options]


@dataclass(frozen=True)
class Entrant:
    """`agent` is one of ours by name, or says where in its `sources` a user's is."""

    name: str
    agent: str
    settings: dict[str, Any] = field(default_factory=dict)
    sources: Sources | None = None
    family: str = ""  # its name without its settings

    @property
    def is_tabular(self) -> bool:
        return self.agent in TABULAR

    def is_named(self, name: str) -> bool:
        return name in (self.name, self.family)

    @property
    def identity(self) -> list[Any]:
        """All that its results depend on. Its name is no part of that."""
        packages = ["gymnasium", *(() if self.is_tabular else ("stable-baselines3", "torch"))]
        code = [own_code(), *map(_version, packages), self.sources and self.sources.digest]
        if self.agent == "pretrained-dqn":
            manifests = b"".join((folder / MANIFEST).read_bytes() for folder in SHIPPED.values())
            code.append(hashlib.sha256(manifests).hexdigest())
        return [self.agent, self.settings, code]

    def tabular_agent(self, env: Any, seed: int) -> TabularAgent:
        settings = dict(self.settings)
        if "exploration" in settings:
            settings["exploration"] = exploration_named(str(settings["exploration"]))
        return TABULAR[self.agent](env, seed=seed, **settings)


def own_code() -> str:
    packages = (qcade.mdp, qcade.envs, qcade.evaluation, qcade.agents, qcade.runs)
    folders = [Path(package.__path__[0]) for package in packages]
    modules = sorted(Path(qcade.__file__).parent.glob("*.py"))
    return source_digest(*modules, *folders, Path(__file__).parent)


@functools.cache
def _version(package: str) -> str:
    return metadata.version(package).partition("+")[0]


def entrants_for(agents: Sequence[str], settings: dict[str, list[Any]]) -> list[Entrant]:
    """Each `[NAME=]AGENT` with each combination of the `[ENTRY:]SETTING`s that it takes."""
    entrants, unused, families = [], set(settings), _families(agents)
    for family in families:
        own = {key: key for key in settings if ":" not in key}  # each setting's key
        for key in settings:
            entry, _, name = key.rpartition(":")
            if family.is_named(entry):
                own[name] = key
        taken = [name for name in own if _takes(family.agent, name)]
        unused -= {own[name] for name in taken} | set(taken)
        for values in itertools.product(*(settings[own[name]] for name in taken)):
            chosen = dict(zip(taken, values, strict=True))
            label = " ".join([family.name, *(f"{key}={value}" for key, value in chosen.items())])
            if family.sources is None:  # a user's agent gets its settings as they are
                chosen = with_constants(chosen, family.is_tabular)
            entrants.append(replace(family, name=label, settings=chosen))
    if unused:
        entry, _, setting = min(unused).rpartition(":")
        if entry:
            named(families, entry)
        known = [name for name in (*_TABULAR_SETTINGS, *_OPTIONS) if name != setting]
        who = f"{entry} does not have" if entry else "none of these agents has"
        raise ValueError(f"{who} the setting {setting!r}. {checks.closest(setting, known)}".strip())
    names = Counter(entrant.name for entrant in entrants)
    if twice := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"two entries have the name {min(twice)!r}")
    return entrants


def named(entrants: Sequence[Entrant], name: str) -> list[Entrant]:
    """Those that a user means by a name, whatever their settings."""
    if found := [entrant for entrant in entrants if entrant.is_named(name)]:
        return found
    families = list(dict.fromkeys(entrant.family for entrant in entrants))
    raise ValueError(f"no entry has the name {name!r}. {checks.suggest(name, families)}")


def _families(agents: Sequence[str]) -> list[Entrant]:
    """An entrant for each agent, with no settings. Files whose names clash go by their paths."""
    found = [each for text in dict.fromkeys(agents) for each in _entered_as(text)]
    counts = Counter(entrant.name for entrant, _ in found)
    families = []
    for entrant, longer in found:
        name = longer if counts[entrant.name] > 1 else entrant.name
        name = name.encode(errors="replace").decode()  # a file's name need not be valid text
        families.append(replace(entrant, name=name, family=name))
    return families


def _entered_as(text: str) -> Iterator[tuple[Entrant, str]]:
    """The entrants that `[NAME=]AGENT` stands for, each with a name to take if its own clashes."""
    name, _, agent = ("", "", text) if os.path.exists(text) else text.rpartition("=")
    in_file = re.fullmatch(r"(.+\.py):(\w+)", agent, re.IGNORECASE)
    path, factory = Path(in_file[1] if in_file else agent).expanduser(), in_file and in_file[2]
    if agent.lower() in (*TABULAR, *NETWORKS) or not agent or not os.path.exists(path):
        if path.suffix.lower() == ".py" or len(path.parts) > 1:
            raise ValueError(f"there is no file or folder {path}")
        sources = gather(agent) if ":" in agent else None
        agent = agent if sources else checks.choice("agent", agent.lower(), [*TABULAR, *NETWORKS])
        yield Entrant(name or agent, agent, sources=sources), name or agent
        return
    paths, others = submissions_in(path) if path.is_dir() else ([path], [])
    if not paths:
        raise ValueError(f"{path} holds no Python file and no folder")
    if others:
        left_out = ", ".join(other.name for other in others)
        warnings.warn(f"not Python, so not entered: {left_out}", checks.QcadeWarning, stacklevel=2)
    for each in paths:
        place, suffix = f"{each.absolute().parent.name}/{each.name}", f":{factory}" * bool(factory)
        short = (each.name if each.is_dir() else each.stem) + suffix
        if name:
            short = f"{name}/{short}" if path.is_dir() else name
        entrant = Entrant(short, place + suffix, sources=submission(each, factory))
        yield entrant, (f"{name}/" * bool(name)) + place + suffix


def _takes(agent: str, setting: str) -> bool:
    if agent in TABULAR:
        return setting in (*_TABULAR_SETTINGS, *TABULAR[agent].options)
    if setting == "epsilon":  # PPO has none, and pretraining chooses its own
        return agent not in ("sb3-ppo", "pretrained-dqn")
    return agent not in NETWORKS or setting not in ("exploration", *_OPTIONS)
