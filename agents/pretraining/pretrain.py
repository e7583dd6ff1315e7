"""`pretrain`: fit a Q-network to a teacher, and leave it safe to go on learning."""

import contextlib
import copy
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from qcade import checks
from qcade.agents.deep import anchor as anchors
from qcade.agents.pretraining import sources
from qcade.agents.pretraining.rounds import Trainer
from qcade.agents.pretraining.sources import Source
from qcade.agents.pretraining.students import Student, student_of
from qcade.evaluation.networks import is_module
from qcade.progress import progress_bar
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.stopping import uninterrupted

Model = TypeVar("Model")

_UPDATES_PER_CALLBACK = 250


def pretrain(
    model: Model,
    teacher: Any = None,
    demonstrations: Demonstrations | str | os.PathLike[str] | None = None,
    *,
    updates: int | None = None,
    levels: int | None = None,
    variants: Sequence[Mapping[str, Any]] | None = None,
    noise: float | None = None,
    anchor: str | None = None,
    resume: bool = False,
    env: Any = None,
    gamma: float | None = None,
    seed: int | None = None,
    progress: bool = True,
    callback: Callable[[int], object] | None = None,
) -> Model:
    """Train a Q-network by supervised learning, as a starting point for reinforcement learning.

    By default its targets are the env's exact optimal action values, Q*. It can imitate a teacher
    or recorded demonstrations instead. A PQN or a DQN is then ready for `learn`: its ε is lowered,
    and so is its learning rate where large steps would undo what it was taught.

    `VecNormalize` and `NormalizeObservation` take their statistics from the training examples and
    are then frozen, and `VecNormalize` stops scaling rewards. Ctrl-C keeps what was learned.

    Args:
        model: A `qcade.PQN`, a `qcade.DQN`, SB3's DQN, or any torch module that maps observations
            [N, ...] to action values [N, A]. The first three bring their own env, γ and seed. In a
            scrolling game, a γ that was left at its default is raised to 0.99.
        teacher: A policy to imitate, in any form that `evaluate` takes. By default there is none.
        demonstrations: Episodes to imitate, as `record` returns them, or the folder that they were
            saved in. Give these or a teacher, but not both.
        updates: The number of gradient steps. By default it suits the amount of training data.
        levels: In a game with levels, train on only the first so many. By default there is no cap.
        variants: Changes to the env's arguments, which take turns from level to level, as in
            `[{"difficulty": "normal"}, {"difficulty": "hard"}]`. By default, the env as it is.
        noise: Q* is computed as if each action were replaced by a random one with this
            probability, which teaches the network to keep away from danger. The default is 0.22 on
            the Platformer, 0.04 on the Overworld, and otherwise 0.
        anchor: What keeps a `qcade.PQN` or `qcade.DQN` from forgetting in a later `learn`. With
            "sample" (the default) it goes on training on some of the examples, with "copy" it is
            held close to a frozen copy of itself, and with "none" nothing does.
        resume: Continue the model's earlier pretraining, with the same settings and on new levels.
            It does the updates that were left, or `updates` more. Give any teacher or
            demonstrations again.
        env: Only for a torch module, which needs it: the env to train for.
        gamma: Only for a torch module: the discount factor, from 0 to 1. The default is 0.99.
        seed: Only for a torch module: the seed of its episodes and batches. The default is 0.
        progress: Whether to show a progress bar.
        callback: A function that is called with the number of updates so far, every 250 updates
            and at the end. It may save the model.

    Returns:
        The same model, trained in place. The dict `model.pretraining` has the settings and losses.
    """
    earlier = getattr(model, "pretraining", None)
    if resume and gamma is None and is_module(model) and isinstance(earlier, dict):
        gamma = earlier.get("gamma")
    student = student_of(model, env, gamma, seed)
    if teacher is not None and demonstrations is not None:
        raise ValueError("give a teacher or demonstrations, not both")
    name = "agent" if teacher is not None else "answer key"
    name = "demonstrations" if demonstrations is not None else name
    if name != "answer key" and (noise is not None or variants):
        raise ValueError("noise and variants are for labels from the answer key")
    updates = None if updates is None else checks.integer("updates", updates, 1)
    record: dict[str, Any] = {
        "teacher": name, "gamma": student.gamma, "noise": noise, "max_levels": levels,
        "variants": variants, "anchor": anchor,
    }  # fmt: skip
    if resume:
        record = _resumed(earlier, record)
        if updates:
            record["schedule_start"] = record["updates"]
        updates = updates or record["planned_updates"] - record["updates"]
        if not updates:
            return model
    kind = checks.choice("anchor", record.pop("anchor") or "sample", anchors.KINDS)
    noise, levels, variants = (record.pop(each) for each in ("noise", "max_levels", "variants"))
    levels = None if levels is None else checks.integer("levels", levels, 1)

    if demonstrations is not None:
        source = sources.from_demonstrations(student, demonstrations)
    elif teacher is not None:
        source = sources.from_teacher(student, teacher)
    else:
        position = record.get("position", 0)
        source = sources.from_answer_key(student, levels, noise, variants or (), position)
    record = {"updates": 0, "loss": [], **record, "anchor": kind}
    record["planned_updates"] = record["updates"] + (updates or source.updates)
    record["batch_size"] = source.round.batch_size
    _teach(student, source, record, progress, callback)
    return model


