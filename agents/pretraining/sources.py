"""What `pretrain` learns from: the examples of each kind of teacher, and for how many updates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import stable_baselines3
from stable_baselines3.common.preprocessing import is_image_space

from qcade import checks
from qcade.agents.deep.datasets import Examples
from qcade.agents.pretraining import teachers
from qcade.agents.pretraining.dagger import DAgger, Label, state_examples
from qcade.evaluation.answer_key import AnswerKey
from qcade.evaluation.inspection import EnvFacts
from qcade.mdp.returns import visited_states
from qcade.progress import progress_bar
from qcade.runs.demonstrations import Demonstrations

BATCH_SIZE, UPDATES_PER_ROUND = 256, 250
_PLAYED_PER_ROUND = UPDATES_PER_ROUND * BATCH_SIZE // 4  # a new example for each four trained on
_LEVELS_AT_ONCE = 20


@dataclass
class Source:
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
) -> Source:  # fmt: skip
    if cause := facts.no_key or (not facts.can_observe and facts.altered):
        raise ValueError(f"there is no answer key: {cause}. Give a teacher or demonstrations")
    key = facts.require_key()
    noise = facts.settings.label_noise if noise is None else checks.probability("noise", noise)
    numbers, answer_key = list(key.levels[:levels]), AnswerKey(facts.env, model.gamma, noise, 1e12)
    if key.splits:
        with progress_bar("solving levels", len(numbers), progress) as show:
            for done in range(0, len(numbers), _LEVELS_AT_ONCE):
                answer_key.solve(numbers[done : done + _LEVELS_AT_ONCE])
                show(done + _LEVELS_AT_ONCE, "")

    def label(states: np.ndarray) -> np.ndarray:
        q = answer_key.q(states)
        finite = q[np.isfinite(q)]
        return np.maximum(q, finite.min() - np.ptp(finite) - 1)  # at γ = 1, a trap's value is -inf

    return _labelled("answer key", model, facts, numbers, label, seed, noise=noise)


def from_teacher(
    model: stable_baselines3.DQN, facts: EnvFacts, teacher: Any, demonstrations: Any, seed: int
) -> Source:
    if demonstrations is not None:
        if not isinstance(demonstrations, Demonstrations):
            demonstrations = Demonstrations.load(demonstrations)
        examples = teachers.demonstrated_examples(demonstrations, facts, model.gamma)
        return _fixed("demonstrations", examples, model, episodes=len(demonstrations.episodes))
    q = teachers.teacher_q(teacher, facts, model.gamma)
    if q is None:
        return _fixed("agent", teachers.teacher_examples(teacher, facts, model.gamma, seed), model)
    key = facts.require_key()
    return _labelled("agent", model, facts, key.levels, lambda s: q[key.index(s)], seed)


def _fixed(name: str, examples: Examples, model: stable_baselines3.DQN, **details: Any) -> Source:
    updates = 200 * len(examples.q) // BATCH_SIZE
    if is_image_space(model.observation_space):
        return Source(name, lambda _: examples, min(max(updates, 1500), 5000), 1e-3, details)
    return Source(name, lambda _: examples, min(max(updates, 3000), 30_000), 1e-2, details)


def _labelled(
    name: str, model: stable_baselines3.DQN, facts: EnvFacts, levels: Sequence[int], label: Label,
    seed: int, **details: Any,
) -> Source:  # fmt: skip
    """Every state that an episode can visit if they are few, or else those that it does."""
    key, tuned = facts.require_key(), facts.settings
    if key.tabular:
        states = key.states_at(levels[0], visited_states(key.mdp))
        examples = state_examples(label(states).astype(np.float32), facts, states)
        return _fixed(name, examples, model, **details)
    play = partial(DAgger(facts, levels, label, seed).play, _PLAYED_PER_ROUND)
    updates, details = min(2000 + 40 * len(levels), 30_000), {"levels": len(levels), **details}
    return Source(name, play, updates, 1e-3, details, tuned.label_temperature, tuned.error_weights)
