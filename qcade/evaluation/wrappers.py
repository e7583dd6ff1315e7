"""What a wrapper can change."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium import wrappers as stock

from qcade.envs import toy_text
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.batches import FrozenTransform, SB3FrameStack, SB3Normalize, full_name
from qcade.evaluation.copies import copies_of

# A wrapper of an unknown kind is a function of the observation once it has been in so many steps.
PLAYED_STEPS, REPEATS = 1000, 20
RESETS = 100  # and its own `reset` only passes the call on once it has done so that often

_TRANSPARENT = (stock.TimeLimit, stock.OrderEnforcing, stock.PassiveEnvChecker)
_WITH_MEMORY = (
    stock.DelayObservation, stock.FrameStackObservation, stock.NormalizeObservation,
    stock.TimeAwareObservation, SB3FrameStack,
)  # fmt: skip
_FUNCTIONS = (
    stock.DtypeObservation, stock.FilterObservation, stock.FlattenObservation,
    stock.GrayscaleObservation, stock.RescaleObservation, stock.ReshapeObservation,
    stock.ResizeObservation, FrozenTransform, SB3Normalize,
)  # fmt: skip
# By name, so that recognising a class never imports its package.
_LABELLED = "qcade.evaluation.labelling.LabelledEnv"
_resets_plainly: WeakKeyDictionary[gym.Wrapper, bool] = WeakKeyDictionary()


def is_transparent(wrapper: gym.Wrapper) -> bool:
    return type(wrapper) in _TRANSPARENT or full_name(type(wrapper)) == _LABELLED


def changes_only_observations(wrapper: gym.Wrapper) -> bool:
    kind, plain = type(wrapper), gym.ObservationWrapper
    if kind in _WITH_MEMORY or (kind.step is plain.step and kind.reset is plain.reset):
        return True
    if kind.step is plain.step and wrapper not in _resets_plainly:  # it may just clear its memory
        _resets_plainly[wrapper] = _passes_resets_on(wrapper)
    return kind.step is plain.step and _resets_plainly[wrapper]


class _Spy(gym.Wrapper):
    """Notes what is done to the env inside it."""

    def __init__(self, env: gym.Env, key: SolvableEnv) -> None:
        super().__init__(env)
        self._key, self.calls = key, list[Any]()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self.calls.append((seed, options, self._key.state().tolist()))
        return result

    def step(self, action: Any) -> Any:
        self.calls.append("step")
        return self.env.step(action)


def _passes_resets_on(wrapper: gym.Wrapper) -> bool:
    """Tried on a copy, and only around an env that may have an answer key."""
    adapter = toy_text.ADAPTERS.get(full_name(type(wrapper.unwrapped)))
    if not (adapter or isinstance(wrapper.unwrapped, SolvableEnv)):
        return False
    twin: Any = next(iter(copies_of(wrapper)), None)
    if twin is None:
        return False
    key = adapter(twin.unwrapped) if adapter else twin.unwrapped
    twin.env = spy = _Spy(twin.env, key)
    options = {"level": key.levels[0]} if key.splits else None
    try:
        for seed in range(RESETS):
            spy.calls.clear()
            twin.reset(seed=seed, options=options)
            if spy.calls != [(seed, options, key.state().tolist())]:
                return False
    except TypeError:  # it takes no options
        return False
    return True


def may_end_episodes(wrapper: gym.Wrapper) -> bool:
    return type(wrapper).step not in (gym.RewardWrapper.step, gym.ActionWrapper.step)


def is_frozen(wrapper: gym.Wrapper) -> bool:
    return type(wrapper) is stock.NormalizeObservation and not wrapper.update_running_mean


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
    kinds = {FrozenTransform if is_frozen(wrapper) else type(wrapper) for wrapper in wrappers}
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
