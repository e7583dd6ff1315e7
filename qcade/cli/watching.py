"""`qcade watch`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import gymnasium as gym
import tyro

from qcade.agents.storage import facts_of_agent, load
from qcade.cli.episodes import show_episode


@dataclass
class Watch:
    """See a saved agent play one episode."""

    folder: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="RUN")] = Path("pretrained")
    """A run folder. `pretrained` is the platformer network that comes with qcade."""
    level: int | None = None
    """The platformer level. The default is a test level that the seed picks."""
    seed: int = 0
    """The seed of the episode."""
    gif: Path | None = None
    """Save a GIF, with no window."""

    def run(self) -> None:
        agent = load(self.folder)
        facts = facts_of_agent(agent)
        arguments = dict(getattr(facts.base, "arguments", None) or facts.base.spec.kwargs)
        if self.level is not None:
            if not facts.sees_levels or "layout" in arguments:
                raise ValueError("--level is for a network that plays the Platformer's own levels")
            arguments["levels"] = [self.level]
        elif arguments.get("levels") == "train":
            arguments["levels"] = "test"
        arguments["render_mode"] = "rgb_array"
        env = gym.make(gym.registry[facts.base.spec.id], facts.limit or -1, **arguments)
        show_episode(agent, env, self.seed, self.gif is None, self.gif)
