"""On the platformer: one episode, with the exact cost of each of its steps."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from qcade.evaluation.evaluator import player_for
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.levels import judged_levels, play_levels
from qcade.mdp.horizon import action_gaps
from qcade.mdp.model import model_of


class Playthrough(NamedTuple):
    """Each array has an entry for each step. `frame` shows the moment before the costliest."""

    level: int
    cleared: bool
    states: np.ndarray
    actions: np.ndarray
    better: np.ndarray
    costs: np.ndarray
    frame: np.ndarray


def worst_playthrough(agent: Any, facts: EnvFacts, limit: int) -> Playthrough:
    """On the level of the set where it earns least."""
    numbers, arguments = judged_levels(facts.base.world, None), facts.base.arguments
    level = numbers[0]
    if len(numbers) > 1:
        act = player_for(agent, facts, 0).act_on_batch  # type: ignore[union-attr]
        returns, cleared = play_levels(act, arguments, numbers, limit, 0)
        level = numbers[np.lexsort([returns, cleared])[0]]
        facts = inspect_env(gym.make(facts.base.spec.id, limit, **{**arguments, "levels": [level]}))

    game, player, mdp = facts.base, player_for(agent, facts, 0), facts.require_table()
    observation, info = game.reset(seed=0)
    states: list[int] = []
    actions: list[int] = []
    moments, ended = [], False
    while not ended and len(states) < limit:
        moments.append(game.get_state())
        states.append(game.s)
        actions.append(player.act(observation, first=not actions))
        observation, _, ended, _, info = game.step(actions[-1])

    gaps = np.zeros((len(states), mdp.num_actions))
    for time, row in action_gaps(model_of(mdp), mdp.start, limit, np.array(states)[:, None]):
        gaps[time] = row
    costs = gaps[np.arange(len(gaps)), actions]
    game.set_state(moments[costs.argmax()])
    return Playthrough(
        level, info["is_success"], np.array(states), np.array(actions), gaps.argmin(axis=1), costs,
        game.picture(),
    )  # fmt: skip
