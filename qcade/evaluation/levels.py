"""Evaluation on a set of levels. A stack of frames is history, so policies are played there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qcade.envs.solvable import SolvableEnv, states_of
from qcade.evaluation import determinism, wrappers
from qcade.evaluation.policy import Policy
from qcade.evaluation.report import Report
from qcade.evaluation.sampled import Episodes, play_episodes, summarise

LEVELS, BATCH = 200, 256
_RANDOM_EPISODES = 1000
NOT_A_FUNCTION = "the policy is stochastic or has memory"

Act = Callable[[np.ndarray], np.ndarray]
Trace = list[tuple[np.ndarray, np.ndarray, np.ndarray]]  # each step's episodes, states and actions


def evaluated_levels(key: SolvableEnv, episodes: int | None) -> Sequence[int]:
    """Of the endless set, the last: pretraining is given the answers to the first."""
    return key.levels[-(episodes or LEVELS) :] if key.endless else [*dict.fromkeys(key.levels)]


def evaluate_on_levels(
    policy: Policy,
    numbers: Sequence[int],
    limit: int,
    episodes: int | None,
    seed: int,
    sample: bool,
) -> Report:
    """Each level is met once. Where chance plays a part, a small set is gone through again."""
    facts = policy.facts
    assert facts.solvable is not None
    causes = {
        facts.no_key: facts.no_key,
        facts.altered: not facts.can_observe,
        "the training levels are endless": facts.solvable.endless,
        "chance plays a part in the env": not facts.solvable.deterministic,
        "it was asked for": sample,
    }
    chance = next((cause for cause, holds in causes.items() if holds), None)
    again = list(numbers) * -(-(episodes or LEVELS) // len(numbers))
    if chance and policy.questions is determinism.THOROUGH:  # only its memory matters then
        policy.questions = policy.questions._replace(repeats=0)
    played, deterministic = play_policy(policy, again if chance else numbers, limit, seed)
    if not (chance or deterministic):
        chance = NOT_A_FUNCTION
    if played is None or len(played.returns) < len(again if chance else numbers):
        starts = [{"level": number} for number in (again if chance else numbers)]
        played = play_episodes(policy, facts.env, limit, starts, seed)
    rounds = played.returns.reshape(-1, len(numbers))
    if len(numbers) > 1 and (rounds == rounds[0]).all():  # the same episodes again add no certainty
        played = Episodes(rounds[0], played.successes[: len(numbers)])
    report = summarise(played, limit)
    report.level_returns = dict(zip(numbers, rounds.mean(axis=0).tolist(), strict=True))
    if not chance:
        report.exact, report.interval = True, None
    elif not sample:
        report.notes.append(f"sampled because {chance}")
    return report


def play_policy(
    policy: Policy, numbers: Sequence[int], limit: int, seed: int
) -> tuple[Episodes | None, bool]:
    """Its episodes in batches, if those stand for the env's own; and if it is deterministic."""
    facts = policy.facts
    if policy.reads_state or policy.has_chance or not facts.can_observe:
        return None, policy.reads_state and not policy.has_chance
    if determinism.reads_env(policy):
        return None, False
    key, trace = facts.require_key(), Trace() if policy.questions else None

    def act(observations: np.ndarray) -> np.ndarray:
        return policy.act_on_batch(wrappers.applied(facts.observation_wrappers, observations))

    act(key.make_vec(1, limit).reset(seed=seed)[0])
    if policy.has_memory:
        return None, False
    played = play_levels(act, key, numbers, limit, seed, policy.questions is None, trace)
    if trace and not _answers_alike(policy, trace):
        return None, False
    return None if facts.watched else played, True


def play_levels(
    act: Act, key: SolvableEnv, numbers: Sequence[int], limit: int, seed: int,
    deterministic: bool = False, trace: Trace | None = None,
) -> Episodes:  # fmt: skip
    """One episode on each level. The loops of a `deterministic` policy are not all played."""
    returns, cleared = np.zeros(len(numbers)), np.zeros(len(numbers), bool)
    skips_loops, info = deterministic and key.deterministic, dict[str, Any]()
    for first in range(0, len(numbers), BATCH):
        batch = list(numbers[first : first + BATCH])
        envs, earned = key.make_vec(len(batch), limit), returns[first : first + BATCH]
        observations, _ = envs.reset(seed=seed + first, options={"level": batch})
        live, actions = np.arange(len(batch)), np.zeros(len(batch), np.int64)
        left, steps, states = np.full(len(batch), limit), 0, states_of(envs)
        while len(live):
            if steps & (steps - 1) == 0:  # Brent's way to find a loop of any length
                since, states_then, earned_then = steps, states, earned.copy()
            chosen = np.asarray(act(observations[live]))
            if trace is not None:
                trace.append((first + live, states[live], chosen))
            actions = actions.astype(chosen.dtype)  # so that the env refuses what is no action
            actions[live] = chosen
            observations, rewards, terminated, _, info = envs.step(actions)
            earned[live] += rewards[live]
            cleared[first + live] = info["is_success"][live] if "is_success" in info else False
            steps, left, states = steps + 1, left - 1, states_of(envs)
            if skips_loops:
                loops = live[(states[live] == states_then[live]).all(axis=1) & ~terminated[live]]
                laps, left[loops] = np.divmod(left[loops], steps - since)
                earned[loops] += laps * (earned - earned_then)[loops]
            live = live[~terminated[live] & (left[live] > 0)]
    return Episodes(returns, cleared if "is_success" in info else np.empty(0))


def baseline_returns(key: SolvableEnv, numbers: Sequence[int], limit: int) -> tuple[float, float]:
    """What random play and the best constant action earn, sampled with a fixed seed."""
    rng, count = np.random.default_rng(0), int(key.action_space.n)  # type: ignore[attr-defined]

    def earned(act: Act, episodes: int, deterministic: bool) -> float:
        again = list(numbers) * -(-episodes // len(numbers))
        return float(play_levels(act, key, again, limit, 0, deterministic).returns.mean())

    def constant(action: int) -> float:
        episodes = 1 if key.deterministic else LEVELS
        return earned(lambda seen: np.full(len(seen), action), episodes, True)

    random = earned(lambda seen: rng.integers(count, size=len(seen)), _RANDOM_EPISODES, False)
    return random, max(map(constant, range(count)))


def _answers_alike(policy: Policy, trace: Trace) -> bool:
    episodes, states, actions = map(np.concatenate, zip(*trace, strict=True))
    _, reached, same = np.unique(states, axis=0, return_index=True, return_inverse=True)
    if (actions != actions[reached][same.ravel()]).any():
        return False
    # Memory shows when it is stuck.
    longest_first = np.argsort(-np.bincount(episodes), kind="stable")
    return determinism.answers_alike(
        policy, lambda rows: policy.facts.observe(states[rows]), actions, reached,
        (np.flatnonzero(episodes == episode) for episode in longest_first),
    )  # fmt: skip
