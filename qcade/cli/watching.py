"""`qcade watch`"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import tyro

from qcade import checks
from qcade.cli import rehearsal
from qcade.cli.options import File, Flag, Seed, shown_as
from qcade.cli.worlds import WorldCommand, has_views, identify
from qcade.evaluation.inspection import training_facts
from qcade.runs.saving import SavedRun


@dataclass
class Watch(WorldCommand):
    """See a saved agent play one episode, with its action values beside the exact ones."""

    folder: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")] = Path("pretrained")
    """A run folder. `pretrained` and `pretrained-overworld` come with qcade."""
    world: Annotated[str | None, shown_as("WORLD")] = None
    """The environment to play in. Default: the one that the agent was trained in."""
    seed: Seed = 0
    """The random seed of the episode. Without --level, it also picks a game's test level."""
    gif: File = None
    """Save a GIF, with no window."""
    plain: Flag = False
    """Show the environment alone, without the values."""

    def run(self) -> None:
        from qcade.viewer.replay import watch

        seed = checks.integer("seed", self.seed)
        if self.environment.set and not self.world:
            raise ValueError("--set is for the world that --world names")
        run = SavedRun(self.folder)
        rehearsal.start(rehearsal.first_step, identify(self.world)[0] if self.world else run.env_id)
        view = run.view if self.world and has_views(self.world) else {}
        any_level = replace(self, environment=replace(self.environment, level=None))
        world = any_level.make(self.world, defaults=view) if self.world else None
        agent = run.agent(world)
        facts = training_facts(agent)
        assert facts.spec is not None  # or it could not have been made
        arguments, inner = {**facts.spec.kwargs, "render_mode": "rgb_array"}, facts.solvable
        if inner and not inner.tabular and "layout" not in arguments:
            numbers = inner.splits["test"] if inner.endless else inner.levels
            level = self.environment.level
            arguments["levels"] = [numbers[seed % len(numbers)] if level is None else level]
        elif self.environment.level is not None:
            raise ValueError("--level is for a network that plays a game's own levels")
        limit = facts.limit
        if self.environment.max_episode_steps is not None:
            limit = facts.episode_limit(self.environment.max_episode_steps)
        env = gym.make(gym.registry[facts.spec.id], limit or -1, **arguments)
        watch(agent, env, seed, self.gif, self.plain)
