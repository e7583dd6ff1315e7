"""`evaluate`: exact where a table speaks for the env, and sampled where none does."""

from functools import partial
from typing import Any

import gymnasium as gym

from qcade import checks
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.policies import ArrayPlayer, PredictPlayer
from qcade.evaluation.report import Report
from qcade.evaluation.sampled import play_episodes
from qcade.mdp import Solution
from qcade.mdp.core import MDP
from qcade.mdp.returns import exact_blind_returns, exact_optimum, exact_return

DEFAULT_EPISODES = 1000


def evaluate(
    policy: Any,
    env: gym.Env | MDP,
    max_episode_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    sample: bool = False,
) -> Report:
    """Judge anything with `predict`, actions [S] or probabilities [S, A].

    Where the return has to be sampled, or `sample` asks for it, `episodes` (1,000) are played
    from `seed`. An env with no time limit is judged at 200 steps, or at `max_episode_steps`.
    On the platformer, each level of the env's set is played once.
    """
    facts = inspect_env(gym.make("qcade/MDP-v0", mdp=env) if isinstance(env, MDP) else env)
    limit, seed = facts.episode_limit(max_episode_steps), checks.integer("seed", seed)
    if episodes is not None:
        episodes = checks.integer("episodes", episodes, 1, 10_000_000)
    player = player_for(policy, facts, seed)

    notes = []
    if facts.limit is None and max_episode_steps is None:
        notes.append(f"the env has no time limit, so episodes are cut at {limit} steps")
    if too_short := facts.warn_if_too_short(limit):
        notes.append(too_short)

    if facts.is_platformer:
        from qcade.evaluation.levels import judge_on_levels

        report = judge_on_levels(player, facts, limit, episodes, seed, sample)
    else:
        report = _judge(player, facts, limit, episodes or DEFAULT_EPISODES, seed, sample)
    report.notes[:0] = notes
    return report


def player_for(policy: Any, facts: EnvFacts, seed: int) -> ArrayPlayer | PredictPlayer:
    if isinstance(policy, Solution):
        policy = policy.policy
    has_predict = hasattr(policy, "predict")
    return PredictPlayer(policy, facts) if has_predict else ArrayPlayer(policy, facts, seed)


def _judge(
    player: ArrayPlayer | PredictPlayer,
    facts: EnvFacts,
    limit: int,
    episodes: int,
    seed: int,
    sample: bool,
) -> Report:
    mdp = facts.mdp
    table = None if sample or mdp is None else player.table(facts)
    if mdp is not None and table is not None:
        report = Report(exact_return(mdp, limit, table), True, limit)
    else:
        report = play_episodes(player, facts.env, limit, [None] * episodes, seed)
        if not sample:
            cause = facts.no_table or "the agent's choice depends on more than the state"
            report.notes.append(f"sampled because {cause}")
    if mdp is not None:
        report.find_optimum = partial(exact_optimum, mdp, limit)
        report.find_blind_returns = partial(exact_blind_returns, mdp, limit)
    return report
