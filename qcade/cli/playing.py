"""`qcade play`"""

from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym

from qcade import checks
from qcade.cli.worlds import World, WorldOptions
from qcade.evaluation.inspection import inspect_env
from qcade.runs.demonstrations import Recorder
from qcade.runs.folders import MANIFEST, locked
from qcade.runs.stopping import uninterrupted


class SharedRecorder(Recorder):
    """Adds to a folder that other players may be adding to."""

    def __init__(self, env: gym.Env, folder: Path) -> None:
        self._manifest = folder / MANIFEST
        self._known = self._saved()
        super().__init__(env, folder)

    def end_episode(self) -> None:
        with uninterrupted(), locked(self._manifest.parent):
            if self._saved() != self._known:
                self.shown = Recorder(self.env, self.folder).shown
            super().end_episode()
            self._known = self._saved()

    def _saved(self) -> bytes | None:
        return self._manifest.read_bytes() if self._manifest.exists() else None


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
        recorder = None if self.record is None else SharedRecorder(env, self.record.expanduser())
        KeyboardGame(inspect_env(env), f"qcade: {self.world}", recorder).run(seed)
