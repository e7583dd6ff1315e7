"""A step as pictures, for the replay and for `qcade play`, which needs nothing else here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pygame

from qcade.envs.render.sprites import to_surface
from qcade.evaluation.inspection import EnvFacts


def seen_picture(observation: Any, room: tuple[int, int]) -> pygame.Surface | None:
    """An observation that is an image, with its pixels enlarged. Of a stack, its newest frame."""
    if getattr(observation, "dtype", None) != np.uint8 or observation.ndim != 3:
        return None
    if observation.shape[-1] != 3:
        gray = observation[..., 0] if observation.shape[-1] == 1 else observation[-1]
        observation = np.stack([gray] * 3, axis=-1)
    image = to_surface(observation)
    zoom = min(room[0] / image.width, room[1] / image.height)
    return pygame.transform.scale_by(image, int(zoom) or zoom)


def step_pictures(facts: EnvFacts, count: int) -> Iterator[np.ndarray]:
    """The last step in that many pictures, where the env has any between its steps."""
    inner = facts.env.unwrapped
    if facts.game:
        yield from (facts.game.picture(shown / count) for shown in range(1, count + 1))
    elif inner.render_mode == "rgb_array":
        yield np.asarray(inner.render())
    elif facts.solvable:
        yield facts.solvable.picture()
    else:
        raise ValueError(f'{type(inner).__name__} has no pictures: it lacks the mode "rgb_array"')
