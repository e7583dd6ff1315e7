"""The loop of pretraining: rounds of updates, between or beside which DAgger plays."""

import contextlib
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qcade.agents.deep import devices
from qcade.agents.deep.cuda_graphs import Graphed
from qcade.agents.deep.losses import label_loss, temperature_for
from qcade.agents.deep.stock import Inspection
from qcade.agents.pretraining.pool import Pool
from qcade.agents.pretraining.sources import STREAMING, Source
from qcade.agents.pretraining.students import Student
from qcade.agents.pretraining.supervised import finite_loss

_WARM_UP = 50  # updates
_STREAMING_ADAM: dict[str, Any] = {"betas": (0.9, 0.99), "weight_decay": 0.05}
_NOISY_SHARE = 0.4  # of a batch


class Trainer:
    """Takes a student from update `done` to the end of the `schedule` of updates.

    Its optimizer is its own, or Adam's state would carry over into `learn`.
    """

    def __init__(self, student: Student, source: Source, done: int, schedule: range) -> None:
        self._student, self._source, self._streams = student, source, source.round is STREAMING
        self.done, self.total, self._first = done, schedule.stop, done
        self._schedule = schedule
        self._rng = np.random.default_rng([student.seed, done])
        examples = source.examples
        self.temperature = source.temperature or temperature_for(examples.q)
        self._loss = partial(label_loss, temperature=self.temperature, weights=source.error_weights)
        if not done:
            some = self._rng.integers(len(examples.q), size=256)
            observations = examples.inputs(some, student.space, student.device)
            student.start_near(observations, examples.q[some])
        settings = _STREAMING_ADAM if self._streams else {"weight_decay": 0.0}
        self._optimizer = torch.optim.AdamW(student.module.parameters(), fused=True, **settings)
        self._inspection: Inspection | None = None

    def rounds(self) -> Generator[float, None, None]:
        """Yields the mean loss of each, while nothing plays."""
        with self._playing() as start_play:
            while self.done < self.total:
                count = min(self._source.round.updates, self.total - self.done)
                finish_play = start_play() if self.done + count < self.total else None
                loss = self._learn(count)
                if finish_play is not None:
                    finish_play()
                self.done += count
                yield loss

    @contextlib.contextmanager
    def _playing(self) -> Iterator[Callable[[], Callable[[], None] | None]]:
        """Yields what starts the play for the next round, and returns what waits for it.

        Where levels stream, a copy of the network as the round begins plays in another thread, so
        the threads' timing changes nothing. Code of the user's own might not bear that.
        """
        student, pool, dagger = self._student, self._source.examples, self._source.dagger
        if dagger is None or not isinstance(pool, Pool):
            yield lambda: None
            return
        each = self._source.round
        play = partial(dagger.play, each.played, share=each.share, temperature=self.temperature)
        if not (self._streams and Inspection(student.module).stock):
            yield lambda: lambda: pool.add(play(student.values))
            return
        twin, threads = student.twin(), torch.get_num_threads()

        def start() -> Callable[[], None]:
            twin.module.load_state_dict(student.module.state_dict())
            played = player.submit(play, twin.values)
            return lambda: pool.add(played.result())

        try:
            torch.set_num_threads(max(threads // 2, 1))  # for each of the two
            with ThreadPoolExecutor(1) as player:
                yield start
        finally:
            torch.set_num_threads(threads)

    def _learn(self, count: int) -> float:
        student, examples = self._student, self._source.examples
        student.network.train()
        if self._inspection is None or self._inspection.is_outdated():
            self._inspection = Inspection(student.network)
            backward = partial(_backward, student.network, self._loss)
            self._graphed = Graphed(backward, student.network, self._inspection.stock)
        size = min(self._source.round.batch_size, len(examples.q))
        batches = np.resize(self._rng.permutation(len(examples.q)), (count, size))
        total = torch.zeros((), device=student.device)
        for update, numbers in enumerate(batches, self.done):
            observations = examples.inputs(numbers, student.space, student.device)
            if self._streams and observations.dtype == torch.uint8:
                noisy = observations[: int(size * _NOISY_SHARE)]
                corrupt(noisy, student.facts.settings.pixel_noise, self._rng)
            labels = devices.send(examples.q[numbers], student.device)
            loss, gradients = self._graphed(student.inputs(observations), labels)
            self._graphed.set_gradients(gradients)
            self._optimizer.param_groups[0]["lr"] = self._learning_rate(update)
            self._optimizer.step()
            total += loss
        return finite_loss(total) / count  # the one wait for the device

    def _learning_rate(self, update: int) -> float:
        """A short warm-up in each call, and half a cosine over the schedule.

        One that extends a run starts lower, the shorter it is, or it would undo more than it adds.
        """
        warm_up, length = min((update - self._first + 1) / _WARM_UP, 1), len(self._schedule)
        decay = (1 + math.cos(math.pi * (update - self._schedule.start) / length)) / 2
        return self._source.learning_rate * math.sqrt(length / self.total) * warm_up * decay


def _backward(
    network: nn.Module, loss_of: Any, weights: list[Tensor], inputs: Tensor, labels: Tensor
) -> tuple[Tensor, list[Tensor | None]]:
    for weight in weights:
        weight.grad = None
    with torch.enable_grad():
        loss = loss_of(network(inputs), labels)
    loss.backward()
    return loss.detach(), [weight.grad for weight in weights]


def corrupt(images: Tensor, share: float, rng: np.random.Generator) -> None:
    """Set about that share of the bytes at random, in place: one in each run of 1 / share."""
    if not share:
        return
    flat, run = images.view(-1), round(1 / share)
    count = len(flat) // run
    offsets = devices.send(rng.integers(run, size=(count, 1), dtype=np.int32), images.device)
    values = devices.send(rng.integers(256, size=(count, 1), dtype=np.uint8), images.device)
    flat[: count * run].view(count, run).scatter_(1, offsets.long(), values)
