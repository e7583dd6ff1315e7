"""`qcade solve`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym

from qcade.cli import output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import World, WorldOptions, game_of
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.optimal import OptimalPolicy
from qcade.evaluation.planning import sweeps
from qcade.mdp.solver import solve_mdp
from qcade.progress import progress_bar


@dataclass
class Solve(WorldOptions):
    """Find a world's optimal policy, and show what it earns."""

    world: World
    """A short name, a Gymnasium id or a map file."""
    gamma: float | None = None
    """The discount, from 0 to 1. The default is 0.99, and 1 for the scrolling games."""
    method: Literal["value_iteration", "policy_iteration"] = "value_iteration"
    """Both give the same values."""
    watch: bool = False
    """Step through that method in a window, sweep by sweep. With --gif, save the sweeps instead."""
    evaluation_sweeps: int | None = None
    """When watching policy_iteration: evaluate each policy by this many sweeps, not exactly."""
    play: bool = False
    """Show an optimal episode in a window."""
    gif: Path | None = None
    """Save an optimal episode as a GIF or, with --watch, the sweeps."""
    seed: int = 0
    """The seed of that episode."""
    json: bool = False
    """Print the report as JSON."""

    def run(self) -> None:
        if self.evaluation_sweeps is not None and not self.watch:
            raise ValueError("--evaluation-sweeps is for --watch")
        gifs = [self.gif] if self.gif and not self.watch else []
        drawing = {"render_mode": "rgb_array"} if self.play or gifs else {}
        game = game_of(self.world)
        if game is None or game.small_levels or self.watch or self.method != "value_iteration":
            best, env = self._solve_mdp(drawing)
        else:
            best, env = self._solve_level(drawing, game.splits["test"][0])
        if drawing:
            from qcade.viewer.replay import watch

            for gif in [*gifs, *[None] * self.play]:
                watch(best, env, self.seed, gif, plain=True)

    def _solve_mdp(self, defaults: dict[str, Any]) -> tuple[Any, gym.Env]:
        with progress_bar("solving", None):
            env = self.make(self.world, tabular=True, defaults=defaults)
            facts = inspect_env(env)
            mdp, usual = facts.require_mdp(), facts.settings.solve_gamma
            best = solve_mdp(mdp, usual if self.gamma is None else self.gamma, self.method)
            how: Any = {"method": self.method, "evaluation_sweeps": self.evaluation_sweeps}
            watched = sweeps(facts, best.gamma, **how) if self.watch else None
        starts = mdp.start > 0
        value = float(mdp.start[starts] @ best.v[starts])
        if not self.json:
            size = f"{mdp.num_states:,} states, {mdp.num_actions} actions"
            worth = f"{value:.6g} ± {best.error:.1g}"
            output.say(f"{self.world}: {size}", "bold")
            output.say(f"value of the start at gamma {best.gamma:g}: {worth}\n")
        extras = {"gamma": best.gamma, "start_value": value, "error": best.error}
        show_report(best, env, self.json, extras)
        if watched is not None:
            from qcade.viewer.sweeps import watch_sweeps

            watch_sweeps(watched, best, self.gif, f"qcade: {self.world}")
        return best, env

    def _solve_level(self, defaults: dict[str, Any], usual_level: int) -> tuple[Any, gym.Env]:
        with progress_bar("solving", None):
            env = self.make(self.world, [usual_level], defaults=defaults)
            facts = inspect_env(env)
            if len(facts.require_key().levels) > 1:
                raise ValueError("each level is solved on its own. Choose one, as in --level 0")
            gamma = facts.settings.solve_gamma if self.gamma is None else self.gamma
            best = OptimalPolicy(env, gamma)
            value = best.start_value()
        if not self.json:
            output.say(self.world, "bold")
            output.say(f"value of the start at gamma {gamma:g}: {value:.6g}\n")
        show_report(best, env, self.json, {"gamma": gamma, "start_value": value}, draw=False)
        return best, env
