"""A step as pictures, for the replay and for `qcade play`, which needs nothing else here."""

from collections.abc import Iterator

import numpy as np

from qcade.evaluation.inspection import EnvFacts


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
