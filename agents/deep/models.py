"""A deep learner for any env, with the policy and the envs that suit it."""

from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.deep import devices, zoo
from qcade.agents.deep.dqn import DQN
from qcade.agents.deep.learner import training_envs
from qcade.agents.deep.pqn import PQN
from qcade.agents.deep.replay import refuse_scalar

_LEAST_SIDE = 36  # of an image that NatureCNN's convolutions fit in


def dqn(env: gym.Env, **settings: Any) -> DQN:
    return DQN(_dqn_policy_for(env), training_envs(env), **settings)


def pqn(env: gym.Env, **settings: Any) -> PQN:
    return PQN(_policy_for(env), training_envs(env, "pqn"), **settings)


def stock_dqn(env: gym.Env, device: str = "auto", **settings: Any) -> stable_baselines3.DQN:
    refuse_scalar(env.observation_space, "SB3's DQN")
    policy, spec = _dqn_policy_for(env), env.unwrapped.spec
    tuned = zoo.ATARI if policy == "CnnPolicy" else zoo.hyperparams.get(spec.id if spec else "", {})
    tuned = {name: value for name, value in tuned.items() if name not in ("policy", "n_timesteps")}
    return stable_baselines3.DQN(policy, env, device=devices.resolve(device), **tuned | settings)


def _dqn_policy_for(env: gym.Env) -> str:
    if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.start:
        raise ValueError(f"a DQN needs Discrete actions, numbered from 0, not {env.action_space}")
    if isinstance(env.observation_space, gym.spaces.Tuple):
        raise ValueError(
            "a DQN takes no Tuple observations. Use pqn, a tabular agent or FlattenObservation"
        )
    return _policy_for(env)


def _policy_for(env: gym.Env) -> str:
    space = env.observation_space
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return "MultiInputPolicy"
    if not is_image_space(space):
        return "MlpPolicy"
    shorter_side = sorted(space.shape or ())[1]  # the channels are fewer still
    return "CnnPolicy" if shorter_side >= _LEAST_SIDE else "MlpPolicy"
