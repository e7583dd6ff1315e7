"""`qcade train`"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from qcade.agents.inspection import inspect_env, limited, other_levels
from qcade.agents.progress import progress_bar
from qcade.agents.storage import DEEP_AGENTS, SavedRun, load, save
from qcade.agents.storage.folders import check_destination
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.agents.tabular.exploration import exploration_named
from qcade.cli import INTERRUPTED, output
from qcade.cli.running import RunOptions
from qcade.cli.worlds import PLATFORMER, identify
from qcade.envs import checks

if TYPE_CHECKING:
    from qcade.viewer.pacing import Pacer


@dataclass
class Train(RunOptions):
    """Train an agent, save it, and show how far from optimal it is. Ctrl-C keeps the work."""

    agent: str | None = None
    """One from `qcade list`. The default is dqn for the Platformer, else q-learning."""
    steps: float | None = None
    """How many steps to learn from: 1,000,000 for a table and 150,000 for a network. On the
    Platformer a network takes 1,200,000, or 400,000 for easy levels or a single one."""
    resume: bool = False
    """Go on with the run in --out, with its own settings, for --steps more. Without --steps, a
    network that was stopped finishes what it began."""
    learning_rate: float | None = None
    """A constant step size, in place of the agent's own."""
    exploration: str | None = None
    """For a table: epsilon-greedy (the default), softmax or confidence-bonus. It decays, unless you
    give a constant, as in epsilon-greedy=0.1."""
    trace_decay: float | None = None
    """λ, for sarsa-lambda and q-lambda. The default is 0.7."""
    planning_steps: int | None = None
    """For dyna-q. The default is 5."""
    watch: bool = False
    """Show the learning in a window. Closing it lets the rest run at full speed."""
    gif: Path | None = None
    """Save the same view as a GIF, with no window."""

    def run(self) -> int:
        if self.watch and self.gif:
            raise ValueError("give --watch or --gif, not both")
        usual = "dqn" if identify(self.world)[0] == PLATFORMER else "q-learning"
        name = checks.choice("agent", (self.agent or usual).lower(), [*AGENTS, *DEEP_AGENTS])
        saved = self._saved_run() if self.resume else None
        if saved is not None:
            _refuse_changes(agent=(self.agent and name, saved.agent_name))
            name = saved.agent_name
        for option in self._options():
            if option not in getattr(AGENTS.get(name), "options", ()):
                raise ValueError(f"{name} has no --{option.replace('_', '-')}")
        steps = None if self.steps is None else checks.integer("steps", self.steps)
        if name in AGENTS:
            return self._train_table(name, saved, 1_000_000 if steps is None else steps)
        return self._train_network(name, saved, steps)

    def _train_table(self, name: str, saved: SavedRun | None, steps: int) -> int:
        env = self.make(self.world, levels=0, obs="index")
        exploration = self.exploration and exploration_named(self.exploration)
        settings = self._settings(exploration=exploration)
        if saved is None:
            agent = AGENTS[name](env, **{"seed": 0, **settings})
        else:
            agent = self._resumed(saved, env, settings)
        replace = self.overwrite or self.resume
        # Before learning, so that no work is lost to a folder that cannot take it.
        check_destination(self.folder(name), replace)

        before, interrupted, every = agent.steps, False, _curve_interval(agent, steps)
        pacer = self._pacer(env, agent.gamma, steps)
        with progress_bar(name, steps, shown=pacer is None) as show:
            try:
                if pacer is not None:
                    from qcade.viewer.tabular import TabularLesson

                    TabularLesson(agent, pacer, steps).run(every)
                left = before + steps - agent.steps
                agent.learn(left, every, lambda _: show(agent.steps - before, _remark(agent)))
            except KeyboardInterrupt:
                interrupted = True
        folder = save(agent, self.folder(name), replace)
        if interrupted:
            return _stopped(agent.steps, folder)
        return self._end(pacer, agent, env, folder)

    def _train_network(self, name: str, saved: SavedRun | None, steps: int | None) -> int:
        if self.exploration is not None:
            raise ValueError("--exploration is for the tabular agents")
        from qcade.agents.deep import models
        from qcade.agents.deep.keeper import Keeper, latest, refill

        env, folder = limited(self.make(self.world)), self.folder(name)
        if saved is None:
            model = models.new_model(name, env, self.device, **{"seed": 0, **self._settings()})
        else:
            saved.check_same_world(env)
            model = self._resumed(latest(saved), models.training_envs(env, name), self._settings())
        check_destination(folder, self.overwrite or self.resume)
        before, unfinished = model.num_timesteps, model._total_timesteps - model.num_timesteps
        if steps is None:
            steps = unfinished if unfinished > 0 else models.default_steps(inspect_env(env))

        pacer, judged = self._pacer(env, model.gamma, steps), limited(self.make(self.world))
        with progress_bar(name, steps) as show:
            keeper = Keeper(
                folder, judged, self.resume, self.overwrite,
                lambda now, best: show(now - before, f"{now:,} steps, best {best.mean_return:.3g}"),
            )  # fmt: skip
            callbacks: list[Any] = [keeper]
            if pacer is not None:
                from qcade.viewer.deep import DeepLesson

                callbacks.append(DeepLesson(pacer, keeper))
            try:
                steps -= refill(model, steps) if self.resume else 0
                model.learn(steps, callback=callbacks, reset_num_timesteps=False)
            except KeyboardInterrupt:
                if keeper.best is None:
                    raise
                keeper.init_callback(model)
                keeper.checkpoint()
                return _stopped(model.num_timesteps, folder)
        judged = other_levels(judged, "test")
        return self._end(pacer, load(folder, judged, self.device), judged, folder, keeper.checks)

    def _saved_run(self) -> SavedRun:
        if self.out is None:
            raise ValueError("--resume needs the run's folder: give it as --out")
        return SavedRun(self.out.expanduser().absolute())  # never the shipped run of that name

    def _pacer(self, env: gym.Env, gamma: float, steps: int) -> "Pacer | None":
        if not (self.watch or self.gif):
            return None
        from qcade.viewer.pacing import pacer_for

        return pacer_for(inspect_env(env), gamma, steps, self.gif, f"qcade: {self.world}")

    def _end(self, pacer: "Pacer | None", *reported: Any) -> int:
        self.report(*reported)
        if pacer is not None:
            pacer.finish()
        return 0

    def _options(self) -> dict[str, Any]:
        options = {"trace_decay": self.trace_decay, "planning_steps": self.planning_steps}
        return {name: value for name, value in options.items() if value is not None}

    def _settings(self, **more: Any) -> dict[str, Any]:
        settings = {
            "seed": self.seed,
            "gamma": self.gamma,
            "learning_rate": self.learning_rate,
            **self._options(),
            **more,
        }
        return {key: value for key, value in settings.items() if value is not None}

    def _resumed(self, saved: SavedRun, env: Any, settings: dict[str, Any]) -> Any:
        agent = saved.agent(env, self.device)
        _refuse_changes(**{name: (value, getattr(agent, name)) for name, value in settings.items()})
        return agent


def _refuse_changes(**settings: tuple[Any, Any]) -> None:
    for name, (asked, own) in settings.items():
        if asked is not None and asked != own:
            option = name.replace("_", "-")
            raise ValueError(f"--resume keeps the run's own {option}, {own}. Leave out --{option}")


def _stopped(steps: int, folder: Path) -> int:
    output.show_warning(
        f"stopped after {steps:,} steps, and saved. To go on, train the same world "
        f"with --resume --out {folder}"
    )
    return INTERRUPTED


def _curve_interval(agent: TabularAgent, steps: int) -> int | None:
    """Fifty exact points for the picture, where they cost next to nothing."""
    mdp = None if agent.facts.is_platformer else agent.facts.mdp
    cheap = mdp is not None and len(mdp.probability) * agent.max_episode_steps <= 5_000_000
    return max(1, steps // 50) if cheap else None


def _remark(agent: TabularAgent) -> str:
    recent = agent.episode_returns[-100:]
    lately = f", lately {recent.mean():.3g} an episode" if len(recent) else ""
    return f"{agent.steps:,} steps{lately}"
