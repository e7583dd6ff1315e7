"""Clipping and Adam's step, with less of the overhead that outlasts a small network's update."""

import math
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.optim import Adam, Optimizer


def fuse_adam(optimizer: Optimizer) -> None:
    """One kernel for all the weights, unless it was told otherwise or has begun another way."""
    if type(optimizer) is Adam and not optimizer.state:
        for group in optimizer.param_groups:
            if group["fused"] is None:
                group["fused"] = not group["foreach"]


def clip_gradients(gradients: Iterable[Tensor], most: float) -> list[Tensor]:
    """As `clip_grad_norm_`. Fused Adam needs them laid out as the weights."""
    dense = [gradient.contiguous() for gradient in gradients]
    if dense[0].is_cpu:  # NumPy's calls cost half as much
        norm = math.sqrt(sum(np.vdot(array, array) for array in map(Tensor.numpy, dense)))
        return dense if norm <= most else [gradient * (most / (norm + 1e-6)) for gradient in dense]
    scale = (most / (torch.nn.utils.get_total_norm(dense) + 1e-6)).clamp(max=1)
    return [gradient * scale for gradient in dense]
