"""Labels from an answer key, a trained agent or demonstrations, by the model's γ and rewards."""

from typing import Any

import numpy as np

from qcade.agents.deep.datasets import Examples, stored
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.policies import as_policy
from qcade.mdp.model import action_values, follow, model_of
from qcade.mdp.policy_iteration import chain_values
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.episodes import Episode
from qcade.runs.recording import record

_TEACHER_STEPS = 20_000
_MARGIN = 0.25  # of the spread of the returns: how much lower the other actions' values are


def teacher_q(teacher: Any, facts: EnvFacts, gamma: float) -> np.ndarray | None:
    """Its own Q-table if it has one for this γ; else the exact values of its policy, if any."""
    own = facts if getattr(teacher, "env", None) is None else inspect_env(teacher.env)
    if facts.no_key or len(facts.require_key().levels) > 1 or not (own.tabular or own is facts):
        return None
    mdp, policy = facts.require_mdp(), as_policy(teacher, own.env)
    if own.require_mdp().fingerprint != mdp.fingerprint:
        raise ValueError(
            "the teacher is for a different world: its map, rewards or dynamics differ"
        )
    if policy.has_table and policy.gamma in (None, gamma):
        if not np.isfinite(q := policy.q()).all():
            raise ValueError("the teacher's q must be finite")
        # An action that was never tried is still at its first value, which may look the best.
        tried = getattr(teacher, "visits", np.ones(q.shape)) > 0
        return np.where(tried | ~tried.any(), q, q.min(where=tried, initial=0))
    if policy.table is None:
        return None
    if gamma == 1:
        raise ValueError(
            "at gamma=1 a teacher's policy may have no finite values. Use a gamma below 1"
        )
    model = model_of(mdp)
    values = chain_values(follow(model, policy.table), gamma, np.zeros(mdp.num_states + 1))
    return action_values(model, gamma, values)


def teacher_examples(teacher: Any, facts: EnvFacts, gamma: float, seed: int) -> Examples:
    """Without a transition model: from the teacher's episodes, with its values if it has any."""
    recorded = record(teacher, facts.env, seed=seed, steps=_TEACHER_STEPS, progress=False)
    examples = demonstrated_examples(recorded, facts, gamma)
    policy = as_policy(teacher, facts.env)
    if policy.facts.env is not facts.env:  # its values are of what its own VecEnv would show
        return examples
    if policy.has_values and not policy.has_table and policy.gamma in (None, gamma):
        for batch in np.array_split(np.arange(len(examples.q)), len(examples.q) // 256 + 1):
            examples.q[batch] = policy.values(examples.observations(batch))
    return examples


def demonstrated_examples(recorded: Demonstrations, facts: EnvFacts, gamma: float) -> Examples:
    """With Q* in the episodes that have it for this γ, and values from returns in the others."""
    observations: Any = recorded.observations_for(facts)
    episodes = recorded.episodes
    q = _values_from_returns(episodes, facts, gamma)
    ends = np.cumsum([len(episode.actions) for episode in episodes])
    for episode, rows in zip(episodes, np.split(q, ends[:-1]), strict=True):
        if (labels := episode.labels(gamma)) is not None:
            rows[:] = labels
    return stored(bounded(q, facts), observations)


def bounded(q: np.ndarray, facts: EnvFacts) -> np.ndarray:
    """Labels that a network can fit. A trap, worth -inf at γ = 1, goes below all the others."""
    finite = q[np.isfinite(q)]
    q = np.maximum(q, finite.min() - np.ptp(finite) - 1).astype(np.float32)
    return np.maximum(q, q.max(axis=1, keepdims=True) - facts.settings.most_label_regret)


def _values_from_returns(episodes: list[Episode], facts: EnvFacts, gamma: float) -> np.ndarray:
    """The value of the action taken is the return that followed, and the others' a margin less.

    So values stay on the scale of returns. Where a teacher wavers, its usual action comes out top.
    """
    ended = [_returns(episode.rewards, gamma, 0) for episode in episodes if episode.terminated]
    # An episode that was cut would have gone on like those that ended or, with none, for ever.
    if ended:
        tail = np.concatenate(ended).mean()
    else:
        rewards = np.concatenate([episode.rewards for episode in episodes])
        tail = rewards.mean() / max(1 - gamma, 1 / facts.episode_limit(None))
    returns = np.concatenate(
        [_returns(e.rewards, gamma, 0 if e.terminated else tail) for e in episodes]
    )
    actions = np.concatenate([episode.actions for episode in episodes])
    others = actions[:, None] != np.arange(facts.env.action_space.n)  # type: ignore[attr-defined]
    margin = _MARGIN * (np.std(returns) or 1)
    return (returns[:, None] - margin * others).astype(np.float32)


def _returns(rewards: np.ndarray, gamma: float, tail: float) -> np.ndarray:
    """The discounted return from each step on."""
    returns = np.empty(len(rewards))
    for step in reversed(range(len(rewards))):
        tail = returns[step] = rewards[step] + gamma * tail
    return returns
