"""Watching a Q-network learn."""

from functools import cached_property
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from qcade.envs.solvable import SolvableEnv, states_of
from qcade.envs.vector import NativeVectorEnv
from qcade.evaluation.inspection import training_facts
from qcade.evaluation.policies import as_policy
from qcade.runs.callbacks import KeepBest
from qcade.viewer.pacing import Pacer
from qcade.viewer.screen import Moment


class ViewerCallback(BaseCallback):
    """It shows the first of the model's envs, and the validation returns as the curve."""

    def __init__(self, pacer: Pacer, keep_best: KeepBest) -> None:
        super().__init__()
        self._screen, self._pacer, self._keep_best = pacer.screen, pacer, keep_best
        self._due = 0
        pacer.look = self.look

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._due:
            self._due = self.num_timesteps + self._pacer.next_steps()
        return True

    @cached_property
    def _played(self) -> SolvableEnv:
        """The model may learn on copies of the screen's env."""
        return training_facts(self.model).require_key()

    def look(self) -> Moment:
        model: Any = self.model
        facts, best = self._screen.facts, self._keep_best.best
        optimum = None if best is None or not facts.tabular else best.optimal_return
        moment = Moment(f"{type(model).__name__}: {model.num_timesteps:,} steps", None, None)
        moment.curve = self._keep_best.checks, model._total_timesteps, optimum
        moment.lines = [f"It explores with ε = {model.exploration_rate:.2f}."]
        key, policy = facts.require_key(), as_policy(model, facts)
        envs: Any = getattr(model.env, "vector_env", None)
        state = self._played.state() if envs is None else states_of(envs)[0]
        [moment.values] = policy.values(facts.observe(state[None]))
        if facts.tabular and not key.splits:
            moment.q, moment.state = policy.q(), int(key.index(state))
        if self._screen.panel:
            return moment
        if envs is None:
            moment.picture = self._played.picture()
        elif isinstance(envs.unwrapped, NativeVectorEnv):  # its picture has the score too
            moment.picture = envs.unwrapped.picture(0)
        else:
            moment.picture = key.picture_of(state)
        return moment
