"""An agent's episode, in a window or as a GIF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from qcade.agents.evaluation.judge import player_for
from qcade.agents.tables import EnvFacts, inspect_env
from qcade.envs import checks

_MOST_GIF_BYTES = 2_000_000_000


def show_episode(agent: Any, env: gym.Env, seed: int, window: bool, gif: Path | None) -> None:
    """`env` renders to `rgb_array`."""
    facts, seed = inspect_env(env), checks.integer("seed", seed)
    steps_a_second = env.metadata.get("render_fps", 6)
    if gif is not None:
        from qcade.envs.render.gif import save_gif

        each = 2 if facts.is_platformer else 1
        pictures = _within_memory(_episode(agent, facts, seed, each))
        save_gif(pictures, gif.expanduser(), steps_a_second * each)
    if window:
        from qcade.envs.render.window import Window

        each = 5 if facts.is_platformer else 1
        screen = Window(env.spec.id if env.spec else "qcade")
        for picture in _episode(agent, facts, seed, each):
            screen.show(picture, steps_a_second * each)
            if screen.closed:
                break
        screen.show(picture, 0.7)
        screen.close()


def step_pictures(facts: EnvFacts, count: int) -> Iterator[np.ndarray]:
    """The last step in that many pictures. Only the platformer has any between its steps."""
    if facts.is_platformer:
        yield from (facts.base.picture(shown / count) for shown in range(1, count + 1))
    else:
        yield np.asarray(facts.env.render())


def _episode(agent: Any, facts: EnvFacts, seed: int, each: int) -> Iterator[np.ndarray]:
    player = player_for(agent, facts, seed)
    observation, _ = facts.env.reset(seed=seed)
    yield from step_pictures(facts, 1)
    for step in range(facts.episode_limit(None)):
        observation, _, *ended, _ = facts.env.step(player.act(observation, first=step == 0))
        yield from step_pictures(facts, each)
        if any(ended):
            break


def _within_memory(pictures: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    for count, picture in enumerate(pictures, 1):
        if count * picture.size // 3 > _MOST_GIF_BYTES:
            raise ValueError(
                f"the GIF passes the limit of {_MOST_GIF_BYTES:,} pixels in all. "
                "Use a smaller world or a shorter time limit"
            )
        yield picture
