"""A network's values against the answer key, while it learns."""

import copy
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from qcade import checks
from qcade.evaluation.answer_key import MAX_BYTES, AnswerKey
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.networks import sb3_values


class AnswerKeyCallback(BaseCallback):
    """Logs a DQN's overestimation and regret against Q* at its own γ, under `answer_key/`.

    Each figure is a mean over the states that the envs were in since the last one, with the network
    as it is now, in the env's own rewards. Infinite values, which γ = 1 allows, are left out.

    - `overestimation`: max Q - V*. `overestimation/ACTION`: Q - Q* of that action.
    - `action_regret`: V* - Q* of the action taken. `action_regret/ACTION`: where it was that one.
    - `greedy_regret`: V* - Q* of the network's best action.

    Args:
        every: The transitions, over all envs, between two sets of figures.
        max_bytes: As for `AnswerKey`.

    Attributes:
        history: Each set of figures so far as a dict, with its `timesteps`.
    """

    def __init__(self, every: int = 1000, max_bytes: float = MAX_BYTES) -> None:
        super().__init__()
        self.every = checks.integer("every", every, 1)
        self.max_bytes = checks.number("max_bytes", max_bytes, 0)
        self.history: list[dict[str, float]] = []

    def _on_training_start(self) -> None:
        model: Any = self.model
        if not hasattr(model, "q_net"):
            raise TypeError(f"AnswerKeyCallback needs a Q-network; {type(model).__name__} has none")
        self._key = AnswerKey(model.env, model.gamma, max_bytes=self.max_bytes)
        self._names = inspect_env(model.env).action_names
        self._steps: list[tuple[Any, np.ndarray, np.ndarray]] = []
        self._look(model._last_obs)

    def _on_step(self) -> bool:
        self._steps.append((*self._before, np.array(self.locals["actions"])))
        self._look(self.locals["new_obs"])
        if len(self._steps) * self.model.n_envs >= self.every:
            self._log()
        return True

    def _on_training_end(self) -> None:
        if self._steps:
            self._log()

    def _look(self, observations: Any) -> None:
        """For the next step: a callback is called only once the envs have moved on."""
        self._before = copy.deepcopy(observations), self._key.q()

    def _log(self) -> None:
        seen, exact_rows, action_rows = zip(*self._steps, strict=True)
        exact, actions, self._steps = np.concatenate(exact_rows), np.concatenate(action_rows), []
        q = sb3_values(self.model, _joined(seen))
        if (vec_normalize := self.model.get_vec_normalize_env()) is not None:
            q = vec_normalize.unnormalize_reward(q)
        rows, best = np.arange(len(q)), exact.max(axis=1)
        with np.errstate(invalid="ignore"):  # -inf less -inf
            regrets = best[:, None] - exact
        samples = {
            "overestimation": q.max(axis=1) - best,
            "action_regret": regrets[rows, actions],
            "greedy_regret": regrets[rows, q.argmax(axis=1)],
        }
        for action, name in enumerate(self._names):
            samples[f"overestimation/{name}"] = q[:, action] - exact[:, action]
            samples[f"action_regret/{name}"] = regrets[actions == action, action]
        finite = {name: values[np.isfinite(values)] for name, values in samples.items()}
        means = {name: float(values.mean()) for name, values in finite.items() if len(values)}
        for name, mean in means.items():  # SB3's printed table has no room for every action
            hidden = ("stdout", "log") if "/" in name else None
            self.logger.record(f"answer_key/{name}", mean, exclude=hidden)
        self.history.append({"timesteps": self.num_timesteps, **means})


def _joined(batches: tuple[Any, ...]) -> Any:
    if isinstance(batches[0], dict):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)
