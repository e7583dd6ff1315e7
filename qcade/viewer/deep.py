"""Watching a DQN learn."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from qcade.evaluation.values import network_values, q_table
from qcade.runs.callbacks import Keeper
from qcade.viewer.pacing import Pacer
from qcade.viewer.screen import Moment
from qcade.viewer.tabular import StatePictures


class DeepLesson(BaseCallback):
    """It shows the first of the model's envs, and the keeper's checks as the curve."""

    def __init__(self, pacer: Pacer, keeper: Keeper) -> None:
        super().__init__()
        self._screen, self._pacer, self._keeper = pacer.screen, pacer, keeper
        self._pictures, self._due = StatePictures(pacer.screen.facts), 0
        pacer.look = self.look

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._due:
            self._due = self.num_timesteps + self._pacer.next_steps()
        return True

    def look(self) -> Moment:
        model: Any = self.model
        facts, best = self._screen.facts, self._keeper.best
        optimum = None if best is None or facts.is_platformer else best.optimal_return
        moment = Moment(f"DQN: {model.num_timesteps:,} steps", None, None)
        moment.curve = self._keeper.checks, model._total_timesteps, optimum
        moment.lines = [f"It explores with ε = {model.exploration_rate:.2f}."]
        if facts.is_platformer:
            envs = getattr(model.env, "vector_env", None)
            moment.picture = facts.base.picture() if envs is None else envs.picture(0)
            seen = self.locals.get("new_obs", model._last_obs)
            [moment.values] = network_values(model, seen[:1])
        else:
            moment.q, moment.state = q_table(model, facts), int(facts.base.s)
            moment.values = moment.q[moment.state]
            moment.picture = None if self._screen.panel else self._pictures(moment.state)
        return moment