def _resumed(earlier: Any, asked: dict[str, Any]) -> dict[str, Any]:
    """The earlier record, which may come from a file, if nothing that is asked differs from it."""
    if not isinstance(earlier, dict):
        raise ValueError("there is nothing to resume: this network has not been pretrained")
    for name, value in asked.items():
        own = earlier.get(name)
        if value is not None and own != (list(value) if name == "variants" else value):
            raise ValueError(
                f"resuming keeps the run's own {name.removeprefix('max_')}, {own!r}, "
                f"so it cannot be {value!r}"
            )
    done, losses = checks.integer("updates", earlier.get("updates")), earlier.get("loss")
    return {
        **dict.fromkeys(asked),
        **earlier,
        "loss": list(losses) if isinstance(losses, list) else [],
        "planned_updates": checks.integer("updates", earlier.get("planned_updates", done), done),
        "schedule_start": checks.integer("updates", earlier.get("schedule_start", 0), 0, done),
        "position": checks.integer("levels", earlier.get("position", earlier.get("levels", 0))),
    }


def _teach(
    student: Student, source: Source, record: dict[str, Any], progress: bool,
    callback: Callable[[int], object] | None,
) -> None:  # fmt: skip
    schedule = range(record.get("schedule_start", 0), record["planned_updates"])
    trainer = Trainer(student, source, record["updates"], schedule)

    def anchoring() -> dict[str, Any] | None:
        if record["anchor"] == "none":
            return None
        if record["anchor"] == "sample":
            held = source.examples.sample(np.random.default_rng(student.seed))
        else:
            weights = student.module.state_dict().items()
            held = {"arrays": {name: value.cpu().numpy().copy() for name, value in weights}}
        return {"kind": record["anchor"], "temperature": trainer.temperature, **held}

    def make_ready() -> None:
        """The rounds that follow are the same without it."""
        with uninterrupted():
            student.make_ready(copy.deepcopy(record), anchoring)

    record.update(source.details())
    try:
        with (
            progress_bar("pretraining", trainer.total, progress) as show,
            contextlib.closing(trainer.rounds()) as rounds,
        ):
            for loss in rounds:
                before = record["updates"]
                record.update(source.details(), updates=trainer.done, loss=[*record["loss"], loss])
                met = f", {record['levels']:,} levels" if record.get("levels", 0) > 1 else ""
                show(trainer.done, f"loss {loss:.3g}{met}")
                due = trainer.done // _UPDATES_PER_CALLBACK > before // _UPDATES_PER_CALLBACK
                if callback is not None and (due or trainer.done == trainer.total):
                    make_ready()
                    callback(trainer.done)
    finally:
        if record["updates"]:
            make_ready()
