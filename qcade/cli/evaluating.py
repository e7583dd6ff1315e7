"""`qcade evaluate`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from qcade.agents.storage import agent_name, facts_of_agent, load
from qcade.agents.tables import other_levels
from qcade.agents.tabular import AGENTS
from qcade.cli import output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import WorldOptions


@dataclass
class Evaluate(WorldOptions):
    """Recompute what saved runs earn. No code in a run is ever executed."""

    runs: Annotated[list[Path], tyro.conf.Positional, tyro.conf.arg(metavar="RUN ...")]
    """Run folders."""
    world: str | None = None
    """The world that the runs must be for. By default each rebuilds its own."""
    episodes: int | None = None
    """How many episodes to play where the return cannot be computed. The default is 1,000."""
    seed: int = 0
    """The seed of those episodes."""
    optimum: bool = False
    """On a set of platformer levels, also solve each, for the regret. They are then kept."""
    json: bool = False
    """Print each report as one line of JSON."""

    def run(self) -> int:
        if not self.runs:
            raise ValueError("name at least one run folder")
        if (self.set or self.level is not None) and self.world is None:
            raise ValueError("--set and --level need --world")
        failures = 0
        for folder in self.runs:
            try:
                name = agent_name(folder)
                needs: dict[str, Any] = (
                    {"levels": 0, "obs": "index"} if name in AGENTS else {"levels": "test"}
                )
                env = None if self.world is None else self.make(self.world, **needs)
                agent = load(folder, env)
                if not self.json:
                    steps = agent.steps if name in AGENTS else agent.num_timesteps
                    taught = ", pretrained" * bool(getattr(agent, "pretraining", None))
                    output.say(f"{folder}: {name}{taught}, {steps:,} steps", "bold")
                env = env or other_levels(facts_of_agent(agent).env, "test")
                show_report(
                    agent, env, self.json, {"run": str(folder)}, draw=len(self.runs) == 1,
                    max_episode_steps=self.max_episode_steps, episodes=self.episodes,
                    seed=self.seed, optimum=self.optimum,
                )  # fmt: skip
            except output.USER_ERRORS as error:  # one bad run does not hide the others
                output.show_error(error)
                failures += 1
        return min(failures, 1)
