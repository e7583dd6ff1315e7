"""`qcade train`"""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade.agents.progress import progress_bar
from qcade.agents.storage import load, save
from qcade.agents.storage.folders import check_destination
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.agents.tabular.exploration import EXPLORATIONS, Exploration
from qcade.cli import INTERRUPTED, output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import World, WorldOptions, short_name
from qcade.envs import checks


@dataclass
class Train(WorldOptions):
    """Train an agent, save it, and show how far from optimal it is. Ctrl-C keeps the work."""

    world: World
    """A short name, a Gymnasium id or a map file."""
    agent: str | None = None
    """q-learning (the default) or sarsa."""
    steps: float = 1_000_000
    """How many steps to learn from."""
    seed: int | None = None
    """The same seed gives the same run. The default is 0."""
    out: Path | None = None
    """The run folder. By default it is a new one under runs/."""
    overwrite: bool = False
    """Replace the run in --out."""
    resume: bool = False
    """Go on with the run in --out, with its own settings, for --steps more."""
    gamma: float | None = None
    """The discount, from 0 to 1. The default is 0.99."""
    learning_rate: float | None = None
    """A constant step size. By default it decays with the visits to each state and action."""
    exploration: str | None = None
    """epsilon-greedy (the default), softmax or confidence-bonus. It decays, unless you give a
    constant, as in epsilon-greedy=0.1."""
    json: bool = False
    """Print the report as JSON."""

    def run(self) -> int:
        steps, env = (
            checks.integer("steps", self.steps),
            self.make(self.world, levels=0, obs="index"),
        )
        agent = self._resumed(env) if self.resume else self._new(env)
        replace = self.overwrite or self.resume
        # Before learning, so that no work is lost to a folder that cannot take it.
        check_destination(self._folder(agent), replace)

        before, interrupted = agent.steps, False
        with progress_bar(agent.name, steps) as show:
            try:
                agent.learn(steps, callback=lambda _: show(agent.steps - before, _remark(agent)))
            except KeyboardInterrupt:
                interrupted = True
        folder = save(agent, self._folder(agent), replace)
        if interrupted:
            output.show_warning(
                f"stopped after {agent.steps:,} steps, and saved. To go on, train the same world "
                f"with --resume --out {folder}"
            )
            return INTERRUPTED
        if not self.json:
            output.say(f"saved to {folder}\n")
        show_report(agent, env, self.json, {"run": str(folder)})
        return 0

    def _new(self, env: gym.Env) -> TabularAgent:
        name = checks.choice("agent", (self.agent or "q-learning").lower(), AGENTS)
        settings: dict[str, Any] = {
            "gamma": self.gamma,
            "learning_rate": self.learning_rate,
            "exploration": self.exploration and _exploration(self.exploration),
        }
        given = {key: value for key, value in settings.items() if value is not None}
        return AGENTS[name](env, seed=self.seed or 0, **given)

    def _resumed(self, env: gym.Env) -> TabularAgent:
        if self.out is None:
            raise ValueError("--resume needs the run's folder: give it as --out")
        agent = load(self.out, env)
        saved = {
            "agent": (self.agent, agent.name),
            "seed": (self.seed, agent.seed),
            "gamma": (self.gamma, agent.gamma),
            "learning-rate": (self.learning_rate, agent.learning_rate),
            "exploration": (self.exploration and _exploration(self.exploration), agent.exploration),
        }
        for name, (asked, own) in saved.items():
            if asked is not None and asked != own:
                raise ValueError(f"--resume keeps the run's own {name}, {own}. Leave out --{name}")
        return agent

    def _folder(self, agent: TabularAgent) -> Path:
        if self.out is not None:
            return self.out.expanduser()
        name = re.sub(r"[^\w.-]+", "_", f"{short_name(self.world)}-{agent.name}-seed{agent.seed}")
        folders = (Path("runs", name + f"-{n}" * (n > 1)) for n in itertools.count(1))
        return next(folder for folder in folders if self.overwrite or not folder.exists())


def _exploration(text: str) -> Exploration:
    name, equals, amount = text.partition("=")
    rule: Any = EXPLORATIONS[checks.choice("exploration", name, EXPLORATIONS)]
    try:
        return rule(*[float(amount)] if equals else [])
    except ValueError as error:
        raise ValueError(f"--exploration {text}: {error}") from None


def _remark(agent: TabularAgent) -> str:
    recent = agent.episode_returns[-100:]
    return f"{agent.steps:,} steps" + (
        f", lately {recent.mean():.3g} an episode" if len(recent) else ""
    )
