"""`qcade solve`"""

from dataclasses import dataclass
from typing import Literal

from qcade.agents.planning import solve
from qcade.agents.tables import inspect_env
from qcade.cli import output
from qcade.cli.reporting import show_report
from qcade.cli.worlds import World, WorldOptions


@dataclass
class Solve(WorldOptions):
    """Find a world's optimal policy, and show what it earns."""

    world: World
    """A short name, a Gymnasium id or a map file."""
    gamma: float = 0.99
    """The discount, from 0 to 1."""
    method: Literal["value_iteration", "policy_iteration"] = "value_iteration"
    """Both give the same values."""
    json: bool = False
    """Print the report as JSON."""

    def run(self) -> None:
        env = self.make(self.world)
        with output.progress_bar("solving", None):
            mdp = inspect_env(env).require_table()
            best = solve(mdp, self.gamma, self.method)
        starts = mdp.start > 0
        value = float(mdp.start[starts] @ best.v[starts])
        if not self.json:
            output.say(
                f"{self.world}: {mdp.num_states:,} states, {mdp.num_actions} actions", "bold"
            )
            output.say(
                f"value of the start at gamma {best.gamma:g}: {value:.6g} ± {best.error:.1g}\n"
            )
        extras = {"gamma": best.gamma, "start_value": value, "error": best.error}
        show_report(best, env, self.json, extras)
