"""`qcade train`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gymnasium as gym

from qcade import checks
from qcade.agents.registry import LEARNERS, with_constants
from qcade.agents.tabular import TabularAgent
from qcade.agents.tabular.exploration import exploration_named
from qcade.cli import output, rehearsal
from qcade.cli.options import Count, File, Flag, Name, Number, Steps, shown_as
from qcade.cli.running import LearningOptions, RunCommand, refuse_changes
from qcade.cli.worlds import game_of, identify
from qcade.evaluation.inspection import held_out, inspect_env, limited
from qcade.evaluation.report import Report
from qcade.progress import progress_bar
from qcade.runs.saving import SavedRun, load, save
from qcade.runs.stopping import Checkpoints, on_stop

if TYPE_CHECKING:
    from qcade.viewer.pacing import Pacer

_SETTINGS = ("seed", "gamma", "alpha", "learning_rate", "epsilon", "exploration")
_OPTIONS = ("trace_decay", "planning_steps")  # that only some agents have


@dataclass
class TrainingOptions(LearningOptions):
    agent: Name = None
    """An algorithm from `qcade list`. Default: q-learning, or pqn in a scrolling game."""
    steps: Steps = None
    """How many environment steps to learn from, as in 5000 or 1e6. With --resume, how many more.
    Default: 1,000,000 for a tabular agent, and from 150,000 to several million for a network.
    A network that was stopped and is resumed finishes the steps that it was given."""
    alpha: Number = None
    """A constant learning rate α, such as 0.1 for a tabular agent or 0.001 for a network.
    Default: the agent's own, which for a tabular agent decays."""
    learning_rate: Number = None
    """Another name for --alpha."""
    epsilon: Number = None
    """Explore ε-greedily with this constant chance of a random action, from 0 to 1.
    Default: an ε that decays."""
    exploration: Annotated[str | None, shown_as("RULE[=X]")] = None
    """How a tabular agent explores: epsilon-greedy (the default), softmax or confidence-bonus.
    The amount decays, unless you give a constant, as in softmax=2."""
    trace_decay: Number = None
    """λ, for sarsa-lambda and q-lambda (default: 0.7) and for pqn."""
    planning_steps: Count = None
    """Planning updates after each real step, for dyna-q (default: 5) and r-max (default: 8)."""


@dataclass
class DisplayOptions:
    watch: Flag = False
    """Show the learning in a window. Closing it lets the rest run at full speed."""
    gif: File = None
    """Save the same view as a GIF, with no window."""


