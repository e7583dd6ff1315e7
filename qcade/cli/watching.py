"""`qcade watch`"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import tyro

from qcade import checks
from qcade.cli.worlds import WorldOptions, has_views
from qcade.evaluation.inspection import training_facts
from qcade.runs.saving import SavedRun


@dataclass
class Watch(WorldOptions):
    """See a saved agent play one episode, with its action values beside the exact ones."""

    folder: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")] = Path("pretrained")
    """A run folder. `pretrained` and `pretrained-overworld` come with qcade."""
    world: str | None = None
    """The world to play in. By default it is the run's own."""
    level: int | None = None
    """The level, in a game with levels. The default is a test level that the seed picks."""
    seed: int = 0
    """The seed of the episode."""
    gif: Path | None = None
    """Save a GIF, with no window."""
    plain: bool = False
    """Show the world alone."""

    def run(self) -> None:
        from qcade.viewer.replay import watch

        seed = checks.integer("seed", self.seed)
        if self.set and not self.world:
            raise ValueError("--set is for the world that --world names")
        run = SavedRun(self.folder)
        view = run.view if self.world and has_views(self.world) else {}
        world = replace(self, level=None).make(self.world, defaults=view) if self.world else None
        agent = run.agent(world)
        facts = training_facts(agent)
        assert facts.spec is not None  # or it could not have been made
        arguments, inner = {**facts.spec.kwargs, "render_mode": "rgb_array"}, facts.solvable
        if inner and not inner.tabular and "layout" not in arguments:
            numbers = inner.splits["test"] if inner.endless else inner.levels
            level = numbers[seed % len(numbers)] if self.level is None else self.level
            arguments["levels"] = [level]
        elif self.level is not None:
            raise ValueError("--level is for a network that plays a game's own levels")
        limit = facts.limit
        if self.max_episode_steps is not None:
            limit = facts.episode_limit(self.max_episode_steps)
        env = gym.make(gym.registry[facts.spec.id], limit or -1, **arguments)
        watch(agent, env, seed, self.gif, self.plain)
