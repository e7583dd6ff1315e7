"""`pretrain`: fit a DQN's network to a teacher, and leave the model safe to go on learning."""

import copy
import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose
from stable_baselines3.common.utils import LinearSchedule

from qcade import checks
from qcade.agents.deep import anchor as anchors
from qcade.agents.deep.datasets import Examples, PackedExamples
from qcade.agents.deep.dqn import DQN
from qcade.agents.deep.losses import label_loss, temperature_for
from qcade.agents.deep.q_function import QFunction
from qcade.agents.pretraining import sources
from qcade.agents.pretraining.sources import BATCH_SIZE, UPDATES_PER_ROUND, Source
from qcade.agents.pretraining.supervised import fit
from qcade.evaluation.inspection import training_facts
from qcade.progress import progress_bar
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.stopping import uninterrupted

Model = TypeVar("Model", bound=stable_baselines3.DQN)

LEVELS = 360
_FINE_EPSILON, _STOCK_RATE = 0.05, 1e-5
# On levels, the longer a network was taught, the more it has to lose by large steps.
_LEVELS_RATE, _LEVELS_RATE_TIMES_UPDATES = 5e-5, 0.082
_ANCHOR_WEIGHT, _HALF_LIFE, _LEVELS_HALF_LIFE = 1.0, 125, 2000  # in updates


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
    """Fit a DQN's network to the answer key of its env, an agent or demonstrations.

    `model.pretraining` records what was done, and Ctrl-C keeps what was learned. `VecNormalize`
    and `NormalizeObservation` get their statistics from the examples and are then frozen, and
    `VecNormalize` stops scaling rewards.

    Args:
        model: A `qcade.DQN` or a stock SB3 DQN. It is changed in place, and returned.
        teacher: Any policy that `evaluate` takes, in place of the answer key.
        demonstrations: Episodes, or their folder, in place of the answer key.
        updates: The number of gradient steps. By default it follows the number of examples.
        levels: How many of the env's levels to solve, from its first. The default is 360.
        noise: The chance of a random action under which the answer key is solved, which keeps a
            margin from danger. The default is 0.1 on the platformer, and otherwise 0.
        anchor: What a `qcade.DQN` holds on to in `learn`: a labelled "sample", a frozen "copy" of
            the network, or "none".
        progress: Whether to show progress bars.
        callback: Called with the updates so far after every 250. It may save the model.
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

    facts = training_facts(model)
    if model.env is None:
        raise ValueError("pretrain needs the model's env")
    if teacher is None and demonstrations is None:
        source = sources.from_answer_key(model, facts, levels, noise, seed, progress)
    else:
        source = sources.from_teacher(model, facts, teacher, demonstrations, seed)
    model.trained_on = facts.solvable and facts.solvable.arguments  # type: ignore[attr-defined]
    source.updates = updates or source.updates
    _fit_in_rounds(model, source, anchor, seed, progress, callback)
    return model


def _fit_in_rounds(
    model: stable_baselines3.DQN, source: Source, anchor: str, seed: int, progress: bool,
    callback: Callable[[int], object] | None,
) -> None:  # fmt: skip
    network = QFunction(model.q_net, getattr(model, "mixed_precision", True))
    space, rng = model.observation_space, np.random.default_rng(seed)

    def values(observations: np.ndarray) -> np.ndarray:
        return network.values(maybe_transpose(observations, space))

    examples = source.examples(None)
    temperature = source.temperature or temperature_for(examples.q)
    some = rng.integers(len(examples.q), size=BATCH_SIZE)
    with torch.no_grad():  # starting at the labels' level saves a long climb to it
        shift = float(examples.q[some].mean() - values(examples.observations(some)).mean())
        model.q_net.q_net[-1].get_parameter("bias").add_(shift)

    # An optimizer of its own, or Adam's state would carry over into `learn`.
    optimizer = torch.optim.Adam(network.parameters(), source.learning_rate, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(_rate, source.updates))
    about = {"teacher": source.name, **source.details, "gamma": model.gamma}
    record = {**about, "updates": 0, "loss": []}
    loss = partial(label_loss, temperature=temperature, weights=source.error_weights)

    def inputs(batch: np.ndarray) -> torch.Tensor:
        return examples.inputs(picks[batch], space, model.device)

    def make_ready() -> None:
        """To be saved or to go on learning. The rounds that follow are the same without it."""
        with uninterrupted():
            _make_safe(model, record)
            if isinstance(model, DQN):
                model.anchor = _anchor(model, anchor, examples, temperature, copy.deepcopy(rng))

    try:
        with progress_bar("pretraining", source.updates, progress) as show:
            for done in range(0, source.updates, UPDATES_PER_ROUND):
                if done:
                    examples = source.examples(lambda seen: values(seen).argmax(axis=1))
                size = min(BATCH_SIZE, len(examples.q))
                count = min(UPDATES_PER_ROUND, source.updates - done)
                picks = np.resize(rng.permutation(len(examples.q)), size * count)
                curve = fit(
                    network, inputs, examples.q[picks], loss, optimizer, epochs=1, batch_size=size,
                    scheduler=scheduler, seed=seed + done, device=model.device, progress=False,
                )  # fmt: skip
                record["updates"] = done + count
                record["loss"] += curve.training_loss
                show(done + count, f"loss {curve.training_loss[0]:.3g}")
                if callback is not None:
                    make_ready()
                    callback(done + count)
    finally:
        make_ready()


def _plays_levels(model: stable_baselines3.DQN) -> bool:
    inner = training_facts(model).solvable
    return inner is not None and not inner.tabular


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
    elif _plays_levels(model):
        gentle = _LEVELS_RATE_TIMES_UPDATES / max(record["updates"], 1)
        model.learning_rate = min(model.lr_schedule(1), _LEVELS_RATE, gentle)
    model._setup_lr_schedule()


def _anchor(
    model: DQN, kind: str, examples: Examples, temperature: float, rng: np.random.Generator
) -> dict[str, Any] | None:
    if kind == "none" or model.pretraining is None:
        return None
    weights = {name: value.cpu().numpy().copy() for name, value in model.q_net.state_dict().items()}
    half_life = _LEVELS_HALF_LIFE if _plays_levels(model) else _HALF_LIFE
    return {
        "kind": kind,
        "arrays": weights if kind == "copy" else examples.sample(rng),
        "origin": examples.origin if isinstance(examples, PackedExamples) else None,
        "temperature": temperature,
        "weight": _ANCHOR_WEIGHT,
        # A teacher that may be wrong has to let go, or the network could never do better.
        "half_life": None if model.pretraining["teacher"] == "answer key" else half_life,
        "since": model._n_updates,
    }
