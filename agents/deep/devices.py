"""Where networks run, at what precision, and how data gets there."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from numpy.typing import DTypeLike


def resolve(device: torch.device | str) -> torch.device:
    """SB3 would fall back to the CPU without a word."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(f"unknown device {device!r}. Choose auto, cpu or cuda") from None
    card = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if card and card.type == device.type else 0
    if device.type != "cpu" and (device.index or 0) >= count:
        raise ValueError(
            f"device {str(device)!r} was asked for, but PyTorch finds no such GPU: there is none, "
            "or this build of PyTorch cannot use it. Use auto or cpu"
        )
    return device


@functools.cache
def has_bf16(device: torch.device) -> bool:
    """Whether the hardware itself has bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return avx512 and get_host_cpu_features().get("avx512bf16", False)


@contextlib.contextmanager
def threads_for(network: torch.nn.Module, batch_size: int) -> Iterator[None]:
    """For a tiny network, waking a second thread takes longer than the work that it would share."""
    before = torch.get_num_threads()
    tiny = batch_size * sum(weight.numel() for weight in network.parameters()) < 3_000_000
    convolves = any(isinstance(layer, torch.nn.Conv2d) for layer in network.modules())
    torch.set_num_threads(1 if tiny and not convolves else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def staged(shape: tuple[int, ...], dtype: DTypeLike, device: torch.device) -> torch.Tensor:
    """An empty batch to fill through `numpy()`, which `send` then need not copy to pin it."""
    plain = torch.from_numpy(np.empty(shape, dtype))
    return torch.empty_like(plain, pin_memory=True) if device.type == "cuda" else plain


def send(array: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """To a card it goes through pinned memory, so that the host runs ahead and never waits."""
    tensor = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
    if device.type == "cuda" and not tensor.is_cuda:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor if tensor.device == device else tensor.to(device)
