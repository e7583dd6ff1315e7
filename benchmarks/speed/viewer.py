"""The viewer's row of the speed benchmark, which may not import the viewer itself."""

import os
import time
from typing import Any

import gymnasium as gym

from qcade.agents.tabular import QLearning
from qcade.benchmarks.speed.timing import serve
from qcade.viewer.pacing import SPEEDS, Live
from qcade.viewer.screen import Screen
from qcade.viewer.tabular import TabularView


def viewer(side: int) -> float:
    """The mean seconds of a frame at full speed with its learning, in a hidden window."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    rows = ["C" + "." * (side - 2) + "G", *["." * side] * (side - 1)]
    agent = QLearning(gym.make("qcade/CoinGrid-v0", layout=rows, slip=0.1), seed=0)
    agent.learn(100_000).step()
    screen, frames = Screen(agent.facts, agent.gamma), []
    pacer, draw = Live(screen, "qcade", len(SPEEDS) - 1), screen.draw

    def timed(*arguments: Any) -> Any:
        frames.append(time.perf_counter())
        return draw(*arguments)

    vars(screen)["draw"] = timed
    TabularView(agent, pacer, 40_000_000).run(None)
    return (frames[-1] - frames[1]) / (len(frames) - 2)


if __name__ == "__main__":
    serve(globals())
