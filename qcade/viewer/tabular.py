"""Watching a tabular agent learn. Watching changes nothing of what it learns."""

import math
import time

import gymnasium as gym
import numpy as np

from qcade.agents.tabular import TabularAgent
from qcade.agents.tabular.agent import Update
from qcade.evaluation.atlas import state_name, world_of
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.returns import exact_optimum, exact_return
from qcade.viewer.pacing import Pacer
from qcade.viewer.pen import brief
from qcade.viewer.screen import Moment


class StatePictures:
    """The world in any state of its table, without moving the env that learns."""

    def __init__(self, facts: EnvFacts) -> None:
        self._facts, self._world = facts, world_of(facts)
        self._twin: gym.Env | None = None

    def __call__(self, state: int) -> np.ndarray:
        if self._facts.is_platformer:
            from qcade.envs.platformer.views import still

            return still(self._world, state)
        if hasattr(self._world, "scene"):
            return self._world.scene.picture(state)
        if self._twin is None:
            self._twin = gym.make(self._facts.base.spec, render_mode="rgb_array").unwrapped
            self._twin.reset()
        self._twin.s = state  # type: ignore[attr-defined]
        return np.asarray(self._twin.render())


class TabularLesson:
    def __init__(self, agent: TabularAgent, pacer: Pacer, steps: int) -> None:
        self.agent, self.screen, self.until = agent, pacer.screen, agent.steps + steps
        self._pacer, pacer.look = pacer, self.look
        self._mdp, self._pictures = agent.facts.require_table(), StatePictures(agent.facts)
        self._optimum = exact_optimum(self._mdp, agent.max_episode_steps)
        self._points: list[tuple[int, float]] = []
        self._measure_at = 0.0
        self._update: Update | None = None

    def run(self, evaluate_every: int | None) -> None:
        agent = self.agent
        while agent.steps < self.until:
            steps = min(self._pacer.next_steps(), self.until - agent.steps)
            agent.learn_quietly(steps - 1, evaluate_every)
            self._update = agent.step(evaluate_every)

    def look(self) -> Moment:
        agent, update = self.agent, self._update
        self._measure()
        state = int(self._mdp.start.argmax()) if update is None else update.next_state
        where = state if update is None or not update.terminated else update.state
        return Moment(
            f"{agent.name}: {agent.steps:,} steps, {agent.episodes:,} episodes",
            where,
            agent.q[where],
            None if self.screen.panel else self._pictures(state),
            agent.q,
            agent.visits,
            [] if update is None else equation(agent, update, self.screen.names),
            (self._points, self.until, self._optimum),
        )

    def _measure(self) -> None:
        """At every 2% more steps, as far as that takes under a tenth of the time."""
        agent, began = self.agent, time.perf_counter()
        last = self._points[-1][0] if self._points else -1
        due = agent.steps > 1.02 * last and began >= self._measure_at
        if due or last < agent.steps == self.until:
            worth = exact_return(self._mdp, agent.max_episode_steps, agent.policy)
            self._points.append((agent.steps, worth))
            self._measure_at = began + 10 * (time.perf_counter() - began) * (last >= 0)


def equation(agent: TabularAgent, update: Update, names: tuple[str, ...]) -> list[str]:
    """The last update in symbols, and with its numbers filled in."""
    ending = ", and the episode ended" * update.terminated
    where, action = state_name(agent.facts, update.state), names[update.action]
    told = f"s = {where};  a = {action};  r = {brief(update.reward)}{ending}"
    if math.isnan(update.bootstrap):
        return [told, agent.remark]
    old, rate, reward, gamma, bootstrap, new = (
        brief(value, 4)
        for value in (
            update.old,
            update.learning_rate,
            update.reward,
            agent.gamma,
            update.bootstrap,
            update.new,
        )
    )
    old, bootstrap = (f"({text})" if text.startswith("-") else text for text in (old, bootstrap))
    return [
        told,
        f"Q(s, a) := Q(s, a) + α [r + γ {agent.bootstrap} - Q(s, a)]      {agent.remark}",
        f"            = {old} + {rate} × [{reward} + {gamma} × {bootstrap} - {old}]  =  {new}",
    ]
