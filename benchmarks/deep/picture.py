"""Unseen levels cleared against time."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_LINES = (  # the experiment, its label, a colour that the colour-blind can tell apart, and a dash
    ("pretrain default", "qcade.pretrain, given the answers", "#0072B2", "-"),
    ("scratch pqn", "qcade.PQN", "#D55E00", "-"),
    ("scratch dqn", "qcade.DQN", "#009E73", "--"),
    ("scratch ppo", "stock SB3 PPO, tuned", "#444444", ":"),
)


def draw(results: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes, legend = figure.subplots(), {}
    for name, label, colour, dash in _LINES:
        for run in results.get(name, {}).values():
            seconds = [0, *(point["seconds"] for point in run["curve"])]
            shares = [0, *(100 * point["normal"] for point in run["curve"])]
            [legend[label]] = axes.plot(seconds, shares, dash, color=colour, linewidth=1.1)
    axes.set(xlabel="seconds of one core", xlim=(0, None), ylim=(0, 101))
    axes.set(ylabel="unseen normal levels cleared, %", title="One line for each seed")
    axes.grid(alpha=0.25)
    axes.legend(legend.values(), legend, loc="lower right")
    figure.savefig(path, dpi=110)
