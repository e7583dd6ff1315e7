"""What `pretrain` teaches: the examples from each kind of teacher, and for how long."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import stable_baselines3
from stable_baselines3.common.preprocessing import is_image_space

from qcade import checks
from qcade.agents.deep.datasets import Examples
from qcade.agents.pretraining import teachers
from qcade.agents.pretraining.answer_key import AnswerKey
from qcade.agents.pretraining.dagger import LevelLessons
from qcade.evaluation.inspection import EnvFacts
from qcade.progress import progress_bar
from qcade.runs.demonstrations import Demonstrations

LEVEL_NOISE = 0.1
BATCH_SIZE, UPDATES_PER_ROUND = 256, 250
_PLAYED_SHARE = 0.25  # new examples for each one that a round trains on
_LEVELS_TEMPERATURE = 0.1  # about what one wasted step costs
# A level's values cannot be told from the view, which hides how far the flag is.
_LEVELS_ERROR_WEIGHTS = (0.0002, 0.001)


@dataclass
class Course:
    """`examples(act)` gives all examples so far, after more play by `act` where that adds any."""

    name: str
    examples: Callable[[Callable[[np.ndarray], np.ndarray] | None], Examples]
    updates: int
    learning_rate: float
    details: dict[str, Any]
    temperature: float | None = None
    error_weights: tuple[float, float] = (10.0, 10.0)


def from_answer_key(
    model: stable_baselines3.DQN, facts: EnvFacts, levels: int, noise: float | None, seed: int,
    progress: bool,
) -> Course:  # fmt: skip
    if facts.altered or (facts.no_table and not facts.is_platformer):
        raise ValueError(
            f"there is no answer key: {facts.no_table}. Give a teacher or demonstrations"
        )
    own = facts.base.world.slip if facts.is_platformer else facts.require_table().noise
    usual = LEVEL_NOISE if facts.is_platformer else 0.0
    added = usual if noise is None else checks.probability("noise", noise)
    total = own + added - own * added
    if not facts.sees_levels:
        table = teachers.exact_table(facts, model.gamma, total)
        return _fixed("answer key", teachers.table_examples(table, facts), model, noise=added)
    numbers = list(facts.base.world.numbers[:levels])
    with progress_bar("solving levels", len(numbers), progress) as show:
        key = AnswerKey(facts.base.world, numbers, model.gamma, total, lambda done: show(done, ""))
    return _on_levels(
        "answer key", LevelLessons(facts, numbers, key, seed), len(numbers), noise=added
    )


def from_teacher(
    model: stable_baselines3.DQN, facts: EnvFacts, teacher: Any, demonstrations: Any, seed: int
) -> Course:
    if demonstrations is not None:
        shown = (
            demonstrations
            if isinstance(demonstrations, Demonstrations)
            else Demonstrations.load(demonstrations)
        )
        examples = teachers.demonstrated_examples(shown, facts, model.gamma)
        return _fixed("demonstrations", examples, model, episodes=len(shown.episodes))
    table = teachers.teachers_table(teacher, facts, model.gamma)
    if table is None:
        return _fixed("agent", teachers.teachers_examples(teacher, facts, model.gamma, seed), model)
    if not facts.sees_levels:
        return _fixed("agent", teachers.table_examples(table, facts), model)
    world, labels = facts.base.world, table.astype(np.float32)
    lessons = LevelLessons(
        facts, world.numbers, lambda _, keys: labels[world.enumeration.index(keys)], seed
    )
    return _on_levels("agent", lessons, 1)


def _fixed(name: str, examples: Examples, model: stable_baselines3.DQN, **details: Any) -> Course:
    passes = 200 * len(examples.q) // BATCH_SIZE
    if is_image_space(model.observation_space):
        return Course(name, lambda _: examples, min(max(passes, 1500), 5000), 1e-3, details)
    return Course(name, lambda _: examples, min(max(passes, 3000), 30_000), 1e-2, details)


def _on_levels(name: str, lessons: LevelLessons, levels: int, **details: Any) -> Course:
    examples = partial(lessons.play, int(_PLAYED_SHARE * UPDATES_PER_ROUND * BATCH_SIZE))
    updates = min(2000 + 40 * levels, 30_000)
    return Course(
        name,
        examples,
        updates,
        1e-3,
        {"levels": levels, **details},
        _LEVELS_TEMPERATURE,
        _LEVELS_ERROR_WEIGHTS,
    )
