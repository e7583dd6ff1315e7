"""Returns estimated by playing."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import stdtrit

from qcade.evaluation.report import Report


def play_episodes(
    player: Any, env: gym.Env, limit: int, starts: Sequence[dict[str, Any] | None], seed: int | None
) -> Report:
    """One episode for each of `starts`, which are the options of its reset."""
    returns, successes = np.zeros(len(starts)), []
    for episode, options in enumerate(starts):
        observation, info = env.reset(seed=None if episode else seed, options=options)
        total = 0.0
        for step in range(limit):
            action = player.act(observation, first=step == 0)
            observation, reward, terminated, truncated, info = env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        if not math.isfinite(total):
            raise ValueError(f"an episode's rewards came to {total}; rewards must be finite")
        returns[episode] = total
        if "is_success" in info:
            successes.append(bool(info["is_success"]))
    return summarise(returns, np.array(successes), limit)


def summarise(returns: np.ndarray, successes: np.ndarray, limit: int) -> Report:
    success_rate = float(successes.sum() / len(returns)) if len(successes) else None
    return Report(
        float(returns.mean()), False, limit, interval(returns), len(returns), success_rate
    )


def interval(returns: np.ndarray) -> tuple[float, float] | None:
    """Student's 95% interval for the mean."""
    if len(returns) < 2:
        return None
    half = stdtrit(len(returns) - 1, 0.975) * returns.std(ddof=1) / math.sqrt(len(returns))
    return float(returns.mean() - half), float(returns.mean() + half)
