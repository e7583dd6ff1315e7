"""Running statistics, which would drift away from under a network that was fitted to them."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from qcade.agents.deep.datasets import Examples
from qcade.evaluation.batches import SB3Normalize
from qcade.evaluation.inspection import EnvFacts

_SAMPLES, _AT_ONCE = 4096, 256
# From one bound of an observation to the other. At 10, rare tiles drowned the others out.
_MOST_DEVIATIONS = 4


def normalizers(facts: EnvFacts) -> list[Any]:
    """Those whose statistics are still running, the innermost first."""
    return [
        wrapper
        for wrapper in facts.observation_wrappers
        if (isinstance(wrapper, SB3Normalize) and wrapper.layer.training)
        or (isinstance(wrapper, gym.wrappers.NormalizeObservation) and wrapper.update_running_mean)
    ]


def settle(wrapper: Any, examples: Examples, envs: Any) -> None:
    """Take its statistics from examples of what it is shown, for good, in each of the `envs`."""
    statistics = (wrapper.layer if isinstance(wrapper, SB3Normalize) else wrapper).obs_rms
    if isinstance(statistics, dict):
        raise ValueError("pretrain needs VecNormalize's observations to be one array, not a Dict")
    numbers = np.random.default_rng(0).permutation(len(examples.q))[:_SAMPLES]
    for first in range(0, len(numbers), _AT_ONCE):
        statistics.update(examples.observations(numbers[first : first + _AT_ONCE]).astype(float))
    # Or whatever never varied in the examples would be magnified without bound on another level.
    space = wrapper.env.observation_space
    span = np.subtract(getattr(space, "high", 0), getattr(space, "low", 0), dtype=float)
    least = np.where(span < 1e6, span / _MOST_DEVIATIONS, 0) ** 2
    statistics.var = np.maximum(statistics.var, least)
    if not isinstance(wrapper, SB3Normalize):
        wrapper.update_running_mean = False
        if envs is not None:
            envs.env_method("set_wrapper_attr", "obs_rms", statistics)
            envs.env_method("set_wrapper_attr", "update_running_mean", False)


def freeze_vec_normalize(envs: Any) -> None:
    """The labels are in the env's own rewards, so those are what learning must go on with."""
    while (layer := unwrap_vec_normalize(envs)) is not None:
        layer.training = layer.norm_reward = False
        envs = layer.venv
