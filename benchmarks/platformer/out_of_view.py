"""How much of V*, and of the advantages, depends on what a frame does not show.

Each visited state gets a twin: the same state in the same level, whose course past the view is
replaced by what lay ahead of another visited state. The two look the same, so any function of the
observation gives them one value, and half their squared difference estimates its least error.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import tyro

from qcade.benchmarks.columns import print_columns
from qcade.envs.scrolling.levels import DRAWN, SETS
from qcade.envs.scrolling.observations import STACK
from qcade.envs.scrolling.state import CAMERA_SHIFT, MAX_COLUMNS
from qcade.envs.scrolling.tiles import LEFT_MARGIN, VIEW
from qcade.evaluation.answer_key import AnswerKey
from qcade.evaluation.labelling import with_answer_key

GAME, GAMMAS, EPSILON = "qcade/Platformer-v0", (0.9, 0.99, 1.0), 0.05


class Visit(NamedTuple):
    state: np.ndarray
    columns: list[str]  # of its level, as text
    cut: int | None  # the first plain ground past the view, if any comes before the flag
    at_start: bool  # which a frame may give away


class Pair(NamedTuple):
    q: np.ndarray  # [γ, 2, A]: of a state and of its twin
    distances: tuple[int, int]  # from the camera to the flag, in columns


def visit(number: int, difficulty: str, rng: np.random.Generator) -> list[Visit]:
    """The states of one ε-greedy optimal episode."""
    env = with_answer_key(gym.make(GAME, levels=[number], difficulty=difficulty, obs="tiles"))
    rows = env.unwrapped.world.text(number).split()
    columns = ["".join(column) for column in zip(*rows, strict=True)]
    plain = [
        i
        for i in range(1, _flag(columns))
        if columns[i] == columns[i - 1] and set(columns[i]) == {".", "#"} and columns[i][-1] == "#"
    ]
    (_, info), visits, ended = env.reset(seed=0), [], False
    start = _camera(env.answer_key.state())
    while not ended:
        state = env.answer_key.state()
        cut = next((i for i in plain if i > _camera(state) + VIEW + 1), None)
        visits.append(Visit(state, columns, cut, _camera(state) == start))
        action = rng.integers(7) if rng.random() < EPSILON else info["q_star"].argmax()
        _, _, terminated, truncated, info = env.step(action)
        ended = terminated or truncated
    return visits


def pair(own: Visit, donor: Visit) -> Pair | None:
    """None if the join shows, or cannot be passed."""
    twin = own.columns if own.cut is None else own.columns[: own.cut] + donor.columns[donor.cut :]
    state = np.array([DRAWN, *own.state[1:]])
    try:
        envs: list[Any] = [
            gym.make(GAME, layout=["".join(row) for row in zip(*columns, strict=True)])
            for columns in (own.columns, twin)
        ]
    except ValueError:
        return None
    if not np.array_equal(*(env.unwrapped.observe(state[None]) for env in envs)):
        return None
    q = np.array([[AnswerKey(env, gamma).q(state) for env in envs] for gamma in GAMMAS])
    return Pair(q, (_flag(own.columns) - _camera(state), _flag(twin) - _camera(state)))


def figures(q: np.ndarray, distances: np.ndarray) -> dict[str, str]:
    """For `q` [pairs, 2, A] and `distances` [pairs, 2]."""
    v = q.max(axis=2)
    advantages = q - v[..., None]
    by_distance = np.polynomial.Polynomial.fit(distances.ravel(), v.ravel(), 4)
    close = advantages.transpose(0, 2, 1)[advantages.mean(axis=1) > -1]  # so not fatal ones
    loss = -np.take_along_axis(advantages[:, ::-1], q.argmax(axis=2)[..., None], axis=2)
    return {
        "Standard deviation of V*": f"{v[:, 0].std():.2f}",
        "Least error in V*": _least_error(v),
        "The same, once the distance is known": _least_error(v - by_distance(distances)),
        "Least error in Q*": _least_error(q),
        "Least error in the advantages, Q* − V*": _least_error(advantages),
        "The same, for actions that cost less than 1": _least_error(close),
        "Regret of the action that is best for the twin": f"{loss.mean():.5f}",
    }


def main(levels: int = 100, pairs: int = 1000, difficulty: str = "normal", seed: int = 0) -> None:
    """Measure the error that any function of the observation has.

    Args:
        levels: How many validation levels are played.
        pairs: How many of the visited states get a twin.
        difficulty: Of the levels.
        seed: Of the exploration, and of the choice of states.
    """
    rng, donors, found = np.random.default_rng(seed), defaultdict(list), []
    visits = [each for n in SETS["validation"][:levels] for each in visit(n, difficulty, rng)]
    for each in visits:
        donors[_kind(each)].append(each)
    for own in (visits[i] for i in rng.permutation(len(visits))[:pairs]):
        found.append(pair(own, donors[_kind(own)][rng.integers(len(donors[_kind(own)]))]))
    q, distances = map(np.array, zip(*filter(None, found), strict=True))
    print(f"{len(q)} pairs, of {len(found)} tried, from {len(visits):,} visited states\n")
    print_columns({f"γ = {g:g}": figures(q[:, i], distances) for i, g in enumerate(GAMMAS)})


def _kind(visit: Visit) -> tuple[Any, ...]:
    """Visits of one kind can swap what lies ahead: their ground is at one height."""
    return visit.cut and visit.columns[visit.cut], visit.at_start


def _least_error(twins: np.ndarray) -> str:
    return f"{np.sqrt(np.mean((twins[:, 0] - twins[:, 1]) ** 2) / 2):.3f}"


def _camera(state: np.ndarray) -> int:
    return int(state[STACK] >> CAMERA_SHIFT) % MAX_COLUMNS - LEFT_MARGIN


def _flag(columns: list[str]) -> int:
    return next(i for i, column in enumerate(columns) if "G" in column)


if __name__ == "__main__":
    tyro.cli(main)
