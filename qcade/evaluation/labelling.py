"""`with_answer_key`: the exact values in each step's `info`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from qcade.envs.vector import autoreset_mode_of
from qcade.evaluation.answer_key import MAX_BYTES, AnswerKey
from qcade.jit import kernel


def with_answer_key(
    env: Any, gamma: float = 0.99, noise: float = 0.0, max_bytes: float = MAX_BYTES
) -> Any:
    """Wrap an env so that `info` has exact labels. Its `AnswerKey` is `env.answer_key`.

    `q_star` is Q* for the observation that is returned: [A], or [N, A]. After a step,
    `action_regret` is V* - Q* of the action that was chosen, in the state that it was chosen in.

    Args:
        env: An env or a Gymnasium vector env. For an SB3 VecEnv, wrap each of its envs.
        gamma: The discount factor.
        noise: As for `AnswerKey`.
        max_bytes: As for `AnswerKey`.
    """
    if not isinstance(env, gym.Env | VectorEnv):
        raise TypeError(
            f"expected a Gymnasium env or vector env, not {type(env).__name__}. For SB3, use "
            "make_vec_env(..., wrapper_class=qcade.with_answer_key)"
        )
    kind = LabelledVectorEnv if isinstance(env, VectorEnv) else LabelledEnv
    return kind(env, gamma, noise, max_bytes)  # type: ignore[arg-type]


class LabelledEnv(gym.Wrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env, gamma: float, noise: float, max_bytes: float) -> None:
        settings = {"gamma": gamma, "noise": noise, "max_bytes": max_bytes}
        gym.utils.RecordConstructorArgs.__init__(self, **settings)  # type: ignore[arg-type]
        super().__init__(env)
        self.answer_key = AnswerKey(env, **settings)
        self._known: tuple[bytes, np.ndarray] = b"", np.empty(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, "q_star": self._q().copy()}

    def step(self, action: Any) -> Any:
        before = self._q().tolist()  # the user may have set the state since the last step
        *result, info = self.env.step(action)
        best, chosen = max(before), before[int(action)]
        regret = best - chosen if best > chosen else 0.0  # both may be -inf
        return *result, {**info, "q_star": self._q().copy(), "action_regret": regret}

    def _q(self) -> np.ndarray:
        if (state := self.answer_key.state().tobytes()) != self._known[0]:
            self._known = state, self.answer_key.q()
        return self._known[1]


class LabelledVectorEnv(VectorWrapper):
    def __init__(self, env: VectorEnv, gamma: float, noise: float, max_bytes: float) -> None:
        super().__init__(env)
        self.answer_key = AnswerKey(env, gamma, noise, max_bytes)
        self.autoreset_mode = autoreset_mode_of(env)
        self._all = np.ones(self.num_envs, bool)
        self._acting = self._all.copy()  # the step after an end only resets

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self._acting[(options or {}).get("reset_mask", self._all)] = True
        observations, info = self.env.reset(seed=seed, options=options)
        return observations, self._label(info)

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        regrets, acting = np.empty(self.num_envs), self._acting
        _regrets(self._q, np.asarray(actions, np.int64), acting, regrets)
        info["action_regret"], info["_action_regret"] = regrets, acting.copy()
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._acting = ~(terminated | truncated)
        elif "final_info" in info:  # where the last step of an episode has its `info`
            ended = {"action_regret": info["action_regret"], "_action_regret": info["_final_info"]}
            info["final_info"].update(ended)
        return observations, rewards, terminated, truncated, self._label(info)

    def _label(self, info: dict[str, Any]) -> dict[str, Any]:
        self._q = self.answer_key.q()
        info["q_star"], info["_q_star"] = self._q.copy(), self._all.copy()
        return info


@kernel
def _regrets(q: np.ndarray, actions: np.ndarray, acting: np.ndarray, out: np.ndarray) -> None:
    """The envs have checked the actions of those that are acting."""
    for i in range(len(out)):
        out[i] = 0.0
        for action in range(q.shape[1] if acting[i] else 0):
            if q[i, action] > q[i, actions[i]]:  # both may be -inf
                out[i] = max(out[i], q[i, action] - q[i, actions[i]])
