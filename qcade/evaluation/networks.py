"""Torch modules as policies see them. Torch is imported only by whoever made the module."""

import pickle
import random
import sys
from typing import Any

import gymnasium as gym
import numpy as np

LIBRARIES = ("qcade.", "stable_baselines3.", "torch.")


def is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


def is_library_function(function: Any) -> bool:
    """`functools.wraps` gives a user's function the module's name, but not its globals."""
    homes = (
        getattr(function, "__module__", ""),
        getattr(function, "__globals__", {}).get("__name__"),
    )
    return all(str(home).startswith(LIBRARIES) for home in homes)


def is_stock(module: Any) -> bool:
    """Whether only layers of torch, SB3 and qcade run in it."""
    return all(
        type(layer).__module__.startswith(LIBRARIES)
        and not {"forward", "predict", "_predict"} & vars(layer).keys()
        and not (layer._forward_hooks or layer._forward_pre_hooks)
        for layer in module.modules()
    )


def random_state(module: Any) -> bytes:
    """Of the global generators, and of those that its layers hold or have beside them."""
    seen = [
        value
        for layer in module.modules()
        for names in (vars(layer), getattr(layer.forward, "__globals__", {}))
        for value in names.values()
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random)
    ]
    of_torch = sys.modules["torch"].get_rng_state().numpy()
    of_numpy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps((of_torch, of_numpy, random.getstate(), seen))


def refuse_nan_weights(module: Any) -> None:
    for name, weight in module.named_parameters():
        if weight.isnan().any():
            raise ValueError(f"the network's {name} holds NaN. Its learning has diverged")


def sb3_values(model: Any, observations: Any) -> np.ndarray:
    """[observations, A], from an SB3 model with a Q-network."""
    model.policy.set_training_mode(False)
    if isinstance(observations, list) and isinstance(observations[0], dict):
        observations = {k: np.array([each[k] for each in observations]) for k in observations[0]}
    with sys.modules["torch"].no_grad():
        return model.q_net(model.policy.obs_to_tensor(observations)[0]).cpu().numpy()


def module_inputs(module: Any, space: gym.Space, observations: np.ndarray) -> Any:
    """Numbers as floats, unscaled. A state's index is one-hot for a first layer of that width."""
    torch = sys.modules["torch"]
    first = next((layer for layer in module.modules() if [*layer.parameters(False)]), None)
    weight = torch.empty(0) if first is None else next(first.parameters())
    inputs = torch.as_tensor(np.asarray(observations), device=weight.device)
    if not isinstance(space, gym.spaces.Discrete):
        return inputs.to(weight.dtype)
    if isinstance(first, torch.nn.Linear) and type(module).__module__.startswith("torch."):
        one_hot = torch.nn.functional.one_hot(inputs - int(space.start), int(space.n))
        return (inputs[:, None] if first.in_features == 1 else one_hot).to(weight.dtype)
    return inputs


def module_values(module: Any, space: gym.Space, observations: np.ndarray) -> np.ndarray:
    """[observations, A], with dropout and the like off for the while."""
    training = [layer for layer in module.modules() if layer.training]
    try:
        module.eval()
        with sys.modules["torch"].no_grad():
            return module(module_inputs(module, space, observations)).float().cpu().numpy()
    finally:
        for layer in training:
            layer.training = True
