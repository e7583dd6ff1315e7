"""The pictures that `train` and `pretrain` leave in a run folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.agents.tabular import TabularAgent
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policies import as_policy
from qcade.plots.curves import curves_figure, plot_series
from qcade.plots.maps import values_figure

_MOST_STATES = 200_000


def leave_plots(
    agent: Any, env: gym.Env, folder: Path, checks: Sequence[tuple[int, float]]
) -> None:
    """`checks` are a network's steps and returns at each validation."""
    facts, figures = inspect_env(env), {}
    mdp = None if facts.game else facts.mdp
    if mdp is not None and mdp.num_states <= _MOST_STATES and as_policy(agent, env).has_values:
        figures["values"] = values_figure(agent, env)
    if isinstance(agent, TabularAgent):
        figures["learning"] = curves_figure(agent, env if figures else None)
    if checks:
        steps, returns = np.array(checks).T
        figures["learning"] = _line("return at validation", "steps", steps, returns)
    if losses := (getattr(agent, "pretraining", None) or {}).get("loss"):
        updates = np.linspace(0, agent.pretraining["updates"], len(losses) + 1)[1:]
        figures["pretraining"] = _line("loss", "updates", updates, losses)
        figures["pretraining"].axes[0].set_yscale("log")
    for name, figure in figures.items():
        figure.savefig(folder / f"qcade-{name}.png")


def _line(title: str, across: str, x: np.ndarray, y: Any) -> Any:
    return plot_series({title: {"": (x, np.array([y]))}}, across)
