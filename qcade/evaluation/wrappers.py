"""What a wrapper can change."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers as stock

from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.batches import FrozenTransform, SB3FrameStack, full_name

# A wrapper of an unknown kind is a function of the observation once it has been in so many steps.
PLAYED_STEPS, REPEATS = 1000, 20

_TRANSPARENT = (stock.TimeLimit, stock.OrderEnforcing, stock.PassiveEnvChecker)
_WITH_MEMORY = (
    stock.DelayObservation, stock.FrameStackObservation, stock.NormalizeObservation,
    stock.TimeAwareObservation, SB3FrameStack,
)  # fmt: skip
_FUNCTIONS = (
    stock.DtypeObservation, stock.FilterObservation, stock.FlattenObservation,
    stock.GrayscaleObservation, stock.RescaleObservation, stock.ReshapeObservation,
    stock.ResizeObservation, FrozenTransform,
)  # fmt: skip
# By name, so that recognising a class never imports its package.
_LABELLED = "qcade.evaluation.labelling.LabelledEnv"
_RECORDERS = {
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
    "gymnasium.wrappers.rendering.HumanRendering",
    "gymnasium.wrappers.rendering.RecordVideo",
    "gymnasium.wrappers.rendering.RenderCollection",
    "stable_baselines3.common.monitor.Monitor",
}


def is_transparent(wrapper: gym.Wrapper) -> bool:
    return type(wrapper) in _TRANSPARENT or full_name(type(wrapper)) == _LABELLED


def records(wrapper: gym.Wrapper) -> bool:
    return full_name(type(wrapper)) in _RECORDERS


def changes_only_observations(wrapper: gym.Wrapper) -> bool:
    kind, plain = type(wrapper), gym.ObservationWrapper
    return kind in _WITH_MEMORY or (kind.step is plain.step and kind.reset is plain.reset)


def may_end_episodes(wrapper: gym.Wrapper) -> bool:
    return type(wrapper).step not in (gym.RewardWrapper.step, gym.ActionWrapper.step)


def applied(wrappers: Sequence[Any], observations: Any) -> Any:
    """A batch as the wrappers show it: an array, or a list where observations have parts."""
    if not wrappers:
        return observations
    shown = observations.tolist() if getattr(observations, "ndim", 0) == 1 else list(observations)
    for wrapper in wrappers:
        shown = [wrapper.observation(each) for each in shown]
    return shown if isinstance(shown[0], dict | tuple) else np.array(shown)


def are_functions(wrappers: Sequence[gym.Wrapper], env: gym.Env, key: SolvableEnv) -> bool:
    """Whether they have no memory, no noise, and no other view of the env than its observation."""
    kinds = {type(wrapper) for wrapper in wrappers}
    if kinds <= {*_FUNCTIONS}:
        return True
    if kinds & {*_WITH_MEMORY}:
        return False
    flat: Any = partial(gym.spaces.flatten, env.observation_space)
    rng, states, shown = np.random.default_rng(0), [], []
    ended, count = True, int(getattr(env.action_space, "n", 1))
    for step in range(PLAYED_STEPS):
        if ended:
            (observation, _), ended = env.reset(seed=None if step else 0), False
        else:
            observation, _, terminated, truncated, _ = env.step(int(rng.integers(count)))
            ended = terminated or truncated
        states.append(key.state())
        shown.append(flat(observation))
    inner = key.observe(np.array(states))
    return all(
        np.array_equal(flat(applied(wrappers, inner[i : i + 1])[0]), shown[i])
        for i in rng.permutation(PLAYED_STEPS * REPEATS) % PLAYED_STEPS
    )
