"""`evaluate`: exact where the env has a transition model and the policy allows, else sampled."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from qcade import checks
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation import levels
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policies import as_policy
from qcade.evaluation.report import Report
from qcade.evaluation.sampled import play_episodes, summarise
from qcade.mdp.returns import exact_baseline_returns, exact_chance, exact_return
from qcade.threads import bounded_pool

DEFAULT_EPISODES = 1000


def evaluate(
    policy: Any,
    env: Any,
    max_episode_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    sample: bool = False,
) -> Report:
    """Measure a policy's undiscounted return and, if the env has an answer key, its regret.

    Args:
        policy: An object with SB3's `predict`, a function of the observation, a torch module that
            gives action values, or an array or dict of actions [S], probabilities or Q [S, A].
        env: An env, a vector env, an SB3 VecEnv or an `MDP`.
        max_episode_steps: The time limit. By default it is the env's own. An env without one is cut
            at 200 steps if its transition model shows that it has no clock, and else at 200,000.
        episodes: How many to play where the return is sampled: 1,000, or 200 on a set of levels.
        seed: The seed of those episodes.
        sample: Play episodes even where the return could be computed.

    Returns:
        A `Report`, which can be printed.
    """
    policy = as_policy(policy, env, checks.integer("seed", seed))
    facts = policy.facts
    limit, inner = facts.episode_limit(max_episode_steps), facts.solvable
    if episodes is not None:
        episodes = checks.integer("episodes", episodes, 1, 10_000_000)
    notes = []
    if facts.limit is None and max_episode_steps is None and not facts.may_have_clock:
        notes.append(f"the env has no time limit, so episodes are cut at {limit} steps")
    if too_short := facts.warn_if_too_short(limit):
        notes.append(too_short)
    played = levels.evaluated_levels(inner, episodes) if inner else [0]
    if not sample and policy.table is not None:
        report = _computed(facts.require_key(), policy.table, limit)
    elif facts.game:
        report = levels.evaluate_on_levels(policy, played, limit, episodes, seed, sample)
    else:
        starts = [None] * (episodes or DEFAULT_EPISODES)
        sampled = play_episodes(policy, facts.env, limit, starts, seed, not episodes)
        report = summarise(sampled, limit)
        if not sample:
            unseen = levels.NOT_A_FUNCTION if facts.can_observe else facts.altered
            report.notes.append(f"sampled because {facts.no_key or unseen}")
    if inner and not inner.endless and learned_on(policy.source, inner):
        notes.append("it learned on levels that it is evaluated on")
    if not facts.no_key and facts.require_key().partially_observed:
        notes.append("the optimum is an upper bound: the state holds more than the agent sees")
    report.notes[:0] = notes
    if not facts.no_key:
        add_references(report, facts.require_key(), played)
    return report


def add_references(report: Report, key: SolvableEnv, numbers: Sequence[int]) -> None:
    """The optimum and the baselines on those levels, which are found when they are first read."""
    limit = report.max_episode_steps
    report.find_optima = partial(level_optima, key, numbers, limit)
    if key.splits:
        report.find_baselines = partial(levels.baseline_returns, key, numbers, limit)
    else:
        report.find_baselines = partial(exact_baseline_returns, key.mdp, limit)


def level_optima(key: SolvableEnv, numbers: Sequence[int], limit: int) -> dict[int, float] | None:
    """None if a level is too large to solve."""
    solve = partial(key.optimal_return, limit=limit)
    with bounded_pool() as pool:
        # One level's own sweeps are shared among the cores.
        optima: list[Any] = list((pool.map if len(numbers) > 1 else map)(solve, numbers))
    return None if None in optima else dict(zip(numbers, optima, strict=True))


def learned_on(agent: Any, key: SolvableEnv) -> bool:
    """Whether an SB3 model has stepped any of the env's levels, or a loaded run has."""
    if key.tabular:
        return False
    met = [getattr(agent, "trained_on", None) or {}]
    if getattr(agent, "_last_obs", None) is not None:  # which SB3 clears with a change of env
        met.append(getattr(inspect_env(agent.env).solvable, "arguments", None) or {})
    return any(map(key.shares_levels_with, met))


def _computed(key: SolvableEnv, table: np.ndarray, limit: int) -> Report:
    report = Report(exact_return(key.mdp, limit, table), True, limit)
    report.level_returns = {key.levels[0]: report.mean_return} if key.splits else None
    if (successes := key.successes(key.levels[0])) is not None:
        report.success_rate = exact_chance(key.mdp, limit, table, successes)
    return report
