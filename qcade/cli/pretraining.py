"""`qcade pretrain`"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import gymnasium as gym

from qcade.agents.registry import LEARNERS
from qcade.cli import output
from qcade.cli.options import Count, Folder, Number, shown_as
from qcade.cli.running import LearningOptions, RunCommand, refuse_changes
from qcade.envs.solvable import VIEW_ARGUMENTS
from qcade.evaluation.inspection import held_out, inspect_env, limited
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.saving import CHECKPOINT, SavedRun, save
from qcade.runs.stopping import Checkpoints, on_stop


@dataclass
class PretrainingOptions(LearningOptions):
    gamma: Number = None
    """The discount γ, from 0 to 1. Default: 0.99."""
    agent: Annotated[Literal["dqn", "pqn", "sb3-dqn"] | None, shown_as("{dqn,pqn,sb3-dqn}")] = None
    """The network: qcade's DQN (the default) or PQN, or the stock DQN of Stable-Baselines3."""
    updates: Count = None
    """How many gradient steps to take. With --resume, how many more.
    Default: as many as suit the number of examples or, with --resume, as were left to do."""
    anchor: Annotated[Literal["sample", "copy", "none"] | None, shown_as("{sample,copy,none}")] = (
        None
    )
    """What keeps later fine-tuning from forgetting.
    That is a sample of the examples (the default), a frozen copy of the network, or nothing."""


@dataclass
class DataOptions:
    """By default the network learns the exact Q* of the answer key."""

    teacher: Folder = None
    """Learn from the agent in this run folder instead."""
    demonstrations: Folder = None
    """Learn from the episodes that `qcade play --record` saved in this folder instead."""
    minari: Annotated[str | None, shown_as("ID")] = None
    """Learn from this local Minari dataset instead."""
    levels: Count = None
    """In a game with levels, use only this many. Default: new levels in each round."""
    noise: Number = None
    """Compute Q* as if each action were replaced by a random one with this chance.
    Default: 0.22 for the Platformer, 0.04 for the Overworld, and otherwise 0."""


@dataclass(kw_only=True)
class Pretrain(RunCommand):
    """Teach a Q-network from the answer key, a trained agent or demonstrations, and save it."""

    learning: PretrainingOptions
    data: DataOptions

    def run(self) -> None:
        if [self.data.teacher, self.data.demonstrations, self.data.minari].count(None) < 2:
            raise ValueError("give one of --teacher, --demonstrations and --minari")
        with self.reserved_folder(f"pretrained-{self.learning.agent or 'dqn'}") as folder:
            self._pretrain(folder)

    def _pretrain(self, folder: Path) -> None:
        from qcade.agents.pretraining.pretrain import pretrain

        saved = SavedRun(folder) if self.saving.resume else None
        teaching = SavedRun(self.data.teacher) if self.data.teacher else None
        shown = self._demonstrations()
        env = limited(self.make(self.world, defaults={**self._view(saved or teaching, shown)}))
        teacher = teaching and teaching.agent(device=self.learning.device)
        model = self._new_model(env) if saved is None else self._saved_model(saved, env)
        variants = None if saved or teaching or shown else self._variants(env)
        checkpoints = Checkpoints(lambda: save(model, folder, overwrite=True))

        def keep() -> None:
            if record := getattr(model, "pretraining", None):
                checkpoints.save()
                output.show_warning(
                    f"stopped after {record['updates']:,} updates, and saved. To go on, pretrain "
                    f"the same world with --resume --out {folder}"
                )

        with on_stop(keep):
            pretrain(
                model, teacher, shown, updates=self.learning.updates, anchor=self.learning.anchor,
                levels=self.data.levels, noise=self.data.noise, variants=variants,
                resume=self.saving.resume,
                callback=lambda _: checkpoints.save_if_due(),
            )  # fmt: skip
            checkpoints.save()
        self.report(model, held_out(env, "test"), folder)

    def _demonstrations(self) -> Demonstrations | None:
        if self.data.minari:
            return Demonstrations.from_minari(self.data.minari)
        return Demonstrations.load(self.data.demonstrations) if self.data.demonstrations else None

    def _view(self, run: SavedRun | None, shown: Demonstrations | None) -> Mapping[str, Any]:
        """That of the stored run or episodes. A table can teach a network with any view."""
        usual = inspect_env(self.make(self.world))
        if usual.solvable is None or "obs" not in (usual.solvable.arguments or {}):
            return {}
        if run is not None and not run.learner.tabular:
            return run.view
        if shown is None:
            return usual.settings.network_arguments
        recorded = (shown.world or {}).get("arguments") or {}
        return {name: recorded[name] for name in VIEW_ARGUMENTS if name in recorded}

    def _variants(self, env: gym.Env) -> Sequence[Mapping[str, Any]] | None:
        """All that the game has, on its training levels, unless one was chosen."""
        facts, given = inspect_env(env), self.arguments(self.world)[1]
        variants = facts.settings.variants if facts.game and facts.game.endless else ()
        return None if any(given.keys() & each.keys() for each in variants) else variants

    def _new_model(self, env: gym.Env) -> Any:
        gamma: dict[str, Any] = (
            {} if self.learning.gamma is None else {"gamma": self.learning.gamma}
        )
        learner = LEARNERS[self.learning.agent or "dqn"]
        return learner.make(env, device=self.learning.device, seed=self.learning.seed or 0, **gamma)

    def _saved_model(self, saved: SavedRun, env: gym.Env) -> Any:
        from qcade.agents.deep.learner import training_envs

        refuse_changes(agent=(self.learning.agent, saved.agent_name))
        if saved.learner.tabular or (saved.folder / CHECKPOINT).exists():
            raise ValueError(
                f"the run in {saved.folder} is from qcade train. Go on with qcade train --resume"
            )
        saved.check_same_world(env)
        many = saved.description["n_envs"] > 1
        model = saved.agent(
            training_envs(env, saved.agent_name) if many else env, self.learning.device
        )
        refuse_changes(
            seed=(self.learning.seed, model.seed), gamma=(self.learning.gamma, model.gamma)
        )
        return model
