"""An agent's episode, with its action values beside the exact ones."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pygame

from qcade import checks
from qcade.envs.render.gif import save_gif
from qcade.envs.render.window import Window, require_display
from qcade.evaluation.answer_key import AnswerKey, policy_values, probabilities_of
from qcade.evaluation.planning import Sweeps
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.evaluation.untried import untried_by
from qcade.mdp.solver import solve_mdp
from qcade.viewer.motion import step_pictures
from qcade.viewer.notebook import in_notebook, show_inline
from qcade.viewer.pen import brief
from qcade.viewer.screen import Moment, Screen
from qcade.viewer.sweeps import watch_sweeps

_MOST_GIF_STEPS, _MOST_STATES = 1000, 200_000
_KEYS = "space pauses, right steps once, Esc closes"


def watch(
    agent: Any, env: Any = None, seed: int = 0, gif: str | os.PathLike[str] | None = None,
    plain: bool = False, learn: int | None = None,
) -> None:  # fmt: skip
    """Show an episode, a run of learning or sweeps: in a window, or inline in a notebook.

    The agent's action values stand beside the exact ones.

    Args:
        agent: Any policy that `evaluate` takes. One without values is shown with its exact Q.
            Or what `sweeps` returns.
        env: An env in any `render_mode`, a vector env, an SB3 VecEnv or an `MDP`. By default, the
            one that the agent learns on.
        seed: The seed of the episode.
        gif: A file in which to save it, with up to 1,000 steps of an episode. Nothing is shown.
        plain: Show only the env, without the action values.
        learn: Let the agent learn for this many more steps, and show that in place of an episode.
    """
    path = None if gif is None else Path(gif)
    if isinstance(agent, Sweeps):
        if env is not None or plain or learn is not None:
            raise ValueError("watch(sweeps) takes no env, plain or learn")
        return watch_sweeps(agent, solve_mdp(agent.facts.require_mdp(), agent.gamma), path, "qcade")
    if learn is not None:
        from qcade.viewer.learning import watch_learning

        if plain:
            raise ValueError("plain=True cannot be combined with learn=")
        return watch_learning(agent, env, checks.integer("learn", learn, 1), path)
    if env is None:
        if getattr(agent, "env", None) is None:
            raise ValueError(f"give the env: this {type(agent).__name__} has none of its own")
        env = agent.env
    policy = as_policy(agent, env, checks.integer("seed", seed))
    inner = policy.facts.env.unwrapped
    own_mode = inner.render_mode
    if "rgb_array" in inner.metadata.get("render_modes", ()):
        inner.render_mode = "rgb_array"
    try:
        _show_episode(policy, seed, path, plain)
    finally:
        inner.render_mode = own_mode


def _show_episode(policy: Policy, seed: int, gif: Path | None, plain: bool) -> None:
    facts, env = policy.facts, policy.facts.env
    live = gif is None and not in_notebook()
    if live:
        require_display()
    screen = None if plain else Screen(facts, 0.99 if policy.gamma is None else policy.gamma)
    each = facts.solvable.pictures_per_step if facts.solvable else 1
    each = each if live else min(each, 1 if gif is None else 2)
    fps = each * env.metadata.get("render_fps", 6) / (2 if screen and screen.panel else 1)
    steps = _episode(policy, screen, seed, each, _KEYS * live)
    if not live:
        shown = itertools.chain.from_iterable(itertools.islice(steps, _MOST_GIF_STEPS + 1))
        if gif is None:
            show_inline(shown, fps)
        else:
            save_gif(shown, gif.expanduser(), fps)
        if next(steps, None):
            warnings.warn(f"the GIF ends after {_MOST_GIF_STEPS:,} steps", checks.QcadeWarning, 2)
        return

    window, paused = Window(env.spec.id if env.spec else "qcade"), False
    first = [*itertools.islice(steps, 2)]  # whatever a step compiles, before the window opens
    for pictures in itertools.chain(first, steps):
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
    q, table = _whole_q(policy, screen) if screen else (None, None)  # it may play, so it is first
    untried = untried_by(policy, q) if q is not None and table is None else None
    observation, _ = facts.env.reset(seed=seed)
    key = _key_for(screen) if screen else None
    for step in range(facts.episode_limit(None) + 1):
        pictures = step_pictures(facts, each if step else 1)
        ended |= step == facts.episode_limit(None)
        action = None if ended else policy.act(observation, first=step == 0)
        if screen is None:
            yield list(pictures)
        else:
            state = None if screen.exact is None and q is None else facts.require_key().s
            title = f"step {step}, return {brief(earned, 4)}"
            moment = Moment(title, state, None, q=q, policy=table, untried=untried)
            moment.observation = observation
            if not ended:
                _add_values(moment, policy, observation, screen, key)
                moment.lines = [f"It chooses: {_name_of(action, policy)}"]
            shown = [None] if screen.panel and q is not None else pictures
            yield [screen.draw(replace(moment, picture=picture), hint) for picture in shown]
        if ended:
            break
        observation, reward, *ends, _ = facts.env.step(action)
        earned, ended = earned + float(reward), any(ends)


def _key_for(screen: Screen) -> AnswerKey | None:
    """Where the screen has not solved the world itself, and the level is not too large."""
    if not screen.facts.tabular:
        with contextlib.suppress(ValueError):
            key = AnswerKey(screen.facts.env, screen.gamma)
            levels = screen.facts.require_key().levels
            key.solve(levels if len(levels) == 1 else [])
            return key
    return None


def _whole_q(policy: Policy, screen: Screen) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Its own Q in every state; or else its exact Q, with the probabilities of its actions."""
    facts = policy.facts
    if policy.has_values:
        known = facts.tabular and (policy.reads_state or facts.can_observe)
        return policy.q() if known else None, None
    if screen.exact is None or len(screen.exact.q) > _MOST_STATES or policy.table is None:
        return None, None
    with contextlib.suppress(ValueError):  # at γ = 1 they may have no limit
        if np.isfinite(q := policy_values(policy, facts.env, screen.gamma).q).all():
            return q, probabilities_of(policy)
    return None, None


def _add_values(
    moment: Moment, policy: Policy, observation: Any, screen: Screen, key: AnswerKey | None
) -> None:
    if policy.has_values:
        has_parts = isinstance(observation, dict | tuple)
        [moment.values] = policy.values([observation] if has_parts else np.array([observation]))
    elif moment.q is not None:
        moment.values = moment.q[moment.state]
    if screen.exact is not None:
        moment.exact = screen.exact.q[moment.state]
    elif key is not None:
        moment.exact = key.q()


def _name_of(action: Any, policy: Policy) -> str:
    names, first = policy.facts.action_names, getattr(policy.facts.env.action_space, "start", 0)
    return names[checks.action(action - first, len(names))] if names else str(action)
