"""Settings for stock SB3 DQN on our ids, in the form that rl-zoo's `--conf-file` reads."""

from typing import Any

import gymnasium as gym

from qcade.agents.deep.defaults import FINITE, PIXELS
from qcade.envs.registration import SUMMARIES
from qcade.envs.settings import Budget

_NOT_SB3S = ("steps_per_update", "exploration_steps", "n_steps")
_FINITE = {
    **{name: value for name, value in FINITE.items() if name not in _NOT_SB3S},
    "policy": "MlpPolicy",
    "n_timesteps": Budget().steps,
    "train_freq": FINITE["steps_per_update"],
    "exploration_fraction": 0.15,
}
# rl-zoo's own for Atari, with a buffer that fits: 50,000 pairs of stacks take 2.8 GB.
ATARI: dict[str, Any] = {
    **PIXELS,
    "policy": "CnnPolicy",
    "n_timesteps": 10_000_000,
    "learning_rate": 1e-4,
    "learning_starts": 100_000,
    "train_freq": 4,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.01,
}

hyperparams: dict[str, dict[str, Any]] = {
    env_id: dict(_FINITE if gym.spec(env_id).kwargs.get("world") else ATARI) for env_id in SUMMARIES
}
