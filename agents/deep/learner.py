"""What our deep Q-learners share on top of SB3's `BaseAlgorithm`."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

from qcade import checks
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.anchor import Anchor
from qcade.agents.deep.cuda_graphs import Graphed
from qcade.agents.deep.q_function import QFunction
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import inspect_env, limited

CLIPPING = ("reward_clip", "reward_clip_doubling")


class QLearner(BaseAlgorithm):
    q_net: Any
    anchor: dict[str, Any] | None  # plain data, so that stock SB3 can load the zip
    pretraining: dict[str, Any] | None
    mixed_precision: bool
    gamma: float
    lifetime_steps = 0  # over all calls to `learn`
    reward_clip: float | None = None
    reward_clip_doubling = 150_000
    default_gamma: float | None = None  # the γ that the defaults chose, if the user gave none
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

    def _take_defaults(self, defaults: dict[str, Any], given: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in defaults.items() if name not in given})
        self.default_gamma = None if "gamma" in given else self.gamma

    def _check_shared_settings(self) -> None:
        if not callable(self.learning_rate):
            checks.number("learning_rate", self.learning_rate, 0)
        if self.reward_clip is not None:
            self.reward_clip = checks.number("reward_clip", self.reward_clip, 1e-300)
        doubling = checks.integer("reward_clip_doubling", self.reward_clip_doubling, 1)
        self.reward_clip_doubling = doubling

    def _prepare(self) -> None:
        """Build what is derived from the network and never saved."""
        self._online = QFunction(self.q_net, self.mixed_precision)
        self._exact = QFunction(self.q_net, mixed_precision=False)  # the same on every machine
        self._anchor = None if self.anchor is None else Anchor(self.anchor, self)
        self._graph: tuple[list[Any], Graphed] | None = None

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_online", "_exact", "_anchor", "_graph"]

    def _graphed(self, backward: Callable[..., Any], stock: bool, *networks: QFunction) -> Graphed:
        """On a card it runs as a CUDA graph, which holds until a callback changes a network."""
        inspections = [network.inspection for network in networks]
        if self._graph is None or self._graph[0] != inspections:
            is_ours = type(self).__module__.startswith("qcade.")
            self._graph = inspections, Graphed(backward, self.q_net, stock and is_ours)
        return self._graph[1]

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
