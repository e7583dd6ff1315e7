"""Clipping and Adam's step, without the checks that take longer than a small network's update."""

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks


def fuse_adam(optimizer: Optimizer) -> None:
    """One kernel for all the weights, unless it has already begun another way."""
    if type(optimizer) is Adam and not optimizer.state:
        for group in optimizer.param_groups:
            if group["fused"] is None:
                group["fused"] = not group["foreach"]


def clipped(gradients: tuple[Tensor, ...], most: float) -> list[Tensor]:
    """As `clip_grad_norm_`. Fused Adam needs them laid out as the weights."""
    dense = [gradient.contiguous() for gradient in gradients]
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(dense)))
    if norm.is_cuda or norm.item() > most:
        torch._foreach_mul_(dense, (most / (norm + 1e-6)).clamp(max=1))
    return dense


def step(optimizer: Optimizer) -> None:
    """As `optimizer.step()`. A plain fused Adam that has begun goes straight to its kernel."""
    group = optimizer.param_groups[0]
    weights = [weight for weight in group["params"] if weight.grad is not None]
    states = [optimizer.state.get(weight, {}) for weight in weights]
    if not (_is_plain_adam(optimizer) and weights and all(states)):
        optimizer.step()
        return
    means, squares, steps = (
        [state[name] for state in states] for name in ("exp_avg", "exp_avg_sq", "step")
    )
    with torch.no_grad():
        torch._foreach_add_(steps, 1)
        torch._fused_adam_(
            weights, [weight.grad for weight in weights], means, squares, [], steps,
            lr=group["lr"], beta1=group["betas"][0], beta2=group["betas"][1], weight_decay=0.0,
            eps=group["eps"], amsgrad=False, maximize=False,
        )  # fmt: skip


def _is_plain_adam(optimizer: Optimizer) -> bool:
    if type(optimizer) is not Adam or len(optimizer.param_groups) > 1 or "step" in vars(optimizer):
        return False
    [group] = optimizer.param_groups
    return bool(group["fused"]) and not (
        group["amsgrad"]
        or group["maximize"]
        or group["weight_decay"]
        or optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
        or _global_optimizer_pre_hooks
        or _global_optimizer_post_hooks
    )
