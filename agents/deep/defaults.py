"""Settings that suit each kind of env, unless it has its own."""

import copy
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.utils import LinearSchedule

from qcade.agents.deep.networks import BYTE_EXTRACTORS, scalar_network
from qcade.evaluation.inspection import EnvFacts

_ANY_ENV: dict[str, Any] = {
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
FINITE = {**_ANY_ENV, "learning_rate": 1e-3, "steps_per_update": 8, "exploration_final_eps": 0.2}
_PQN: dict[str, Any] = {
    "gamma": 0.99,
    "trace_decay": 0.9,
    "learning_rate": {"start": 1e-3, "end": 0.0, "end_fraction": 1.0},
    "rollout_size": 1024,
    "batch_size": 128,
    "n_epochs": 2,
    "max_grad_norm": 10.0,
    "max_td_error": None,
    "exploration_fraction": 0.2,
    "exploration_initial_eps": 1.0,
    "exploration_final_eps": 0.05,
}
# Any λ above 0 would charge the greedy policy for the falls that exploring causes.
_PQN_FINITE: dict[str, Any] = {"trace_decay": 0.0, "exploration_final_eps": 0.3}
_PQN_PIXELS = {
    "trace_decay": 0.65,
    "learning_rate": {"start": 2.5e-4, "end": 0.0, "end_fraction": 1.0},
}
PIXELS = {
    "learning_rate": 2.5e-4,
    "batch_size": 32,
    "buffer_size": 50_000,
    "target_update_interval": 1000,
}


def default_settings(facts: EnvFacts, space: spaces.Space) -> dict[str, Any]:
    """`space` is the model's own, after any wrappers."""
    settings = _layered(facts, space, _ANY_ENV, FINITE, PIXELS, facts.settings.dqn)
    if isinstance(space, spaces.Dict):
        settings["n_steps"] = 1  # SB3's buffer for these has no other
    return settings


def pqn_settings(facts: EnvFacts, space: spaces.Space) -> dict[str, Any]:
    return _layered(facts, space, _PQN, _PQN_FINITE, _PQN_PIXELS, facts.settings.pqn)


def _layered(
    facts: EnvFacts, space: spaces.Space, usual: Mapping[str, Any], finite: Mapping[str, Any],
    pixels: Mapping[str, Any], own: Mapping[str, Any],
) -> dict[str, Any]:  # fmt: skip
    settings = {
        **usual,
        **(finite if _is_finite(facts) else {}),
        **(pixels if is_image_space(space) else {}),
        **own,
    }
    if isinstance(settings["learning_rate"], dict):
        settings["learning_rate"] = LinearSchedule(**settings["learning_rate"])
    return settings


def _is_finite(facts: EnvFacts) -> bool:
    return facts.tabular or facts.settings.finite


def network_settings(
    facts: EnvFacts, space: spaces.Space, policy: Any, given: dict[str, Any] | None
) -> dict[str, Any]:
    """A model's `policy_kwargs`. Those given mean what they do in SB3, and in stored runs."""
    network = _default_network(facts, space, policy) if given is None else given
    return scalar_network(space) | network


def _default_network(facts: EnvFacts, space: spaces.Space, policy: Any) -> dict[str, Any]:
    tuned = copy.deepcopy(facts.settings.networks.get(policy, {}))
    if name := tuned.get("features_extractor_class"):  # it is built for the env's own frames
        if facts.observation_wrappers or space != facts.env.unwrapped.observation_space:
            return {}
        return {**tuned, "features_extractor_class": BYTE_EXTRACTORS[name]}
    if tuned:
        return tuned
    if policy == "MlpPolicy" and isinstance(space, spaces.Box) and _is_finite(facts):
        return {"net_arch": [128] * 3}  # SB3's two layers of 64 cannot draw a map from coordinates
    return {}
