"""Judging on the platformer. A stack of frames is history, so agents are judged by playing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qcade.envs.platformer.generator import SET_SIZE
from qcade.envs.platformer.levels import Levels
from qcade.envs.platformer.physics import NUM_ACTIONS
from qcade.envs.platformer.state import OUTCOME_SHIFT, WON
from qcade.envs.platformer.vector import PlatformerVectorEnv
from qcade.evaluation.inspection import EnvFacts
from qcade.evaluation.optima import mean_optimum
from qcade.evaluation.policies import ArrayPlayer, PredictPlayer
from qcade.evaluation.report import Report
from qcade.evaluation.sampled import play_episodes, summarise
from qcade.mdp.returns import exact_chance, exact_return

BATCH = 256
_RANDOM_EPISODES = 1000

Act = Callable[[np.ndarray], np.ndarray]


def judge_on_levels(
    player: ArrayPlayer | PredictPlayer,
    facts: EnvFacts,
    limit: int,
    episodes: int | None,
    seed: int,
    sample: bool,
) -> Report:
    """Each level is met once. Where chance plays a part, a small set is gone through again."""
    world: Levels = facts.base.world
    by_state = isinstance(player, ArrayPlayer) or not facts.sees_levels
    table = player.table(facts) if by_state and not (sample or facts.no_table) else None
    numbers = judged_levels(world, episodes)
    if table is not None:
        report = Report(exact_return(facts.require_table(), limit, table), True, limit)
        won = world.enumeration.keys >> OUTCOME_SHIFT == WON
        report.success_rate = exact_chance(facts.require_table(), limit, table, won)
    else:
        steady = isinstance(player, PredictPlayer) and player.is_steady(_probe(facts, numbers))
        chance = _cause_of_chance(facts, steady, sample)
        if chance:
            numbers = list(numbers) * -(-(episodes or SET_SIZE) // len(numbers))
        if isinstance(player, PredictPlayer) and not (
            player.has_memory or facts.altered or facts.watched
        ):
            arguments = facts.base.arguments
            report = summarise(
                *play_levels(player.act_on_batch, arguments, numbers, limit, seed, steady), limit
            )
        else:
            starts = [{"level": number} for number in numbers]
            report = play_episodes(player, facts.env, limit, starts, seed)
        if not chance:
            report.exact, report.interval = True, None
        elif not sample:
            report.notes.append(f"sampled because {chance}")
    if not facts.altered:
        report.find_optimum = partial(mean_optimum, world, numbers, limit)
        report.find_blind_returns = partial(_blind_returns, world, numbers, limit)
    return report


def judged_levels(world: Levels, episodes: int | None) -> Sequence[int]:
    """Of the endless set, the last: pretraining is given the answers to the first."""
    return world.numbers[-(episodes or SET_SIZE) :] if world.endless else world.numbers


def play_levels(
    act: Act, arguments: dict[str, Any], numbers: Sequence[int], limit: int, seed: int,
    steady: bool = False,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """One episode on each level, in batches: the returns, and whether each reached the flag.

    A `steady` player acts on what it sees alone, so without slip it never leaves a loop.
    """
    returns, cleared = np.zeros(len(numbers)), np.zeros(len(numbers), bool)
    for first in range(0, len(numbers), BATCH):
        batch = numbers[first : first + BATCH]
        envs = PlatformerVectorEnv(len(batch), max_episode_steps=limit, **arguments)
        observations, _ = envs.reset(seed=seed + first, options={"level": list(batch)})
        live, actions = np.arange(len(batch)), np.zeros(len(batch), np.int64)
        keys, steps = envs.games.records["keys"], 0
        while len(live):
            if steps & (steps - 1) == 0:  # Brent's way to find a loop of any length
                earlier = keys.copy()
            chosen = np.asarray(act(observations[live]))
            actions = actions.astype(chosen.dtype)  # so that the env refuses what is no action
            actions[live] = chosen
            observations, rewards, terminated, truncated, info = envs.step(actions)
            returns[first + live] += rewards[live]
            cleared[first + live] = info["is_success"][live]
            live, steps = live[~(terminated | truncated)[live]], steps + 1
            if steady and not envs.world.slip:
                loops = (keys[live] == earlier[live]).all(axis=1)
                # Nothing pays twice, so each step of a loop costs the same.
                returns[first + live[loops]] += rewards[live[loops]] * (limit - steps)
                live = live[~loops]
    return returns, cleared


def _cause_of_chance(facts: EnvFacts, steady: bool, sample: bool) -> str | None:
    causes = {
        facts.altered: facts.altered,
        "the training levels are endless": facts.base.world.endless,
        "actions slip": facts.base.world.slip,
        "the agent's choice depends on more than what it sees": not steady,
        "it was asked for": sample,
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def _probe(facts: EnvFacts, numbers: Sequence[int]) -> np.ndarray | None:
    """Some observations, where they can be had without disturbing a wrapper."""
    if facts.altered or not facts.sees_levels:
        return None
    envs = PlatformerVectorEnv(64, **facts.base.arguments)
    return envs.reset(options={"level": np.resize(numbers[:64], 64)})[0]


def _blind_returns(world: Levels, numbers: Sequence[int], limit: int) -> tuple[float, float]:
    """What random play and the best constant action earn, sampled with a fixed seed."""
    arguments, rng = {**world.arguments, "obs": "tiles"}, np.random.default_rng(0)

    def earned(act: Act, episodes: int) -> float:
        again = list(numbers) * -(-episodes // len(numbers))
        return float(play_levels(act, arguments, again, limit, 0)[0].mean())

    def constant(action: int) -> float:
        return earned(lambda seen: np.full(len(seen), action), SET_SIZE if world.slip else 1)

    random = earned(lambda seen: rng.integers(NUM_ACTIONS, size=len(seen)), _RANDOM_EPISODES)
    return random, max(map(constant, range(NUM_ACTIONS)))
