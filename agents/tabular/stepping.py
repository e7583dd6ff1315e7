"""Learning on an env that has to be stepped from Python."""

import math

import gymnasium as gym

from qcade.agents.tabular.learning import NONE, Learner, first_action, learn_one_step
from qcade.evaluation.indexing import Indexer
from qcade.jit import specialised


def learn_on_env(
    agent: Learner, env: gym.Env, indexer: Indexer, until: int, seed: int | None
) -> None:
    """As `learn_on_model`. With a seed, a new episode starts, since the env may have moved."""
    now = agent.progress[0]
    if seed is not None:
        now["state"], now["action"], now["elapsed"], now["episode_return"] = NONE, NONE, 0, 0.0
    offset = int(env.action_space.start)  # type: ignore[attr-defined]
    choose = specialised(first_action, agent)
    learn = specialised(learn_one_step, agent, 0.0, 0, False, False, False)

    left = until - int(now["steps"])
    room = (len(agent.history.ends) << int(now["block_bits"])) - int(now["episodes"])
    while left and room:
        if now["state"] == NONE:
            now["state"] = indexer.one(env.reset(seed=seed)[0])
            seed = None
        action = choose(agent)
        while action != NONE:
            observation, reward, terminated, truncated, _ = env.step(offset + action)
            if not math.isfinite(reward):
                raise ValueError(f"the env paid a reward of {reward}; rewards must be finite")
            state, left = indexer.one(observation), left - 1
            action = learn(agent, float(reward), state, bool(terminated), bool(truncated), left > 0)
        room -= 1
