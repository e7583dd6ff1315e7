"""How far a network's action values are from their labels."""

import numpy as np
from torch import Tensor
from torch.nn import functional


def ranking_losses(q: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """[N]: the regret expected under the network's softmax, plus the divergence from the labels'.

    Squared error spends a network on how good a state is. This spends it on which action is best.
    """
    chosen = functional.log_softmax(q / temperature, dim=1)
    regret = (labels.amax(dim=1, keepdim=True) - labels) / temperature
    wanted = functional.softmax(-regret, dim=1)
    divergence = functional.kl_div(chosen, wanted, reduction="none")
    return (divergence + chosen.exp() * regret).sum(dim=1)


def ranking_loss(q: Tensor, labels: Tensor, temperature: float) -> Tensor:
    return ranking_losses(q, labels, temperature).mean()


def label_loss(
    q: Tensor, labels: Tensor, temperature: float, weights: tuple[float, float]
) -> Tensor:
    """Squared error and the ranking loss. In temperatures, both suit any scale of reward.

    The error's two `weights` are for its mean over the actions, and for what is left of it.
    """
    error = (q - labels) / temperature
    level = error.mean(dim=1, keepdim=True)
    squared = weights[0] * level.square().mean() + weights[1] * (error - level).square().mean()
    return squared + ranking_loss(q, labels, temperature)


def temperature_for(labels: np.ndarray) -> float:
    """The usual gap between the best action and the next best."""
    gaps = labels.max(axis=1, keepdims=True) - labels
    least = np.where(gaps > 1e-5 * np.abs(labels).max(), gaps, np.inf).min(axis=1)
    least = least[np.isfinite(least)]
    return float(np.median(least)) if len(least) else 1.0
