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
    """Fit a Q-network to the answer key of its env, an agent or demonstrations.

    `model.pretraining` records what was done, and Ctrl-C keeps what was learned. `VecNormalize`
    and `NormalizeObservation` get their statistics from the examples and are then frozen, and
    `VecNormalize` stops scaling rewards.

    Args:
        model: A `qcade.PQN`, a `qcade.DQN`, a stock SB3 DQN, or any torch module from observations
            [N, ...] to action values [N, A]. It is changed in place, and returned.
        teacher: Any policy that `evaluate` takes, in place of the answer key.
        demonstrations: Episodes, or their folder, in place of the answer key.
        updates: The number of gradient steps. By default it follows the number of examples.
        levels: Use only so many of the env's levels, from its first. By default there is no cap.
        variants: Changes to the env's arguments, which take turns as the levels go by, as in
            `[{"difficulty": "normal"}, {"difficulty": "hard"}]`. By default, the env as it is.
        noise: The chance of a random action under which the answer key is solved, which keeps a
            margin from danger. The default is 0.22 on the Platformer, 0.04 on the Overworld, and
            otherwise 0.
        anchor: What a `qcade.PQN` or `qcade.DQN` holds on to in `learn`: a labelled "sample" (the
            default), a frozen "copy" of the network, or "none".
        resume: Go on from `model.pretraining`, with its settings and with levels not yet met: to
            the end of its schedule, or for `updates` more. A teacher must be given again.
        env: For a torch module: the env to teach it on.
        gamma: For a torch module: the discount. The default is 0.99.
        seed: For a torch module: the seed of the play and the batches. The default is 0.
        progress: Whether to show a progress bar.
        callback: Called with the updates so far, every 250 and at the end. It may save the model.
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
