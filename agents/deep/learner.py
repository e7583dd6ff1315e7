"""What our deep Q-learners share on top of SB3's `BaseAlgorithm`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from qcade import checks
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import inspect_env, limited

CLIPPING = ("reward_clip", "reward_clip_doubling")


class QLearner(BaseAlgorithm):
    anchor: dict[str, Any] | None  # plain data, so that stock SB3 can load the zip
    pretraining: dict[str, Any] | None
    mixed_precision: bool
    lifetime_steps = 0  # over all calls to `learn`
    reward_clip: float | None = None
    reward_clip_doubling = 150_000
    reseed_on_learn = False  # set by `qcade.load`, which leaves the global generators be

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = VecEnvAdapter(env) if isinstance(env, VectorEnv) else env
        if isinstance(env, gym.Env) and inspect_env(env).tabular:
            env = limited(env)
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def set_random_seed(self, seed: int | None = None) -> None:
        self.reseed_on_learn &= seed is None
        super().set_random_seed(seed)

    def _check_reward_clip(self) -> None:
        if self.reward_clip is not None:
            self.reward_clip = checks.number("reward_clip", self.reward_clip, 1e-300)
        doubling = checks.integer("reward_clip_doubling", self.reward_clip_doubling, 1)
        self.reward_clip_doubling = doubling

    def _clipped(self, rewards: np.ndarray) -> np.ndarray:
        """Within a bound that keeps doubling, so that in the end it learns the true values.

        A beginner who feels the whole cost of dying learns to stand still, and then sees nothing
        more to learn from. A pretrained network is past that.
        """
        if self.reward_clip is None or self.pretraining is not None:
            return rewards
        bound = self.reward_clip * 2 ** min(self.lifetime_steps / self.reward_clip_doubling, 100)
        return rewards.clip(-bound, bound)

    def _reseed_if_loaded(self) -> None:
        if self.reseed_on_learn:
            self.set_random_seed(resuming_seed(self))


def resuming_seed(model: BaseAlgorithm) -> int | None:
    """The same each time that a run goes on from one point, but not the seed of its first steps."""
    return None if model.seed is None else (model.seed + model.num_timesteps) % 2**32


def check_states(space: spaces.Space, observations: Any) -> None:
    """A state's index picks a column of weights, where a negative one would go unnoticed."""
    if isinstance(space, spaces.Discrete):
        checks.indices("observations", np.asarray(observations) - space.start, int(space.n))


def training_envs(env: gym.Env, learner: str = "dqn") -> Any:
    """As many envs like this one as suit the learner. One that is being watched stays alone."""
    facts = inspect_env(env)
    count = facts.settings.budget(learner).num_envs
    if count == 1 or facts.watched:
        return env
    key, is_tuple = facts.solvable, isinstance(env.observation_space, spaces.Tuple)
    as_made = not (facts.altered or facts.no_key or is_tuple)
    if as_made and key is not None and key.spec is not None and key.arguments is not None:
        return key.make_vec(count, facts.episode_limit(None))
    copies = copies_of(limited(env) if facts.tabular else env, count)
    return VecMonitor(DummyVecEnv([copies.pop] * count)) if copies else env
