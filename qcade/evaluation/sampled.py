"""Returns estimated by playing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from scipy.special import stdtrit

from qcade.evaluation.inspection import FAR_LIMIT
from qcade.evaluation.policy import Policy
from qcade.evaluation.report import Report

_MOST_ENDLESS = 3  # episodes that reach the far limit, after which no more are played by default


class Episodes(NamedTuple):
    returns: np.ndarray
    successes: np.ndarray  # empty if the env does not report `is_success`
    endless: int = 0  # how many were cut at the far limit


def play_episodes(
    policy: Policy, env: gym.Env, limit: int, starts: Sequence[dict[str, Any] | None],
    seed: int | None, may_stop: bool = False,
) -> Episodes:  # fmt: skip
    """One episode for each of `starts`, which are the options of its reset."""
    returns, successes, endless = [], [], 0
    for episode, options in enumerate(starts):
        observation, info = env.reset(seed=None if episode else seed, options=options)
        total = 0.0
        for step in range(limit):
            action = policy.act(observation, first=step == 0)
            observation, reward, terminated, truncated, info = env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        if not math.isfinite(total):
            raise ValueError(f"an episode's rewards came to {total}; rewards must be finite")
        returns.append(total)
        if "is_success" in info:
            successes.append(bool(info["is_success"]))
        endless += step + 1 == limit == FAR_LIMIT and not terminated
        if may_stop and endless == _MOST_ENDLESS:
            break
    return Episodes(np.array(returns), np.array(successes), endless)


def summarise(episodes: Episodes, limit: int) -> Report:
    returns, successes, endless = episodes
    success_rate = float(successes.sum() / len(returns)) if len(successes) else None
    mean = float(returns.mean())
    report = Report(mean, False, limit, interval(returns), len(returns), success_rate)
    if endless:
        report.notes.append(
            f"{endless} of the episodes did not end, and were cut at {limit:,} steps. "
            "max_episode_steps sets another limit"
        )
    return report


def interval(returns: np.ndarray) -> tuple[float, float] | None:
    """Student's 95% interval for the mean."""
    if len(returns) < 2:
        return None
    half = stdtrit(len(returns) - 1, 0.975) * returns.std(ddof=1) / math.sqrt(len(returns))
    return float(returns.mean() - half), float(returns.mean() + half)
