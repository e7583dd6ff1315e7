"""A step as pictures, for the replay and for `qcade play`, which needs nothing else here."""

from collections.abc import Iterator

import numpy as np

from qcade.evaluation.inspection import EnvFacts


def step_pictures(facts: EnvFacts, count: int) -> Iterator[np.ndarray]:
    """The last step in that many pictures. Only the platformer has any between its steps."""
    if facts.is_platformer:
        yield from (facts.base.picture(shown / count) for shown in range(1, count + 1))
    else:
        yield np.asarray(facts.env.render())
