"""`qcade play`"""

from dataclasses import dataclass

from qcade import checks
from qcade.cli.options import Count, Folder, World
from qcade.cli.worlds import WorldCommand
from qcade.evaluation.inspection import inspect_env
from qcade.runs.recorder import Recorder


@dataclass
class Play(WorldCommand):
    """Play an environment by keyboard, with your return beside the optimum. Esc quits."""

    world: World
    """A name from `qcade list`, any Gymnasium id, or a map file."""
    seed: Count = None
    """The random seed of the first episode. Default: a new one each time."""
    record: Folder = None
    """Add your episodes to this folder, as demonstrations for `qcade pretrain`."""

    def run(self) -> None:
        from qcade.cli.keyboard import KeyboardGame

        seed = None if self.seed is None else checks.integer("seed", self.seed)
        levels = "test" if self.record is None else "train"  # a network is scored on the test set
        env = self.make(self.world, levels, defaults={"render_mode": "rgb_array"})
        recorder = None if self.record is None else Recorder(env, self.record.expanduser())
        KeyboardGame(inspect_env(env), f"qcade: {self.world}", recorder).run(seed)
