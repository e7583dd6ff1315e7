"""`qcade pretrain`"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym

from qcade.agents.registry import LEARNERS
from qcade.cli import output
from qcade.cli.running import RunOptions, refuse_changes
from qcade.evaluation.inspection import held_out, inspect_env, limited
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.saving import CHECKPOINT, SavedRun, save
from qcade.runs.stopping import Checkpoints, on_stop


@dataclass
class Pretrain(RunOptions):
    """Teach a Q-network from the answer key, a trained agent or demonstrations, and save it."""

    agent: Literal["dqn", "pqn", "sb3-dqn"] | None = None
    """qcade's DQN (the default) or PQN, or the stock DQN of Stable-Baselines3."""
    teacher: Path | None = None
    """A run folder whose agent teaches, in place of the answer key."""
    demonstrations: Path | None = None
    """A folder from `qcade play --record`, in place of the answer key."""
    minari: str | None = None
    """The id of a local Minari dataset, in place of the answer key."""
    updates: int | None = None
    """How many gradient steps. By default that follows the number of examples."""
    resume: bool = False
    """Go on with the run in --out, with its own settings: to the end of its schedule, or for
    --updates more."""
    levels: int | None = None
    """In a game with levels, use only so many. By default each round meets new ones."""
    noise: float | None = None
    """The chance of a random action under which the answer key is solved. The default is 0.22 for
    the Platformer, 0.04 for the Overworld, and otherwise 0."""
    anchor: Literal["sample", "copy", "none"] | None = None
    """What keeps later learning close: labelled examples (the default), or a frozen copy of the
    network."""

    def run(self) -> None:
        if [self.teacher, self.demonstrations, self.minari].count(None) < 2:
            raise ValueError("give one of --teacher, --demonstrations and --minari")
        with self.reserved_folder(f"pretrained-{self.agent or 'dqn'}", self.resume) as folder:
            self._pretrain(folder)

    def _pretrain(self, folder: Path) -> None:
        from qcade.agents.pretraining.pretrain import pretrain

        saved = SavedRun(folder) if self.resume else None
        teaching, shown = SavedRun(self.teacher) if self.teacher else None, self._demonstrations()
        env = limited(self.make(self.world, defaults={**self._view(saved or teaching, shown)}))
        teacher = teaching and teaching.agent(device=self.device)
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
                model, teacher, shown, updates=self.updates, levels=self.levels, variants=variants,
                noise=self.noise, anchor=self.anchor, resume=self.resume,
                callback=lambda _: checkpoints.save_if_due(),
            )  # fmt: skip
            checkpoints.save()
        self.report(model, held_out(env, "test"), folder)

    def _demonstrations(self) -> Demonstrations | None:
        if self.minari:
            return Demonstrations.from_minari(self.minari)
        return Demonstrations.load(self.demonstrations) if self.demonstrations else None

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
        return {name: recorded[name] for name in ("obs", "look") if name in recorded}

    def _variants(self, env: gym.Env) -> Sequence[Mapping[str, Any]] | None:
        """All that the game has, on its training levels, unless one was chosen."""
        facts, given = inspect_env(env), self.arguments(self.world)[1]
        variants = facts.settings.variants if facts.game and facts.game.endless else ()
        return None if any(given.keys() & each.keys() for each in variants) else variants

    def _new_model(self, env: gym.Env) -> Any:
        gamma: dict[str, Any] = {} if self.gamma is None else {"gamma": self.gamma}
        learner = LEARNERS[self.agent or "dqn"]
        return learner.make(env, device=self.device, seed=self.seed or 0, **gamma)

    def _saved_model(self, saved: SavedRun, env: gym.Env) -> Any:
        from qcade.agents.deep.learner import training_envs

        refuse_changes(agent=(self.agent, saved.agent_name))
        if saved.learner.tabular or (saved.folder / CHECKPOINT).exists():
            raise ValueError(
                f"the run in {saved.folder} is from qcade train. Go on with qcade train --resume"
            )
        saved.check_same_world(env)
        many = saved.description["n_envs"] > 1
        model = saved.agent(training_envs(env, saved.agent_name) if many else env, self.device)
        refuse_changes(seed=(self.seed, model.seed), gamma=(self.gamma, model.gamma))
        return model
