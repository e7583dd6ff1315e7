"""Many seeds at once, across cores."""

import threading
import warnings
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Self

import numpy as np

from qcade import checks
from qcade.threads import cores

if TYPE_CHECKING:
    from qcade.agents.tabular.agent import TabularAgent


class Population(list["TabularAgent"]):
    """A list of agents that learn together. Each learns what it would have learned alone."""

    @property
    def q(self) -> np.ndarray:
        """The agents' Q-tables, [agents, S, A]."""
        return np.stack([agent.q for agent in self])

    def learn(self, steps: int, evaluate_every: int | None = None) -> Self:
        """As `TabularAgent.learn`, for that many steps each."""
        stopping = threading.Event()

        def run(agent: "TabularAgent") -> None:
            if not stopping.is_set():
                agent.learn_quietly(steps, evaluate_every, lambda _: not stopping.is_set())

        if all(agent.compiled for agent in self):
            with ThreadPoolExecutor(cores()) as pool:
                try:
                    # `pool.map` would wake this thread for each agent, and it needs a core too.
                    runs = [pool.submit(run, agent) for agent in self]
                    for each in wait(runs, return_when=FIRST_EXCEPTION).done:
                        each.result()
                finally:
                    stopping.set()
        else:  # they take turns on the one env
            for agent in self:
                run(agent)
        out_of_reach = self and self[0].facts.warn_if_too_short(self[0].max_episode_steps)
        if steps and not out_of_reach and (lost := sum(agent.found_no_reward for agent in self)):
            warn_of_no_reward(f"{lost} of the {len(self)} agents")
        return self


def warn_of_no_reward(who: str) -> None:
    warnings.warn(
        f"{who} never found a positive reward, so there was nothing to aim for. Learn for more "
        "steps, explore more (try ConfidenceBonus), raise max_episode_steps, or shrink the world",
        checks.QcadeWarning,
        stacklevel=3,
    )
