"""A person at the keyboard: the window, the episodes and the line under the picture."""

import itertools
import threading
from concurrent.futures import Future, wait
from typing import Any

import gymnasium as gym
import numpy as np
import pygame

from qcade.cli import output
from qcade.envs.description import Controls
from qcade.envs.render import sprites
from qcade.envs.render.window import Window, require_display
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.horizon import optimal_return
from qcade.mdp.model import model_of
from qcade.runs.recorder import Recorder
from qcade.viewer.motion import seen_picture, step_pictures

_FPS = 60
_BAR, _LEAST_WIDTH = 52, 448


def _controls(facts: EnvFacts) -> Controls:
    actions = facts.env.action_space
    if not isinstance(actions, gym.spaces.Discrete) or actions.n > 10 or actions.start:
        raise ValueError(f"the keyboard takes up to ten actions, numbered from 0, not {actions}")
    numbered = Controls(f"keys 0 to {actions.n - 1} are the actions", [()] * int(actions.n))
    return facts.description.controls or numbered


class KeyboardGame:
    def __init__(self, facts: EnvFacts, title: str, recorder: Recorder | None) -> None:
        self.recorder, self.env = recorder, recorder or facts.env
        self.facts, self.controls = facts, _controls(facts)
        self.game = facts.game
        self.limit = facts.episode_limit(None)
        require_display()
        self.window = Window(title)
        self.earned = 0.0
        self._observation: Any = None
        self._shows_observation = False
        self._optima: dict[int, Future[float | None]] = {}
        self._optimum: Future[float | None] = Future()

    def run(self, seed: int | None) -> None:
        """A level is repeated until it is cleared, or skipped with N."""
        numbers: Any = self.game.levels if self.game else [None]
        if self.game and self.game.endless:  # or everyone would record the same few
            numbers = numbers[np.random.default_rng(seed).integers(len(numbers) // 2) :]
        levels = (number for _ in itertools.count() for number in numbers)
        level = next(levels)
        try:
            self._compile(level)
            while not self.window.closed:
                options = None if level is None else {"level": level}
                self._observation, _ = self.env.reset(seed=seed, options=options)
                seed = None
                if self._episode(level):
                    level = next(levels)
        finally:
            self.window.close()
            self._keep_episode()
            wait(self._optima.values(), timeout=10)  # LLVM aborts if Python ends while it compiles

    def _compile(self, level: int | None) -> None:
        """An unrecorded step before the window opens, which would otherwise freeze at a key."""
        self.facts.env.reset(options=None if level is None else {"level": level})
        self.facts.env.step(0)
        next(step_pictures(self.facts, 1))

    def _keep_episode(self) -> None:
        if self.recorder is not None:
            self.recorder.end_episode()

    def _episode(self, level: int | None) -> bool:
        """Whether to go on to the next level."""
        self.earned = 0.0
        self._ask_optimum(level)
        hint = self.controls.hint
        if seen_picture(self._observation, (1, 1)):
            hint += ", V is an agent's view"
        pictures_per_step = self.game.pictures_per_step if self.game else 1
        picture = next(step_pictures(self.facts, 1))
        for step in range(self.limit):
            action = None
            while action is None:
                if step == 0 or not self.controls.real_time:
                    self._wait(picture, hint)
                keys = self._take_keys()
                if self.window.closed or {"r", "n"} & {*keys}:
                    return "n" in keys
                action = self.controls.action(keys, [*map(pygame.key.name, self.window.held)])
            self._observation, reward, terminated, truncated, info = self.env.step(action)
            self.earned += float(reward)
            for picture in step_pictures(self.facts, pictures_per_step):
                self._show(picture, hint)
            if terminated or truncated:
                break

        self._keep_episode()
        while not (self._optimum.done() or self.window.presses or self.window.closed):
            self._show(picture, hint)
        cleared = bool(info.get("is_success"))
        outcome = "cleared" if cleared else "ended"
        output.say(f"{outcome} after {step + 1} steps: {self._standing()}")
        keys = []
        while not (self.window.closed or {"return", "enter", "r", "n"} & {*keys}):
            self._wait(picture, "Enter goes on, R starts again, Esc quits")
            keys = self._take_keys()
        return "n" in keys or (cleared and "r" not in keys)

    def _take_keys(self) -> list[str]:
        """All new presses in real time; otherwise one, since each is a step."""
        count = len(self.window.presses) if self.controls.real_time else 1
        keys = [pygame.key.name(key) for key in self.window.presses[:count]]
        del self.window.presses[:count]
        if "escape" in keys:
            self.window.close()
        return keys

    def _wait(self, picture: np.ndarray, hint: str) -> None:
        while not (self.window.presses or self.window.closed):
            self._show(picture, hint)

    def _show(self, picture: np.ndarray, hint: str) -> None:
        height, width, _ = picture.shape
        screen = pygame.Surface((max(width, _LEAST_WIDTH), height + _BAR))
        screen.fill(sprites.PALETTE["k"])
        seen = self._shows_observation and seen_picture(self._observation, (screen.width, height))
        image = seen or sprites.to_surface(picture)
        screen.blit(image, image.get_rect(center=(screen.width // 2, height // 2)))
        sprites.write(screen, self._standing(), 26, sprites.PALETTE["y"], topleft=(8, height + 7))
        sprites.write(screen, hint, 21, sprites.PALETTE["t"], topleft=(8, height + 31))
        self.window.show(sprites.to_array(screen), _FPS)
        if pygame.K_v in self.window.presses:  # here, so that it does not start the episode
            self.window.presses.remove(pygame.K_v)
            self._shows_observation = not self._shows_observation

    def _standing(self) -> str:
        best = self._optimum.result() if self._optimum.done() else np.nan
        optimum = "unknown" if best is None else "…" if np.isnan(best) else f"{best:.2f}"
        return f"return {self.earned:.2f}, optimum {optimum}"

    def _ask_optimum(self, level: int | None) -> None:
        """From this episode's own start, and in the background, so that play starts at once."""
        mdp = None if level is not None else self.facts.mdp
        start = level if level is not None else self.facts.require_key().s if mdp else 0

        def find(answer: Future[float | None]) -> None:
            best = None
            if level is not None:
                best = self.facts.require_key().optimal_return(level, self.limit)
            elif mdp is not None:
                best = optimal_return(model_of(mdp), np.arange(mdp.num_states) == start, self.limit)
            answer.set_result(best)

        if start not in self._optima:
            self._optima[start] = Future()
            threading.Thread(target=find, args=[self._optima[start]], daemon=True).start()
        self._optimum = self._optima[start]
