"""`qcade pretrain`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from qcade.agents.registry import LEARNERS
from qcade.cli import output
from qcade.cli.running import RunOptions
from qcade.evaluation.inspection import held_out, limited
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.saving import load, save
from qcade.runs.stopping import Checkpoints, on_stop


@dataclass
class Pretrain(RunOptions):
    """Teach a Q-network from the answer key, a trained agent or demonstrations, and save it."""

    agent: Literal["dqn", "sb3-dqn"] = "dqn"
    """qcade's DQN, or the stock one of Stable-Baselines3."""
    teacher: Path | None = None
    """A run folder whose agent teaches, in place of the answer key."""
    demonstrations: Path | None = None
    """A folder from `qcade play --record`, in place of the answer key."""
    minari: str | None = None
    """The id of a local Minari dataset, in place of the answer key."""
    updates: int | None = None
    """How many gradient steps. By default that follows the number of examples."""
    levels: int | None = None
    """How many platformer levels to solve for labels. The default is 360."""
    noise: float | None = None
    """The chance of a random action under which the answer key is solved. The default is 0.1 for
    the Platformer, and otherwise 0."""
    anchor: Literal["sample", "copy", "none"] = "sample"
    """What keeps later learning close: labelled examples, or a frozen copy of the network."""

    def run(self) -> None:
        if [self.teacher, self.demonstrations, self.minari].count(None) < 2:
            raise ValueError("give one of --teacher, --demonstrations and --minari")
        with self.reserved_folder(f"pretrained-{self.agent}") as folder:
            self._pretrain(folder)

    def _pretrain(self, folder: Path) -> None:
        from qcade.agents.pretraining.pretrain import pretrain

        env = limited(self.make(self.world))
        teacher = self.teacher and load(self.teacher, device=self.device)
        shown = Demonstrations.from_minari(self.minari) if self.minari else self.demonstrations
        gamma: dict[str, Any] = {} if self.gamma is None else {"gamma": self.gamma}
        model = LEARNERS[self.agent].make(env, device=self.device, seed=self.seed or 0, **gamma)
        checkpoints = Checkpoints(lambda: save(model, folder, overwrite=True))

        def keep() -> None:
            if getattr(model, "pretraining", None) is not None:
                checkpoints.save()
                output.show_warning(f"stopped, and saved to {folder}")

        with on_stop(keep):
            pretrain(
                model, teacher, shown, updates=self.updates, levels=self.levels, noise=self.noise,
                anchor=self.anchor, callback=lambda _: checkpoints.save_if_due(),
            )  # fmt: skip
            checkpoints.save()
        self.report(model, held_out(env, "test"), folder)