@dataclass(kw_only=True)
class Train(RunCommand):
    """Train an agent, save it, and show how far from optimal it is. Ctrl-C keeps the work."""

    learning: TrainingOptions
    display: DisplayOptions

    def run(self) -> None:
        if self.display.watch and self.display.gif:
            raise ValueError("give --watch or --gif, not both")
        rehearsal.start(rehearsal.report, identify(self.world)[0])
        usual = "q-learning"
        if self.learning.agent is None and game_of(self.world):
            usual = inspect_env(self.make(self.world)).settings.agent
        name = checks.choice("agent", (self.learning.agent or usual).lower(), LEARNERS)
        with self.reserved_folder(name) as folder:
            saved = SavedRun(folder) if self.saving.resume else None
            if saved is not None:
                refuse_changes(agent=(self.learning.agent and name, saved.agent_name))
                name = saved.agent_name
            for option in self._given(*_OPTIONS):
                if option not in getattr(LEARNERS[name].kind, "options", ()):
                    raise ValueError(f"{name} has no --{option.replace('_', '-')}")
            steps = (
                None
                if self.learning.steps is None
                else checks.integer("steps", self.learning.steps)
            )
            train = self._train_table if LEARNERS[name].tabular else self._train_network
            if pacer := train(name, folder, saved, steps):
                pacer.finish()

    def _train_table(
        self, name: str, folder: Path, saved: SavedRun | None, asked: int | None
    ) -> "Pacer | None":
        own_limit = {"max_episode_steps": saved.limit} if saved else None
        env = self.make(self.world, tabular=True, defaults=own_limit)
        agent, steps = self._learner(name, saved, env), 1_000_000 if asked is None else asked
        if saved is not None:
            agent.max_episode_steps = self._asked_limit() or agent.max_episode_steps
        before, every = agent.steps, _curve_interval(agent, steps)
        pacer = self._pacer(env, agent.gamma, steps)
        checkpoints = Checkpoints(lambda: save(agent, folder, overwrite=True))

        def keep() -> None:
            if agent.steps > before:
                checkpoints.save()
                _tell_of_stop(agent.steps, folder)

        def after_slice(_: TabularAgent) -> None:
            show(agent.steps - before, _remark(agent))
            checkpoints.save_if_due()

        with on_stop(keep), progress_bar(name, steps, shown=pacer is None) as show:
            if pacer is not None:
                from qcade.viewer.tabular import TabularView

                TabularView(agent, pacer, steps).run(every, after_slice)
            agent.learn(before + steps - agent.steps, every, after_slice)
            checkpoints.save()
        self.report(agent, env, folder)
        return pacer

    def _train_network(
        self, name: str, folder: Path, saved: SavedRun | None, steps: int | None
    ) -> "Pacer | None":
        if self.learning.exploration is not None:
            raise ValueError("--exploration is for the tabular agents. A network takes --epsilon")
        from stable_baselines3.common.logger import Logger

        from qcade.agents.deep.learner import resuming_seed, training_envs
        from qcade.runs.callbacks import KeepBest, latest

        view = (
            saved.view if saved else inspect_env(self.make(self.world)).settings.network_arguments
        )
        env, eval_env = (limited(self.make(self.world, defaults={**view})) for _ in range(2))
        if saved is None:
            model = self._learner(name, None, env, device=self.learning.device)
        else:
            limit = self._asked_limit()
            saved.check_same_world(env, *["max_episode_steps"] * bool(limit))
            envs = training_envs(env, name) if saved.description["n_envs"] > 1 else env
            model = self._learner(name, latest(saved), envs)
            if limit:  # the best network so far may stay the best
                saved.save_with_limit(limit)
        model.set_logger(Logger(None, []))  # SB3's own would leave an empty temporary folder
        before, unfinished = model.num_timesteps, model._total_timesteps - model.num_timesteps
        if steps is None:
            steps = unfinished if unfinished > 0 else inspect_env(env).settings.budget(name).steps

        def keep() -> None:
            if keep_best.best is not None:
                keep_best.init_callback(model)
                keep_best.checkpoints.save()
                _tell_of_stop(model.num_timesteps, folder)

        def after_step(now: int, best: Report) -> None:
            show(now - before, f"{now:,} steps, best {best.mean_return:.3g}")

        pacer = self._pacer(env, model.gamma, steps)
        keep_best = KeepBest(folder, eval_env, self.saving.resume, after_step)
        callbacks: list[Any] = [keep_best]
        if pacer is not None:
            from qcade.viewer.deep import ViewerCallback

            callbacks.append(ViewerCallback(pacer, keep_best))
        with on_stop(keep), progress_bar(name, steps) as show:
            if self.saving.resume:
                model.set_random_seed(resuming_seed(model))
            model.learn(steps, callback=callbacks, reset_num_timesteps=False)
        best = load(folder, eval_env, self.learning.device)
        self.report(best, held_out(eval_env, "test"), folder, keep_best.checks)
        return pacer

    def _learner(self, name: str, saved: SavedRun | None, env: Any, **more: Any) -> Any:
        """A new one, or the saved one if no setting that was given differs from its own."""
        given = self._given(*_SETTINGS, *_OPTIONS)
        settings = _settings(name, given)
        if saved is None:
            return LEARNERS[name].make(env, **{"seed": 0, **settings, **more})
        agent = saved.agent(env, self.learning.device)
        for option, value in given.items():
            for key in _settings(name, {option: value}):
                refuse_changes(**{option: (settings[key], getattr(agent, key))})
        return agent

    def _given(self, *names: str) -> dict[str, Any]:
        values = vars(self.learning)
        return {name: values[name] for name in names if values[name] is not None}

    def _asked_limit(self) -> int | None:
        return self.arguments(self.world)[1].get("max_episode_steps")

    def _pacer(self, env: gym.Env, gamma: float, steps: int) -> "Pacer | None":
        if not (self.display.watch or self.display.gif):
            return None
        from qcade.viewer.pacing import pacer_for

        return pacer_for(inspect_env(env), gamma, steps, self.display.gif, f"qcade: {self.world}")


def _settings(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of that agent's constructor."""
    settings = with_constants(options, LEARNERS[name].tabular)
    if "exploration" in settings:
        settings["exploration"] = exploration_named(settings["exploration"])
    return settings


def _tell_of_stop(steps: int, folder: Path) -> None:
    output.show_warning(
        f"stopped after {steps:,} steps, and saved. To go on, train the same world "
        f"with --resume --out {folder}"
    )


def _curve_interval(agent: TabularAgent, steps: int) -> int | None:
    """Fifty exact points for the picture, where they cost next to nothing."""
    mdp = agent.facts.mdp
    cheap = mdp is not None and len(mdp.probability) * agent.max_episode_steps <= 5_000_000
    return max(1, steps // 50) if cheap else None


def _remark(agent: TabularAgent) -> str:
    recent = agent.episode_returns[-100:]
    lately = f", lately {recent.mean():.3g} an episode" if len(recent) else ""
    return f"{agent.steps:,} steps{lately}"
