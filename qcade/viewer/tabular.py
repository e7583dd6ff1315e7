"""Watching a tabular agent learn. Watching changes nothing of what it learns."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any

from qcade.agents.tabular import TabularAgent
from qcade.agents.tabular.agent import Update
from qcade.mdp.returns import exact_optimum
from qcade.viewer.pacing import Live, Pacer
from qcade.viewer.pen import brief
from qcade.viewer.screen import Moment


class TabularView:
    def __init__(self, agent: TabularAgent, pacer: Pacer, steps: int) -> None:
        self.agent, self.screen, self.until = agent, pacer.screen, agent.steps + steps
        self._pacer, pacer.look = pacer, self.look
        self._key, self._mdp = agent.facts.require_key(), agent.facts.require_mdp()
        self._optimum = exact_optimum(self._mdp, agent.max_episode_steps)
        self._points: list[tuple[int, float]] = []
        self._measure_at = 0.0
        self._update: Update | None = None

    def run(
        self, evaluate_every: int | None, callback: Callable[[Any], object] | None = None
    ) -> None:
        agent = self.agent
        if isinstance(self._pacer, Live) and agent.steps < self.until:
            _compile(agent)
        while agent.steps < self.until:
            steps = min(self._pacer.next_steps(), self.until - agent.steps)
            agent.learn_quietly(steps - 1, evaluate_every, callback)
            self._update = update = agent.step(evaluate_every)
            if (rows := agent.facts.rows) is not None:  # it is shown in a state that looks the same
                self._update = update._replace(
                    state=int((rows == update.state).argmax()),
                    next_state=int((rows == update.next_state).argmax()),
                )
            if callback is not None:
                callback(agent)

    def look(self) -> Moment:
        agent, update = self.agent, self._update
        self._measure()
        state = int(self._mdp.start.argmax()) if update is None else update.next_state
        title = f"{agent.name}: {agent.steps:,} steps, {agent.episodes:,} episodes"
        q, visits = agent.facts.by_state(agent.q), agent.facts.by_state(agent.visits)
        moment = Moment(title, state, q[state], q=q, visits=visits)
        if update is not None and not math.isnan(update.bootstrap):
            moment.updated = update.state, update.action
        moment.curve = self._points, self.until, self._optimum
        moment.lines = [] if update is None else equation(agent, update, self.screen.names)
        if not self.screen.panel:
            moment.picture = self._key.picture_of(self._key.states_at(self._key.levels[0], state))
        return moment

    def _measure(self) -> None:
        """At every 2% more steps, as far as that takes under a tenth of the time."""
        agent, began = self.agent, time.perf_counter()
        last = self._points[-1][0] if self._points else -1
        due = agent.steps > 1.02 * last and began >= self._measure_at
        if due or last < agent.steps == self.until:
            self._points.append((agent.steps, agent.greedy_return()))
            self._measure_at = began + 10 * (time.perf_counter() - began) * (last >= 0)


def _compile(agent: TabularAgent) -> None:
    """A copy learns before the window opens, which would otherwise freeze at the first steps."""
    twin = copy.deepcopy(agent, {id(shared): shared for shared in (agent.facts, agent.env)})
    twin.step()
    twin.learn_quietly(1)


def equation(agent: TabularAgent, update: Update, names: tuple[str, ...]) -> list[str]:
    """The last update in symbols, and with its numbers filled in."""
    ending = ", and the episode ended" * update.terminated
    where, action = agent.facts.description.state_name(update.state), names[update.action]
    told = f"s = {where};  a = {action};  r = {brief(update.reward)}{ending}"
    if math.isnan(update.bootstrap):
        return [told, agent.remark]
    terms = update.old, update.learning_rate, update.reward, agent.gamma, update.bootstrap
    old, rate, reward, gamma, bootstrap, new = (brief(term, 4) for term in (*terms, update.new))
    old, bootstrap = (f"({text})" if text.startswith("-") else text for text in (old, bootstrap))
    return [
        told,
        f"Q(s, a) := Q(s, a) + α [r + γ {agent.bootstrap} - Q(s, a)]      {agent.remark}",
        f"            = {old} + {rate} × [{reward} + {gamma} × {bootstrap} - {old}]  =  {new}",
    ]
