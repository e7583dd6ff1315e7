"""`qcade solve`"""

from dataclasses import dataclass
from typing import Any, Literal

import gymnasium as gym

from qcade.cli import output, rehearsal
from qcade.cli.options import Count, File, Flag, Number, Seed, World
from qcade.cli.reporting import show_report
from qcade.cli.worlds import WorldCommand, game_of, identify
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.optimal import OptimalPolicy
from qcade.evaluation.planning import sweeps
from qcade.mdp.solver import solve_mdp
from qcade.progress import progress_bar


@dataclass
class PlanningOptions:
    gamma: Number = None
    """The discount γ, from 0 to 1. Default: 0.99, or 1 in a scrolling game."""
    method: Literal["value_iteration", "policy_iteration"] = "value_iteration"
    """The algorithm. Both give the same values."""
    evaluation_sweeps: Count = None
    """With --watch and policy_iteration, evaluate each policy by this many sweeps, not exactly."""


@dataclass
class DisplayOptions:
    watch: Flag = False
    """Step through the algorithm in a window, sweep by sweep."""
    play: Flag = False
    """Show an episode of the optimal policy in a window."""
    gif: File = None
    """Save such an episode as a GIF or, with --watch, the sweeps."""
    seed: Seed = 0
    """The random seed of that episode."""


@dataclass
class Solve(WorldCommand):
    """Find an environment's optimal policy, and show its return."""

    world: World
    """A name from `qcade list`, any Gymnasium id, or a map file."""
    planning: PlanningOptions
    display: DisplayOptions
    json: Flag = False
    """Print the report as JSON."""

    def run(self) -> None:
        if self.planning.evaluation_sweeps is not None and not self.display.watch:
            raise ValueError("--evaluation-sweeps is for --watch")
        gifs = [self.display.gif] if self.display.gif and not self.display.watch else []
        drawing = {"render_mode": "rgb_array"} if self.display.play or gifs else {}
        game = game_of(self.world)
        if game:
            rehearsal.start(rehearsal.report, identify(self.world)[0])
        needs_mdp = self.display.watch or self.planning.method != "value_iteration"
        if game is None or game.small_levels or needs_mdp:
            best, env = self._solve_mdp(drawing)
        else:
            best, env = self._solve_level(drawing, game.splits["test"][0])
        if drawing:
            from qcade.viewer.replay import watch

            for gif in [*gifs, *[None] * self.display.play]:
                watch(best, env, self.display.seed, gif, plain=True)

    def _solve_mdp(self, defaults: dict[str, Any]) -> tuple[Any, gym.Env]:
        with progress_bar("solving", None):
            env = self.make(self.world, tabular=True, defaults=defaults)
            facts = inspect_env(env)
            mdp, usual = facts.require_mdp(), facts.settings.solve_gamma
            gamma = usual if self.planning.gamma is None else self.planning.gamma
            best = solve_mdp(mdp, gamma, self.planning.method)
            how: Any = {
                "method": self.planning.method,
                "evaluation_sweeps": self.planning.evaluation_sweeps,
            }
            watched = sweeps(facts, best.gamma, **how) if self.display.watch else None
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

            watch_sweeps(watched, best, self.display.gif, f"qcade: {self.world}")
        return best, env

    def _solve_level(self, defaults: dict[str, Any], usual_level: int) -> tuple[Any, gym.Env]:
        with progress_bar("solving", None):
            env = self.make(self.world, [usual_level], defaults=defaults)
            facts = inspect_env(env)
            if len(facts.require_key().levels) > 1:
                raise ValueError("each level is solved on its own. Choose one, as in --level 0")
            gamma = (
                facts.settings.solve_gamma if self.planning.gamma is None else self.planning.gamma
            )
            best = OptimalPolicy(env, gamma)
            value = best.start_value()
        if not self.json:
            output.say(self.world, "bold")
            output.say(f"value of the start at gamma {gamma:g}: {value:.6g}\n")
        show_report(best, env, self.json, {"gamma": gamma, "start_value": value}, draw=False)
        return best, env
