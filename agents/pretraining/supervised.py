"""One supervised trainer, for any module, loss and optimizer."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qcade import checks
from qcade.agents.deep import devices
from qcade.agents.deep.cuda_graphs import Graphed
from qcade.agents.deep.stock import Inspection, is_library_code
from qcade.progress import progress_bar

Rows = Callable[[np.ndarray], Any]  # from the numbers of examples to their inputs

_BATCHES_AHEAD = 64  # of the device, at most: each holds pinned memory until it is used


@dataclass
class LossCurve:
    """The mean loss of each epoch, and which examples were held out."""

    held_out: np.ndarray
    training_loss: list[float] = field(default_factory=list)
    held_out_loss: list[float] = field(default_factory=list)


def fit(
    module: nn.Module,
    inputs: Any,
    targets: Any,
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.mse_loss,
    optimizer: torch.optim.Optimizer | None = None,
    epochs: int = 10,
    batch_size: int | None = 32,
    held_out: float = 0.0,
    scheduler: torch.optim.lr_scheduler.LRScheduler | None = None,
    seed: int = 0,
    device: torch.device | str = "auto",
    progress: bool = True,
) -> LossCurve:
    """Train a torch module by supervised learning: gradient descent on batches of examples.

    It minimises `loss(module(inputs), targets)`, and shuffles the examples for each epoch.

    Args:
        module: Any torch module. It is trained in place, and left on `device` in eval mode.
        inputs: An array [N, ...] with a row for each example. For data too large for memory, a
            function from an array of example indices to those examples' inputs.
        targets: An array [N, ...] of the outputs or class labels that the module should learn.
        loss: A function from a batch's outputs and targets to a scalar tensor. The default is the
            mean squared error.
        optimizer: A torch optimizer of the module's parameters, which may be LBFGS. The default is
            Adam with a learning rate of 0.001.
        epochs: The number of passes over the training examples.
        batch_size: The number of examples in each update: 1 for online updates, or None for all.
        held_out: The fraction of the examples, from 0 to below 1, to keep as a validation set. Its
            loss is measured after each epoch, and it is never trained on.
        scheduler: A learning-rate scheduler of `optimizer`. It steps after each update.
        seed: The seed of the validation split and of the shuffling.
        device: Where to train: "cpu", "cuda", or "auto" for a CUDA GPU if there is one.
        progress: Whether to show a progress bar.

    Returns:
        A `LossCurve`. Its `training_loss` and `held_out_loss` list the mean loss of each epoch, and
        `held_out` has the indices of the validation examples.
    """
    device, epochs = devices.resolve(device), checks.integer("epochs", epochs)
    count = len(targets)
    if not callable(inputs) and len(inputs) != count:
        raise ValueError(f"there are {len(inputs):,} inputs but {count:,} targets")
    spare = math.ceil(count * checks.probability("held_out", held_out))
    if spare >= count:
        raise ValueError("no example is left to train on")
    size = count if batch_size is None else checks.integer("batch_size", batch_size, 1)
    module.to(device)
    optimizer = optimizer or torch.optim.Adam(module.parameters())
    # Whole numbers are numbers to a plain layer and to squared error, and indices to much else.
    measures = loss is nn.functional.mse_loss or isinstance(loss, nn.MSELoss)
    first_layer = next(layer for layer in module.modules() if type(layer) is not nn.Sequential)
    inputs_of = _rows(inputs, device, as_floats=isinstance(first_layer, nn.Linear))
    targets_of = _rows(targets, device, as_floats=measures)

    def measure(inputs: Tensor, wanted: Tensor) -> Tensor:
        outputs = module(inputs)
        return loss(outputs, wanted.view_as(outputs) if _is_column(outputs, wanted) else wanted)

    def backward(weights: list[Tensor], *batch: Tensor) -> tuple[Tensor, list[Tensor | None]]:
        optimizer.zero_grad()
        with torch.enable_grad():
            error = measure(*batch)
        error.backward()
        return error.detach(), [weight.grad for weight in weights]

    closes = _may_need_closure(optimizer)
    stock = all(
        Inspection(part).stock if isinstance(part, nn.Module) else is_library_code(part)
        for part in (module, loss)
    )
    graphed = Graphed(backward, module, stock and not closes)

    def update(*batch: Tensor) -> Tensor:
        error, gradients = graphed(*batch)
        graphed.set_gradients(gradients)
        if closes:
            optimizer.step(lambda: backward([], *batch)[0])  # type: ignore[arg-type, return-value]
        else:
            optimizer.step()
        if scheduler is not None:
            scheduler.step()
        return error

    def run(examples: np.ndarray, learning: bool, show: Callable[..., None]) -> float:
        module.train(learning)
        total = torch.zeros((), device=device)
        for count, first in enumerate(range(0, len(examples), size), 1):
            batch = examples[first : first + size]
            with torch.set_grad_enabled(learning):
                error = (update if learning else measure)(inputs_of(batch), targets_of(batch))
            total.add_(error, alpha=len(batch))
            show((first + len(batch)) / len(examples))
            if count % _BATCHES_AHEAD == 0:
                finite_loss(total)
        return finite_loss(total) / len(examples)

    rng = np.random.default_rng(checks.integer("seed", seed))
    order = rng.permutation(count)
    curve, training = LossCurve(order[:spare]), order[spare:]
    with progress_bar("training", epochs, progress) as show:
        for epoch in range(epochs):
            remark = f"loss {curve.training_loss[-1]:.3g}" if epoch else ""
            mean = run(
                rng.permutation(training), True, lambda part, e=epoch, r=remark: show(e + part, r)
            )
            curve.training_loss.append(mean)
            if spare:
                curve.held_out_loss.append(run(curve.held_out, False, lambda _: None))
    module.eval()
    return curve


def _may_need_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Of PyTorch's own, only those that require one. Any other may, if it takes one."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    pytorchs = optimizer.step.__module__.startswith("torch.optim")
    return closure is not None and (closure.default is closure.empty or not pytorchs)


def finite_loss(loss: Tensor) -> float:
    if not math.isfinite(value := loss.item()):
        raise ValueError(f"the loss became {value}. Check the data, or lower the learning rate")
    return value


def _is_column(outputs: Any, targets: Tensor) -> bool:
    """[N, 1] against [N] would be broadcast to [N, N], and the loss be silently wrong."""
    if not isinstance(outputs, Tensor):
        return False
    return {outputs.shape, targets.shape} == {(len(targets), 1), (len(targets),)}


def _rows(data: Any, device: torch.device, as_floats: bool) -> Rows:
    """An array stays on the card if it takes under half the free memory, and is streamed if not."""
    if callable(data):
        return lambda numbers: devices.send(data(numbers), device)
    if isinstance(data, Tensor):
        tensor = data.detach()
    else:
        tensor = torch.from_numpy(np.require(data, requirements=["C", "W"]))
        tensor = tensor.float() if tensor.dtype == torch.float64 else tensor
    if as_floats and not tensor.is_floating_point():
        tensor = tensor.float()
    if device.type == "cuda" and tensor.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        tensor = tensor.to(device)
    return lambda numbers: devices.send(
        tensor.index_select(0, devices.send(numbers, tensor.device)), device
    )
