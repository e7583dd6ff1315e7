"""What `pretrain` learns from: the examples of each kind of teacher, and for how many updates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3

from qcade import checks
from qcade.agents.deep.datasets import Examples
from qcade.agents.pretraining import normalization, teachers
from qcade.agents.pretraining.dagger import Act, DAgger, Label, ObservedDAgger, state_examples
from qcade.evaluation.answer_key import AnswerKey
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import EnvFacts, inspect_env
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
    examples: Callable[[Act | None], Examples]
    updates: int
    learning_rate: float
    details: dict[str, Any]
    temperature: float | None = None
    error_weights: tuple[float, float] = (10.0, 10.0)


def from_answer_key(
    model: stable_baselines3.DQN, facts: EnvFacts, levels: int, noise: float | None, seed: int,
    progress: bool,
) -> Source:  # fmt: skip
    if facts.no_key:
        raise ValueError(
            f"there is no answer key: {facts.no_key}. Give a teacher or demonstrations"
        )
    key = facts.require_key()
    noise = facts.settings.label_noise if noise is None else checks.probability("noise", noise)
    numbers, answer_key = list(key.levels[:levels]), AnswerKey(facts.env, model.gamma, noise, 1e12)
    if key.splits:
        with progress_bar("solving levels", len(numbers), progress) as show:
            for done in range(0, len(numbers), _LEVELS_AT_ONCE):
                answer_key.solve(numbers[done : done + _LEVELS_AT_ONCE])
                show(done + _LEVELS_AT_ONCE, "")

    def label(states: np.ndarray) -> np.ndarray:
        return teachers.without_traps(answer_key.q(states))

    return _labelled("answer key", model, facts, numbers, label, seed, noise=noise)


def from_teacher(
    model: stable_baselines3.DQN, facts: EnvFacts, teacher: Any, demonstrations: Any, seed: int
) -> Source:
    q = teachers.teacher_q(teacher, facts, model.gamma) if demonstrations is None else None
    if q is None and model.get_vec_normalize_env() is not None:
        raise ValueError(
            "under VecNormalize, pretrain needs the answer key or a teacher with exact values: "
            "recorded episodes do not tell by which statistics they were normalized"
        )
    if demonstrations is not None:
        if not isinstance(demonstrations, Demonstrations):
            demonstrations = Demonstrations.load(demonstrations)
        examples = teachers.demonstrated_examples(demonstrations, facts, model.gamma)
        source = _fixed("demonstrations", examples, model, episodes=len(demonstrations.episodes))
        if any(episode.labels(model.gamma) is not None for episode in demonstrations.episodes):
            source.temperature = facts.settings.label_temperature
            source.error_weights = facts.settings.error_weights
        return source
    if q is None:
        return _fixed("agent", teachers.teacher_examples(teacher, facts, model.gamma, seed), model)
    key = facts.require_key()
    return _labelled("agent", model, facts, key.levels, lambda s: q[key.index(s)], seed)


def _fixed(name: str, examples: Examples, model: stable_baselines3.DQN, **details: Any) -> Source:
    return Source(name, lambda _: examples, *_budget(len(examples.q), model), details)


def _budget(examples: int, model: stable_baselines3.DQN) -> tuple[int, float]:
    """The updates, and their learning rate."""
    updates = 200 * examples // BATCH_SIZE
    if len(model.observation_space.shape or ()) > 2:  # pictures, even if normalized or stacked
        return min(max(updates, 1500), 5000), 1e-3
    return min(max(updates, 3000), 30_000), 1e-2


def _apart(env: gym.Env) -> EnvFacts:
    """Wrappers are tried out by playing, which the model's env and its `Monitor` should not see."""
    return inspect_env(next(iter(copies_of(env)), env))


def _examples_of(
    facts: EnvFacts, levels: Sequence[int], label: Label, seed: int
) -> Callable[[Act | None], Examples]:
    """Every state that an episode can visit if they are few, or else those that it does."""
    key = facts.require_key()
    if key.tabular and facts.can_observe:
        states = key.states_at(levels[0], visited_states(key.mdp))
        return lambda _: state_examples(label(states).astype(np.float32), facts, states)
    kind = DAgger if facts.can_observe else ObservedDAgger
    return partial(kind(facts, levels, label, seed).play, _PLAYED_PER_ROUND)


def _labelled(
    name: str, model: stable_baselines3.DQN, facts: EnvFacts, levels: Sequence[int], label: Label,
    seed: int, **details: Any,
) -> Source:  # fmt: skip
    for wrapper in normalization.normalizers(facts):
        shown = _examples_of(_apart(wrapper.env), levels, label, seed)(None)
        normalization.settle(wrapper, shown, model.env)
    normalization.freeze_vec_normalize(model.env)
    facts = _apart(facts.env) if facts.observation_wrappers else facts
    play, tuned = _examples_of(facts, levels, label, seed), facts.settings
    if facts.tabular and facts.can_observe:
        return _fixed(name, play(None), model, **details)
    if facts.tabular:
        count = len(visited_states(facts.require_mdp()))
        return Source(name, play, *_budget(count, model), details)
    updates, details = min(2000 + 40 * len(levels), 30_000), {"levels": len(levels), **details}
    return Source(name, play, updates, 1e-3, details, tuned.label_temperature, tuned.error_weights)
