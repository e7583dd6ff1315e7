"""`pretrain`: fit a DQN's network to a teacher, and leave the model safe to go on learning."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, maybe_transpose
from stable_baselines3.common.utils import LinearSchedule

from qcade.agents.deep import anchor as anchors
from qcade.agents.deep import teachers
from qcade.agents.deep.adapter import facts_of
from qcade.agents.deep.answer_key import AnswerKey
from qcade.agents.deep.dqn import DQN
from qcade.agents.deep.examples import Examples, LevelExamples
from qcade.agents.deep.lessons import LevelLessons
from qcade.agents.deep.losses import label_loss, temperature_for
from qcade.agents.deep.q_function import QFunction
from qcade.agents.deep.trainer import fit
from qcade.agents.demonstrations import Demonstrations
from qcade.agents.progress import progress_bar
from qcade.agents.tables import EnvFacts
from qcade.envs import checks

Model = TypeVar("Model", bound=stable_baselines3.DQN)

LEVELS, LEVEL_NOISE = 360, 0.1
BATCH_SIZE, UPDATES_PER_ROUND = 256, 250
_PLAYED_SHARE = 0.25  # new examples for each one that a round trains on
_FINE_EPSILON, _STOCK_RATE = 0.05, 1e-5
# On the platformer, the longer a network was taught, the more it has to lose by large steps.
_LEVELS_RATE, _LEVELS_RATE_TIMES_UPDATES = 5e-5, 0.082
_LEVELS_TEMPERATURE = 0.1  # about what one wasted step costs
# A level's values cannot be told from the view, which hides how far the flag is.
_LEVELS_ERROR_WEIGHTS = (0.0002, 0.001)
_ANCHOR_WEIGHT, _HALF_LIFE, _LEVELS_HALF_LIFE = 1.0, 125, 2000  # in updates


@dataclass
class _Course:
    """`examples(act)` gives all examples so far, after more play by `act` where that adds any."""

    name: str
    examples: Callable[[Callable[[np.ndarray], np.ndarray] | None], Examples]
    updates: int
    learning_rate: float
    details: dict[str, Any]
    temperature: float | None = None
    error_weights: tuple[float, float] = (10.0, 10.0)


def pretrain(
    model: Model,
    teacher: Any = None,
    demonstrations: Demonstrations | str | os.PathLike[str] | None = None,
    *,
    updates: int | None = None,
    levels: int | None = None,
    noise: float | None = None,
    anchor: str = "sample",
    progress: bool = True,
    callback: Callable[[int], object] | None = None,
) -> Model:
    """Teach a `qcade.DQN` or a stock SB3 DQN from the answer key, an agent or demonstrations.

    `updates` is the number of gradient steps. The answer key is that of the model's own env: on
    the platformer, of the first `levels` (360) of its set. It is solved as if, with chance `noise`,
    an action were random, which keeps a margin from danger: 0.1 on the platformer, and otherwise 0.
    `anchor` is what a `qcade.DQN` holds on to in `learn`: a labelled "sample", a frozen "copy" of
    the network, or "none". `callback(updates so far)` is called after each round.
    `model.pretraining` records what was done, and Ctrl-C keeps what was learned.
    """
    if not isinstance(model, stable_baselines3.DQN):
        raise TypeError(f"pretrain takes a DQN, qcade's or SB3's, not {type(model).__name__}")
    if isinstance(model.observation_space, spaces.Dict):
        raise ValueError("pretrain needs observations that are one array, not a Dict")
    if teacher is not None and demonstrations is not None:
        raise ValueError("give a teacher or demonstrations, not both")
    if noise is not None and (teacher is not None or demonstrations is not None):
        raise ValueError("noise is for labels from the answer key")
    checks.choice("anchor", anchor, anchors.KINDS)
    levels = checks.integer("levels", LEVELS if levels is None else levels, 1, 2000)
    updates = None if updates is None else checks.integer("updates", updates, 1)
    seed = int(np.random.randint(2**31)) if model.seed is None else model.seed  # noqa: NPY002

    facts = facts_of(model)
    if model.env is None or model.get_vec_normalize_env() is not None:
        raise ValueError("pretrain needs the model's env, and one without VecNormalize")
    if teacher is None and demonstrations is None:
        course = _from_answer_key(model, facts, levels, noise, seed, progress)
    else:
        course = _from_teacher(model, facts, teacher, demonstrations, seed)
    course.updates = updates or course.updates
    _teach(model, course, anchor, seed, progress, callback)
    return model


def _from_answer_key(
    model: stable_baselines3.DQN, facts: EnvFacts, levels: int, noise: float | None, seed: int,
    progress: bool,
) -> _Course:  # fmt: skip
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


def _from_teacher(
    model: stable_baselines3.DQN, facts: EnvFacts, teacher: Any, demonstrations: Any, seed: int
) -> _Course:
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


def _fixed(name: str, examples: Examples, model: stable_baselines3.DQN, **details: Any) -> _Course:
    passes = 200 * len(examples.q) // BATCH_SIZE
    if is_image_space(model.observation_space):
        return _Course(name, lambda _: examples, min(max(passes, 1500), 5000), 1e-3, details)
    return _Course(name, lambda _: examples, min(max(passes, 3000), 30_000), 1e-2, details)


def _on_levels(name: str, lessons: LevelLessons, levels: int, **details: Any) -> _Course:
    examples = partial(lessons.play, int(_PLAYED_SHARE * UPDATES_PER_ROUND * BATCH_SIZE))
    updates = min(2000 + 40 * levels, 30_000)
    return _Course(
        name,
        examples,
        updates,
        1e-3,
        {"levels": levels, **details},
        _LEVELS_TEMPERATURE,
        _LEVELS_ERROR_WEIGHTS,
    )


def _teach(
    model: stable_baselines3.DQN, course: _Course, anchor: str, seed: int, progress: bool,
    callback: Callable[[int], object] | None,
) -> None:  # fmt: skip
    network = QFunction(model.q_net, getattr(model, "mixed_precision", True))
    space, rng = model.observation_space, np.random.default_rng(seed)

    def values(observations: np.ndarray) -> np.ndarray:
        return network.values(maybe_transpose(observations, space))

    examples = course.examples(None)
    temperature = course.temperature or temperature_for(examples.q)
    some = rng.integers(len(examples.q), size=BATCH_SIZE)
    with torch.no_grad():  # starting at the labels' level saves a long climb to it
        shift = float(examples.q[some].mean() - values(examples.observations(some)).mean())
        model.q_net.q_net[-1].get_parameter("bias").add_(shift)

    # An optimizer of its own, or Adam's state would carry over into `learn`.
    optimizer = torch.optim.Adam(network.parameters(), course.learning_rate, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(_rate, course.updates))
    record = {
        "teacher": course.name,
        **course.details,
        "gamma": model.gamma,
        "updates": 0,
        "loss": [],
    }
    try:
        with progress_bar("pretraining", course.updates, progress) as show:
            for done in range(0, course.updates, UPDATES_PER_ROUND):
                if done:
                    examples = course.examples(lambda seen: values(seen).argmax(axis=1))
                size = min(BATCH_SIZE, len(examples.q))
                count = min(UPDATES_PER_ROUND, course.updates - done)
                picks = np.resize(rng.permutation(len(examples.q)), size * count)
                curve = fit(
                    network, partial(_inputs, examples, picks, space), examples.q[picks],
                    partial(label_loss, temperature=temperature, weights=course.error_weights),
                    optimizer, epochs=1, batch_size=size, scheduler=scheduler, seed=seed + done,
                    device=model.device, progress=False,
                )  # fmt: skip
                record["updates"] = done + count
                record["loss"] += curve.training_loss
                show(done + count, f"loss {curve.training_loss[0]:.3g}")
                if callback is not None:
                    callback(done + count)
    finally:
        _make_safe(model, record)
        if isinstance(model, DQN):
            model.anchor = _anchor(model, anchor, examples, temperature, rng)


def _inputs(
    examples: Examples, picks: np.ndarray, space: spaces.Space, batch: np.ndarray
) -> np.ndarray:
    return examples.inputs(picks[batch], space)


def _rate(updates: int, done: int) -> float:
    """A short warm-up, and then half a cosine."""
    return min((done + 1) / 50, 1) * (1 + math.cos(math.pi * done / updates)) / 2


def _make_safe(model: stable_baselines3.DQN, record: dict[str, Any]) -> None:
    """SB3 would act at random, bootstrap from an untrained target, and take steps far too large."""
    model.pretraining = record  # type: ignore[attr-defined]
    model.policy.set_training_mode(False)
    model.q_net.zero_grad()
    model.q_net_target.load_state_dict(model.q_net.state_dict())
    model.policy.optimizer.state.clear()
    epsilon = min(model.exploration_final_eps, _FINE_EPSILON)
    model.exploration_initial_eps = model.exploration_final_eps = model.exploration_rate = epsilon
    model.exploration_schedule = LinearSchedule(epsilon, epsilon, model.exploration_fraction)
    if not isinstance(model, DQN):  # with no anchor, only small steps are safe
        model.learning_starts = 0
        model.learning_rate = min(model.lr_schedule(1), _STOCK_RATE)
    elif facts_of(model).sees_levels:
        gentle = _LEVELS_RATE_TIMES_UPDATES / max(record["updates"], 1)
        model.learning_rate = min(model.lr_schedule(1), _LEVELS_RATE, gentle)
    model._setup_lr_schedule()


def _anchor(
    model: DQN, kind: str, examples: Examples, temperature: float, rng: np.random.Generator
) -> dict[str, Any] | None:
    if kind == "none" or model.pretraining is None:
        return None
    weights = {name: value.cpu().numpy().copy() for name, value in model.q_net.state_dict().items()}
    half_life = _LEVELS_HALF_LIFE if facts_of(model).sees_levels else _HALF_LIFE
    return {
        "kind": kind,
        "arrays": weights if kind == "copy" else examples.sample(rng),
        "obs": examples.kind if isinstance(examples, LevelExamples) else None,
        "temperature": temperature,
        "weight": _ANCHOR_WEIGHT,
        # A teacher that may be wrong has to let go, or the network could never do better.
        "half_life": None if model.pretraining["teacher"] == "answer key" else half_life,
        "since": model._n_updates,
    }
