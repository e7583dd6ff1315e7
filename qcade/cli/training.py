"""`qcade train`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qcade.agents.progress import progress_bar
from qcade.agents.storage import DEEP_AGENTS, agent_name, load, save
from qcade.agents.storage.folders import check_destination
from qcade.agents.storage.runs import check_same_world
from qcade.agents.tables import inspect_env, other_levels
from qcade.agents.tabular import AGENTS, TabularAgent
from qcade.agents.tabular.exploration import EXPLORATIONS, Exploration
from qcade.cli import INTERRUPTED, output
from qcade.cli.running import RunOptions
from qcade.cli.worlds import PLATFORMER, identify
from qcade.envs import checks


@dataclass
class Train(RunOptions):
    """Train an agent, save it, and show how far from optimal it is. Ctrl-C keeps the work."""

    agent: str | None = None
    """q-learning, sarsa, dqn or sb3-dqn. The default is dqn for the Platformer, else q-learning."""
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

    def run(self) -> int:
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
        steps = None if self.steps is None else checks.integer("steps", self.steps)
        return (
            self._train_table(name, steps) if name in AGENTS else self._train_network(name, steps)
        )

    def _train_table(self, name: str, steps: int | None) -> int:
        steps, env = (
            1_000_000 if steps is None else steps,
            self.make(self.world, levels=0, obs="index"),
        )
        settings = self._settings(exploration=self.exploration and _exploration(self.exploration))
        agent = (
            self._resumed(self.folder(name), env, settings)
            if self.resume
            else AGENTS[name](env, **{"seed": 0, **settings})
        )
        replace = self.overwrite or self.resume
        # Before learning, so that no work is lost to a folder that cannot take it.
        check_destination(self.folder(name), replace)

        before, interrupted = agent.steps, False
        with progress_bar(name, steps) as show:
            try:
                agent.learn(steps, callback=lambda _: show(agent.steps - before, _remark(agent)))
            except KeyboardInterrupt:
                interrupted = True
        folder = save(agent, self.folder(name), replace)
        if interrupted:
            return _stopped(agent.steps, folder)
        self.report(agent, env, folder)
        return 0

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

        with progress_bar(name, steps) as show:
            keeper = runs.Keeper(
                folder, self.make_limited(self.world), self.resume, self.overwrite,
                lambda now, best: show(now - before, f"{now:,} steps, best {best.mean_return:.3g}"),
            )  # fmt: skip
            try:
                steps -= runs.refill(model, steps) if self.resume else 0
                model.learn(steps, callback=keeper, reset_num_timesteps=False)
            except KeyboardInterrupt:
                if keeper.best is None:
                    raise
                keeper.init_callback(model)
                keeper.checkpoint()
                return _stopped(model.num_timesteps, folder)
        self.report(load(folder, env, self.device), other_levels(env, "test"), folder)
        return 0

    def _settings(self, **more: Any) -> dict[str, Any]:
        settings = {
            "seed": self.seed,
            "gamma": self.gamma,
            "learning_rate": self.learning_rate,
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


def _exploration(text: str) -> Exploration:
    name, equals, amount = text.partition("=")
    rule: Any = EXPLORATIONS[checks.choice("exploration", name, EXPLORATIONS)]
    try:
        return rule(*[float(amount)] if equals else [])
    except ValueError as error:
        raise ValueError(f"--exploration {text}: {error}") from None


def _remark(agent: TabularAgent) -> str:
    recent = agent.episode_returns[-100:]
    lately = f", lately {recent.mean():.3g} an episode" if len(recent) else ""
    return f"{agent.steps:,} steps{lately}"
