"""Test levels cleared against wall time."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_LINES = (  # the experiment, its label, a colour that the colour-blind can tell apart, and a dash
    ("pretrain", "qcade.pretrain, given the answers\non normal training levels", "#0072B2", "-"),
    ("scratch {}", "qcade.DQN from scratch", "#D55E00", "--"),
    ("stock {}", "stock SB3 DQN, Atari settings", "#444444", ":"),
)


def draw(results: dict[str, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(9.5, 3.9), layout="constrained")
    legend = {}
    for axes, difficulty in zip(
        figure.subplots(1, 2, sharey=True, sharex=True), ("easy", "normal"), strict=True
    ):
        for name, label, colour, dash in _LINES:
            for run in results.get(name.format(difficulty), {}).values():
                minutes = [point["seconds"] / 60 for point in run["curve"]]
                shares = [100 * point[difficulty] for point in run["curve"]]
                [legend[label]] = axes.plot(minutes, shares, dash, color=colour)
        axes.set(title=f"{difficulty} test levels", xlabel="minutes of wall time", ylim=(-3, 103))
        axes.grid(alpha=0.25)
    figure.axes[0].set(ylabel="cleared, % (one line for each seed)", xlim=(0, None))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
