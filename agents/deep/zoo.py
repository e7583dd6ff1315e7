"""Settings for stock SB3 DQN on our ids, in the form that rl-zoo's `--conf-file` reads."""

from typing import Any

_FINITE = {
    "policy": "MlpPolicy",
    "n_timesteps": 150_000,
    "learning_rate": 1e-3,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "batch_size": 128,
    "train_freq": 8,
    "target_update_interval": 500,
    "exploration_fraction": 0.15,
    "exploration_final_eps": 0.2,
}
# rl-zoo's own for Atari, with a buffer that fits: 50,000 pairs of stacks take 2.8 GB.
ATARI: dict[str, Any] = {
    "policy": "CnnPolicy",
    "n_timesteps": 10_000_000,
    "learning_rate": 1e-4,
    "buffer_size": 50_000,
    "learning_starts": 100_000,
    "batch_size": 32,
    "train_freq": 4,
    "target_update_interval": 1000,
    "exploration_fraction": 0.1,
    "exploration_final_eps": 0.01,
}

_FINITE_WORLDS = (
    "CoinGrid", "Mushrooms", "MushroomForest", "CoinMaze", "FourByThree", "WindyGrid", "DynaMaze",
    "MaximisationBias", "RiverSwim", "MDP",
)  # fmt: skip
hyperparams: dict[str, dict[str, Any]] = {
    **{f"qcade/{name}-v0": dict(_FINITE) for name in _FINITE_WORLDS},
    "qcade/Platformer-v0": dict(ATARI),
}
