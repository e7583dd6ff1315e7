"""`qcade evaluate`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from qcade.agents.storage import load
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
    json: bool = False
    """Print each report as one line of JSON."""

    def run(self) -> int:
        if not self.runs:
            raise ValueError("name at least one run folder")
        if (self.set or self.level is not None) and self.world is None:
            raise ValueError("--set and --level need --world")
        env = None if self.world is None else self.make(self.world, levels=0, obs="index")
        failures = 0
        for folder in self.runs:
            try:
                agent = load(folder, env)
                if not self.json:
                    output.say(f"{folder}: {agent.name}, {agent.steps:,} steps", "bold")
                show_report(
                    agent, agent.env, self.json, {"run": str(folder)}, draw=len(self.runs) == 1,
                    max_episode_steps=self.max_episode_steps, episodes=self.episodes,
                    seed=self.seed,
                )  # fmt: skip
            except output.USER_ERRORS as error:  # one bad run does not hide the others
                output.show_error(error)
                failures += 1
        return min(failures, 1)
