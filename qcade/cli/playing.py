"""`qcade play`"""

from dataclasses import dataclass
from pathlib import Path

from qcade import checks
from qcade.cli.worlds import World, WorldOptions
from qcade.evaluation.inspection import inspect_env
from qcade.runs.recorder import Recorder


@dataclass
class Play(WorldOptions):
    """Play a world by keyboard, with your return beside the optimum. Esc quits."""

    world: World
    """A short name, a Gymnasium id or a map file."""
    seed: int | None = None
    """The seed of the first episode."""

    record: Path | None = None
    """A folder to add your episodes to, as demonstrations for `qcade pretrain`."""

    def run(self) -> None:
        from qcade.cli.keyboard import KeyboardGame

        seed = None if self.seed is None else checks.integer("seed", self.seed)
        levels = "test" if self.record is None else "train"  # a network is scored on the test set
        env = self.make(self.world, levels, defaults={"render_mode": "rgb_array"})
        recorder = None if self.record is None else Recorder(env, self.record.expanduser())
        KeyboardGame(inspect_env(env), f"qcade: {self.world}", recorder).run(seed)
