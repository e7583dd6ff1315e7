"""`qcade watch`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import tyro

from qcade import checks
from qcade.evaluation.inspection import other_levels
from qcade.runs import facts_of_agent, load


@dataclass
class Watch:
    """See a saved agent play one episode, with its action values beside the exact ones."""

    folder: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")] = Path("pretrained")
    """A run folder. `pretrained` is the platformer network that comes with qcade."""
    level: int | None = None
    """The platformer level. The default is a test level that the seed picks."""
    seed: int = 0
    """The seed of the episode."""
    gif: Path | None = None
    """Save a GIF, with no window."""
    plain: bool = False
    """Show the world alone."""

    def run(self) -> None:
        from qcade.viewer.replay import show_episode

        agent, seed = load(self.folder), checks.integer("seed", self.seed)
        facts = facts_of_agent(agent)
        arguments = dict(facts.base.spec.kwargs)
        if facts.sees_levels and "layout" not in arguments:
            numbers = other_levels(facts.env, "test").unwrapped.world.numbers  # type: ignore[attr-defined]
            arguments["levels"] = [
                numbers[seed % len(numbers)] if self.level is None else self.level
            ]
        elif self.level is not None:
            raise ValueError("--level is for a network that plays the Platformer's own levels")
        arguments["render_mode"] = "rgb_array"
        env = gym.make(gym.registry[facts.base.spec.id], facts.limit or -1, **arguments)
        show_episode(agent, env, seed, self.gif, self.plain)
