"""Whether a network is stock: library code alone, stateless, and with no hook.

Every shortcut asks here first. PyTorch has no public way to list hooks, so this file alone reads
where it keeps them, and tests/deep/test_stock.py tries each kind.
"""

import functools
from itertools import chain
from typing import Any

import torch
from torch import nn

_STATELESS = ("activation", "container", "conv", "flatten", "linear", "loss", "normalization")
_LIBRARIES = (
    "qcade.", "stable_baselines3.", "torch.nn.functional",
    *(f"torch.nn.modules.{name}" for name in (*_STATELESS, "padding", "pooling")),
)  # fmt: skip
_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_METHODS = frozenset(
    ("forward", "predict", "_predict", "extract_features", "obs_to_tensor", "_compiled_call_impl")
)


def _call_hooks(owner: Any) -> list[dict[int, Any]]:
    return [hooks for name, hooks in vars(owner).items() if name.endswith(_HOOKS)]


_GLOBAL_HOOKS = _call_hooks(torch.nn.modules.module)


def is_library_code(part: Any) -> bool:
    """For a function, or a module apart from its children and hooks."""
    if isinstance(part, functools.partial):  # another's arguments may make it wait for the card
        return str(getattr(part.func, "__module__", "")).startswith("qcade.")
    known = str(getattr(part, "__module__", "")).startswith(_LIBRARIES)
    return known and type(part) is not nn.RReLU and _METHODS.isdisjoint(vars(part))


class Inspection:
    """Whether a module is `stock`, and a check on that finding, cheap enough for each step."""

    def __init__(self, module: nn.Module) -> None:
        self._layers, self._weights = list(module.modules()), list(module.parameters())
        self._attributes = [vars(layer) for layer in self._layers]
        # A layer keeps its hooks, children and weights in dicts.
        held = [
            x for own in self._attributes for name, x in own.items()
            if isinstance(x, dict) and name.endswith((*_HOOKS, "_modules", "_parameters"))
        ]  # fmt: skip
        self._empty, self._filled = [x for x in held if not x], [x for x in held if x]
        self.stock = all(map(is_library_code, self._layers)) and not (
            any(chain(_GLOBAL_HOOKS, *map(_call_hooks, self._layers)))
            or any(map(_has_hooks, self._weights))
        )
        self._seen = self._glance()

    def is_outdated(self) -> bool:
        return any(self._empty) or self._glance() != self._seen

    def _glance(self) -> list[Any]:
        state = [
            any(_GLOBAL_HOOKS),
            *map(len, self._attributes),
            *map(type, self._layers),
            *map(id, chain.from_iterable(map(dict.values, self._filled))),
            *map(_has_hooks, self._weights),
        ]
        if self.stock:  # shortcuts hold on to the weights' memory
            state += [(weight.data_ptr(), weight.requires_grad) for weight in self._weights]
        return state


def _has_hooks(weight: Any) -> bool:
    return bool(weight._backward_hooks or weight._post_accumulate_grad_hooks)
