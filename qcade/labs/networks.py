"""The checks of the lab on pretraining and the platformer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from qcade.labs.checking import Wrong, exercise, expect

_LEAST_WEIGHTS = 500
_ACTIVATIONS = {name.lower(): name for name in torch.nn.modules.activation.__all__}


@exercise
def make_network(answer: Callable[..., Any]) -> None:
    for features, actions in (3, 4), (5, 2):
        network = answer(features, actions)
        if not isinstance(network, torch.nn.Module):
            raise Wrong(f"It should return a torch module, not {type(network).__name__}.")
        case = f"With {features} features and {actions} actions"
        inputs = 30 * torch.randn(1000, features, generator=torch.Generator().manual_seed(0))
        try:
            values, opposite, middle = (network(x) for x in (inputs, -inputs, 0 * inputs))
        except RuntimeError as error:
            raise Wrong(f"{case}, the sizes of its layers do not fit: {error}") from None
        if values.shape != (len(inputs), actions):
            raise Wrong(f"{case}, it should give one value for each action of each observation.")
        # The last operation that ran, which need not be a module, nor the last one defined.
        operation = type(values.grad_fn).__name__.partition("Backward")[0]
        if last := _ACTIVATIONS.get(operation.lower()):
            raise Wrong(f"Action values may be any numbers, so do not end on {last}.")
        if torch.allclose(values + opposite, 2 * middle, atol=1e-3):
            raise Wrong("It is linear. Put an activation, such as ReLU, between its layers.")
        if (weights := sum(each.numel() for each in network.parameters())) < _LEAST_WEIGHTS:
            raise Wrong(f"{case} it has {weights} weights. Give it {_LEAST_WEIGHTS} or more.")


@exercise
def action_regrets(answer: Callable[..., Any]) -> None:
    for q_star, actions, regrets, hint in [
        ([[1, 5, 2]], [1], [0], "The best action loses nothing."),
        ([[1, 5, 2]], [2], [3], "Regret is how far the action taken falls short of the best."),
        ([[1, 5, 2], [-4, -9, -3]], [0, 1], [4, 6], "Each step has its own row, and its own best."),
    ]:
        case = f"With q_star {q_star} and actions {actions}"
        expect(answer(np.array(q_star, float), np.array(actions)), regrets, case, hint)


@exercise
def td_targets(answer: Callable[..., Any]) -> None:
    for rewards, next_q, terminated, gamma, targets, hint in [
        ([2], [[1, 8, 3]], [False], 1, [10], "It looks ahead to the best of the next values."),
        ([2], [[1, 8, 3]], [False], 0.5, [6], "Gamma discounts what comes after the reward."),
        ([2], [[1, 8, 3]], [True], 0.5, [2], "Nothing comes after the end of an episode."),
        ([0, 1], [[4, 2, 0], [6, 0, 2]], [False] * 2, 0.5, [2, 4], "Each step has its own row."),
        ([0, 1], [[4, 2, 0], [6, 0, 2]], [True, False], 0.5, [0, 4], "Each step ends or goes on."),
    ]:
        case = f"With rewards {rewards}, next_q {next_q}, terminated {terminated} and gamma {gamma}"
        arrays = np.array(rewards, float), np.array(next_q, float), np.array(terminated)
        expect(answer(*arrays, gamma), targets, case, hint)
