"""Labels from an answer key, a trained agent or demonstrations, by the model's γ and rewards."""

from typing import Any

import numpy as np
import stable_baselines3

from qcade.agents.deep.adapter import facts_of
from qcade.agents.deep.datasets import Examples, StateExamples, StoredExamples
from qcade.evaluation.evaluator import player_for
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.values import network_values
from qcade.mdp import solve
from qcade.mdp.graph import reachable
from qcade.mdp.model import action_values, follow, model_of
from qcade.mdp.policy_iteration import chain_values
from qcade.runs.demonstrations import Demonstrations, record

_TEACHER_STEPS = 20_000
_MARGIN = 0.25  # of the spread of the returns: how much less an action that was not shown is worth


def exact_table(facts: EnvFacts, gamma: float, noise: float) -> np.ndarray:
    q = solve(facts.require_table().with_noise(noise), gamma).q
    finite = q[np.isfinite(q)]
    return np.maximum(q, finite.min() - np.ptp(finite) - 1)  # at γ = 1, a trap is worth -inf


def teachers_table(teacher: Any, facts: EnvFacts, gamma: float) -> np.ndarray | None:
    """Its own table if it has one for this γ; else the exact values of its policy, if any."""
    own = (
        facts_of(teacher)
        if isinstance(teacher, stable_baselines3.DQN) and teacher.env
        else getattr(teacher, "facts", facts)
    )
    if facts.no_table or (own.sees_levels and not hasattr(teacher, "q")):
        return None
    mdp = facts.require_table()
    if own.mdp is None or own.mdp.fingerprint != mdp.fingerprint:
        raise ValueError(
            "the teacher is for a different world: its map, rewards or dynamics differ"
        )
    if hasattr(teacher, "q") and getattr(teacher, "gamma", gamma) == gamma:
        q = np.array(teacher.q, np.float64)
        if q.shape != (mdp.num_states, mdp.num_actions) or not np.isfinite(q).all():
            raise ValueError(
                f"the teacher's q must be finite, of shape {mdp.num_states, mdp.num_actions}"
            )
        # An action that was never tried is still at its first value, which may look the best.
        tried = getattr(teacher, "visits", np.ones(q.shape)) > 0
        return np.where(tried | ~tried.any(), q, q.min(where=tried, initial=0))
    policy = player_for(teacher, own, 0).table(own)
    if policy is None:
        return None
    if gamma == 1:
        raise ValueError(
            "at gamma=1 a teacher's policy may have no finite values. Use a gamma below 1"
        )
    model = model_of(mdp)
    values = chain_values(follow(model, policy), gamma, np.zeros(mdp.num_states + 1))
    return action_values(model, gamma, values)


def table_examples(q: np.ndarray, facts: EnvFacts) -> Examples:
    """Every state that an episode can visit, so also all that the network will."""
    mdp = facts.require_table()
    states = reachable(model_of(mdp), mdp.start).astype(np.int64)
    return StateExamples(q[states].astype(np.float32), facts, states)


def teachers_examples(teacher: Any, facts: EnvFacts, gamma: float, seed: int) -> Examples:
    """Where no table speaks: from the teacher's own episodes, with its values if it has any."""
    shown = record(
        teacher, facts.env, episodes=_TEACHER_STEPS, seed=seed, most_steps=_TEACHER_STEPS
    )
    examples = demonstrated_examples(shown, facts, gamma)
    if isinstance(teacher, stable_baselines3.DQN) and teacher.gamma == gamma:
        teacher.policy.set_training_mode(False)
        for batch in np.array_split(np.arange(len(examples.q)), len(examples.q) // 256 + 1):
            examples.q[batch] = network_values(teacher, examples.observations(batch))
    return examples


def demonstrated_examples(shown: Demonstrations, facts: EnvFacts, gamma: float) -> Examples:
    """The action shown is worth the return that followed, and the others a margin less.

    So values stay on the scale of returns. Where a teacher wavers, its usual action comes out top.
    """
    observations = shown.observations_for(facts)
    episodes = shown.episodes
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
    actions = np.concatenate([episode.actions for episode in shown.episodes])
    others = actions[:, None] != np.arange(facts.env.action_space.n)  # type: ignore[attr-defined]
    margin = _MARGIN * (np.std(returns) or 1)
    return StoredExamples((returns[:, None] - margin * others).astype(np.float32), observations)


def _returns(rewards: np.ndarray, gamma: float, tail: float) -> np.ndarray:
    """The discounted return from each step on."""
    returns = np.empty(len(rewards))
    for step in reversed(range(len(rewards))):
        tail = returns[step] = rewards[step] + gamma * tail
    return returns
