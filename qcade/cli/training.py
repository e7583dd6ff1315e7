"""`qcade train`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from qcade.agents.progress import progress_bar
from qcade.agents.storage import DEEP_AGENTS, agent_name, load, save
from qcade.agents.storage.folders import check_destination
from qcade.agents.storage.runs import check_same_world
from qcade.agents.tables import inspect_env, other_levels
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.agents.tabular.exploration import exploration_named
from qcade.cli import INTERRUPTED, output
from qcade.cli.running import RunOptions
from qcade.cli.worlds import PLATFORMER, identify
from qcade.envs import checks


@dataclass
class Train(RunOptions):
    """Train an agent, save it, and show how far from optimal it is. Ctrl-C keeps the work."""

    agent: str | None = None
    """One from `qcade list`. The default is dqn for the Platformer, else q-learning."""
    steps: float | None = None
    """How many steps to learn from: 1,000,000 for a table, and 150,000 or, on the Platformer,
    400,000 for a network."""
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
        if self.resume:
            if self.out is None:
                raise ValueError("--resume needs the run's folder: give it as --out")
            if not self.out.expanduser().exists():
                raise FileNotFoundError(f"there is no run folder at {self.out}")
            own = agent_name(self.out)
            _refuse_changes(agent=(self.agent and name, own))
            name = own
        for option in self._options():
            if option not in getattr(AGENTS.get(name), "options", ()):
                raise ValueError(f"{name} has no --{option.replace('_', '-')}")
        steps = None if self.steps is None else checks.integer("steps", self.steps)
        return (
            self._train_table(name, steps) if name in AGENTS else self._train_network(name, steps)
        )

    def _train_table(self, name: str, steps: int | None) -> int:
        steps, env = (
            1_000_000 if steps is None else steps,
            self.make(self.world, levels=0, obs="index"),
        )
        settings = self._settings(
            exploration=self.exploration and exploration_named(self.exploration)
        )
        agent = (
            self._resumed(self.folder(name), env, settings)
            if self.resume
            else AGENTS[name](env, **{"seed": 0, **settings})
        )
        replace = self.overwrite or self.resume
        # Before learning, so that no work is lost to a folder that cannot take it.
        check_destination(self.folder(name), replace)

        before, interrupted = agent.steps, False
        screen, pacer = self._viewer(env, agent.gamma, steps)
        with progress_bar(name, steps, shown=pacer is None) as show:
            try:
                if pacer is not None:
                    from qcade.viewer.tables import TableLesson

                    lesson = TableLesson(agent, screen, steps)
                    lesson.run(pacer, _curve_interval(agent, steps))
                agent.learn(
                    before + steps - agent.steps, _curve_interval(agent, steps),
                    lambda _: show(agent.steps - before, _remark(agent)),
                )  # fmt: skip
            except KeyboardInterrupt:
                interrupted = True
        folder = save(agent, self.folder(name), replace)
        if interrupted:
            return _stopped(agent.steps, folder)
        self.report(agent, env, folder)
        if pacer is not None:
            pacer.finish(lesson.look)
        return 0

    def _viewer(self, env: gym.Env, gamma: float, steps: int) -> tuple[Any, Any]:
        if not (self.watch or self.gif):
            return None, None
        from qcade.viewer.pacing import Film, Live
        from qcade.viewer.screen import Screen

        facts = inspect_env(env)
        if facts.no_table and not facts.is_platformer:
            raise ValueError(f"the viewer needs a world with an answer key: {facts.no_table}")
        screen = Screen(facts, gamma)
        if self.gif is not None:
            return screen, Film(screen, self.gif.expanduser(), steps)
        return screen, Live(screen, f"qcade: {self.world}")

    def _train_network(self, name: str, steps: int | None) -> int:
        if self.exploration is not None:
            raise ValueError("--exploration is for the tabular agents")
        from qcade.agents.deep import runs

        env, folder = self.make_limited(self.world), self.folder(name)
        if self.resume:
            check_same_world(folder, env)
            model = self._resumed(
                runs.latest(folder), runs.training_envs(env, name), self._settings()
            )
        else:
            model = runs.new_model(name, env, self.device, **{"seed": 0, **self._settings()})
        check_destination(folder, self.overwrite or self.resume)
        before, unfinished = model.num_timesteps, model._total_timesteps - model.num_timesteps
        if steps is None:
            steps = unfinished if unfinished > 0 else runs.default_steps(inspect_env(env))

        screen, pacer = self._viewer(env, model.gamma, steps)
        with progress_bar(name, steps) as show:
            keeper = runs.Keeper(
                folder, self.make_limited(self.world), self.resume, self.overwrite,
                lambda now, best: show(now - before, f"{now:,} steps, best {best.mean_return:.3g}"),
            )  # fmt: skip
            callbacks: list[Any] = [keeper]
            if pacer is not None:
                from qcade.viewer.networks import NetworkLesson

                callbacks.append(NetworkLesson(screen, pacer, keeper))
            try:
                steps -= runs.refill(model, steps) if self.resume else 0
                model.learn(steps, callback=callbacks, reset_num_timesteps=False)
            except KeyboardInterrupt:
                if keeper.best is None:
                    raise
                keeper.init_callback(model)
                keeper.checkpoint()
                return _stopped(model.num_timesteps, folder)
        judged = other_levels(self.make_limited(self.world), "test")
        self.report(load(folder, judged, self.device), judged, folder, keeper.checks)
        if pacer is not None:
            pacer.finish(callbacks[-1].look)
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

    def _resumed(self, folder: Path, env: Any, settings: dict[str, Any]) -> Any:
        agent = load(folder, env, self.device)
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
