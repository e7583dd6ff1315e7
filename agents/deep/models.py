"""A DQN for any world, with the policy and the envs that suit it."""

from typing import Any

import gymnasium as gym
import stable_baselines3
from stable_baselines3.common.preprocessing import is_image_space

from qcade.agents.deep import devices, zoo
from qcade.agents.deep.defaults import TOTAL_TIMESTEPS
from qcade.agents.deep.dqn import DQN
from qcade.evaluation.inspection import EnvFacts, inspect_env

_PLATFORMER_ENVS = 32


def default_steps(facts: EnvFacts) -> int:
    if not facts.is_platformer:
        return TOTAL_TIMESTEPS
    world = facts.base.world
    # Past easy, a network clears next to no unseen level in its first half million steps.
    return 1_200_000 if len(world.numbers) > 1 and world.difficulty != "easy" else 400_000


def training_envs(env: gym.Env, agent: str) -> Any:
    """Our DQN plays many levels at once, since its network is cheaper in batches."""
    facts = inspect_env(env)
    if agent != "dqn" or not facts.sees_levels or facts.altered or facts.watched:
        return env
    limit = facts.limit or -1
    return gym.make_vec(
        facts.base.spec.id, _PLATFORMER_ENVS, max_episode_steps=limit, **facts.base.arguments
    )


def new_model(
    agent: str, env: gym.Env, device: str = "auto", many_envs: bool = True, **settings: Any
) -> stable_baselines3.DQN:
    """`agent` is dqn or sb3-dqn."""
    space, facts = env.observation_space, inspect_env(env)
    if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.start:
        raise ValueError(f"a DQN needs Discrete actions, numbered from 0, not {env.action_space}")
    if isinstance(space, gym.spaces.Tuple):
        raise ValueError(
            "SB3 takes no Tuple observations. Use a tabular agent, or FlattenObservation"
        )
    policy = "CnnPolicy" if is_image_space(space) else "MlpPolicy"
    policy = "MultiInputPolicy" if isinstance(space, gym.spaces.Dict) else policy
    if agent == "dqn":
        return DQN(
            policy, training_envs(env, agent) if many_envs else env, device=device, **settings
        )
    tuned = (
        zoo.ATARI
        if policy == "CnnPolicy"
        else zoo.hyperparams.get(facts.base.spec and facts.base.spec.id, {})
    )
    tuned = {name: value for name, value in tuned.items() if name not in ("policy", "n_timesteps")}
    return stable_baselines3.DQN(
        policy, env, device=devices.resolve(device), **{**tuned, **settings}
    )
