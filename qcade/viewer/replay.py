"""An agent's episode, with its action values beside the exact ones."""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pygame

from qcade import checks
from qcade.envs.render.gif import save_gif
from qcade.envs.render.window import Window, require_display
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.viewer.motion import step_pictures
from qcade.viewer.pen import brief
from qcade.viewer.screen import Moment, Screen

_MOST_GIF_STEPS = 500
_KEYS = "space pauses, right steps once, Esc closes"


def show_episode(agent: Any, env: Any, seed: int, gif: Path | None, plain: bool = False) -> None:
    """In a window, unless there is a GIF to save. `plain` shows the world alone."""
    policy = as_policy(agent, env, checks.integer("seed", seed))
    facts, env = policy.facts, policy.facts.env
    if gif is None:
        require_display()
    screen = None if plain else Screen(facts, 0.99 if policy.gamma is None else policy.gamma)
    each = facts.solvable.pictures_per_step if facts.solvable else 1
    each = each if gif is None else min(each, 2)
    fps = each * env.metadata.get("render_fps", 6) / (2 if screen and screen.panel else 1)
    steps = _episode(policy, screen, seed, each, _KEYS * (gif is None))
    if gif is not None:
        shown = itertools.islice(steps, _MOST_GIF_STEPS + 1)
        save_gif(itertools.chain.from_iterable(shown), gif.expanduser(), fps)
        if next(steps, None):
            warnings.warn(f"the GIF ends after {_MOST_GIF_STEPS} steps", checks.QcadeWarning, 2)
        return

    window, paused = Window(env.spec.id if env.spec else "qcade"), False
    for pictures in steps:
        for picture in pictures:
            window.show(picture, fps)
        while not window.closed and (paused or window.presses):
            key = pygame.key.name(window.presses.pop(0)) if window.presses else None
            paused = key == "right" or paused ^ (key == "space")
            if key == "right":
                break
            if key == "escape":
                window.close()
            window.show(picture, 40)
        if window.closed:
            break
    window.show(picture, 0.7)
    window.close()


def _episode(
    policy: Policy, screen: Screen | None, seed: int, each: int, hint: str
) -> Iterator[list[np.ndarray]]:
    facts, earned, ended = policy.facts, 0.0, False
    observation, _ = facts.env.reset(seed=seed)
    q = policy.q() if screen and policy.has_values and facts.tabular and facts.can_observe else None
    for step in range(facts.episode_limit(None) + 1):
        pictures = step_pictures(facts, each if step else 1)
        if screen is None:
            yield list(pictures)
        else:
            state = None if screen.exact is None and q is None else facts.require_key().s
            title = f"step {step}, return {brief(earned, 4)}"
            values = None
            if policy.has_values and not ended:
                has_parts = isinstance(observation, dict | tuple)
                [values] = policy.values([observation] if has_parts else np.array([observation]))
            shown = [None] if screen.panel else pictures
            yield [screen.draw(Moment(title, state, values, picture, q), hint) for picture in shown]
        if ended or step == facts.episode_limit(None):
            break
        observation, reward, *ends, _ = facts.env.step(policy.act(observation, first=step == 0))
        earned, ended = earned + float(reward), any(ends)
