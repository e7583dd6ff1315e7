"""A step as pictures, for the replay and for `qcade play`, which needs nothing else here."""

from collections.abc import Iterator

import numpy as np

from qcade.evaluation.inspection import EnvFacts


def step_pictures(facts: EnvFacts, count: int) -> Iterator[np.ndarray]:
    """The last step in that many pictures, where the env has any between its steps."""
    if facts.solvable and facts.solvable.splits:
        yield from (facts.solvable.picture(shown / count) for shown in range(1, count + 1))
    elif facts.env.render_mode == "rgb_array":
        yield np.asarray(facts.env.render())
    else:
        yield facts.require_key().picture()
