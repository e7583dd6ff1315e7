"""Settings that suit each kind of world. They were tuned on training and validation levels."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule

from qcade.agents.deep.networks import Fovea
from qcade.evaluation.inspection import EnvFacts

TOTAL_TIMESTEPS = 150_000
_ANY_WORLD: dict[str, Any] = {
    "learning_rate": 5e-4,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "batch_size": 128,
    "target_update_interval": 500,
    "exploration_steps": 20_000,
    "exploration_final_eps": 0.05,
    "n_steps": 1,
    "steps_per_update": 4,
}
FINITE = {**_ANY_WORLD, "learning_rate": 1e-3, "steps_per_update": 8, "exploration_final_eps": 0.2}
PIXELS = {
    "learning_rate": 2.5e-4,
    "batch_size": 32,
    "buffer_size": 50_000,
    "target_update_interval": 1000,
}
_PLATFORMER = {
    "learning_rate": LinearSchedule(6e-4, 5e-5, 1.0),
    "buffer_size": 200_000,
    "learning_starts": 5000,
    "batch_size": 128,
    "target_update_interval": 4000,
    "exploration_steps": 80_000,
    "exploration_final_eps": 0.02,
    "n_steps": 3,
    "steps_per_update": 32,
}


def default_settings(facts: EnvFacts, space: spaces.Space) -> dict[str, Any]:
    """`space` is the model's own, after any wrappers."""
    settings = dict(_ANY_WORLD)
    if not facts.is_platformer and not facts.no_table:
        settings.update(FINITE)
    if is_image_space(space):
        settings.update(PIXELS)
    if facts.is_platformer:
        settings.update(_PLATFORMER)
    if isinstance(space, spaces.Dict):
        settings["n_steps"] = 1  # SB3's buffer for these has no other
    return settings


def default_network(facts: EnvFacts, space: spaces.Space, policy: Any) -> dict[str, Any]:
    """The `policy_kwargs` of a model that was given none."""
    gray = facts.is_platformer and not facts.altered and facts.base.games.kind == "gray"
    if gray and policy == "CnnPolicy":
        return {"features_extractor_class": Fovea, "net_arch": [192, 192]}
    if facts.is_platformer and policy == "MlpPolicy" and not isinstance(space, spaces.Discrete):
        return {"net_arch": [256, 256]}
    if policy == "MlpPolicy" and isinstance(space, spaces.Box) and not facts.no_table:
        return {"net_arch": [128] * 3}  # SB3's two layers of 64 cannot draw a map from coordinates
    return {}
