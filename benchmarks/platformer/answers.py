"""Whether a level's answer key holds in the real env, and what kind of line it takes."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np

from qcade.envs.scrolling.search import Enumeration
from qcade.envs.scrolling.state import UNITS, unpack
from qcade.evaluation.answer_key import solve
from qcade.jit import kernel
from qcade.mdp.horizon import optimal_return
from qcade.mdp.model import model_of


class Answer(NamedTuple):
    replays: bool  # to the flag, for the return that the solver states
    needs_a_pause: bool  # every line that moves right on every step earns less
    states: int


def check_answer(number: int, difficulty: str) -> Answer:
    env = gym.make("qcade/Platformer-v0", levels=[number], difficulty=difficulty, obs="index")
    best = solve(env, gamma=1)
    state, info = env.reset(seed=0)
    stated, earned, ended = best.v[state], 0.0, False
    while not ended:
        state, reward, terminated, truncated, info = env.step(best.policy[state])
        earned, ended = earned + float(reward), terminated or truncated
    enumeration = env.get_wrapper_attr("world").enumeration
    replays = info["flag_get"] and abs(earned - stated) < 1e-9
    return Answer(replays, bool(_best_without_a_pause(enumeration) < stated - 1e-9), len(best.v))


def _best_without_a_pause(level: Enumeration) -> float:
    mdp, model, x = level.mdp, model_of(level.mdp), np.empty_like(level.keys)
    _positions(level.keys, x)
    pauses = (x[mdp.next_state] <= np.repeat(x, mdp.num_actions)) & ~mdp.terminated
    model.successor[pauses] = mdp.num_states
    return optimal_return(model.paying(np.where(pauses, -1000, model.reward)), mdp.start, 500)


@kernel
def _positions(keys: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(keys)):
        x[i] = unpack(keys[i]).camera * UNITS + unpack(keys[i]).offset
