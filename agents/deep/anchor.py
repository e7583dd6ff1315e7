"""What keeps fine-tuning from wrecking a pretrained network.

It holds the ranking of the actions and leaves the values free, since labels that were solved under
noise or read off a poor teacher's returns are lower than those that learning will find.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qcade import checks
from qcade.agents.deep import datasets, devices
from qcade.agents.deep.losses import ranking_loss
from qcade.agents.deep.q_function import QFunction

KINDS = ("sample", "copy", "none")


def check(data: dict[str, Any], model: Any) -> None:
    """For an anchor from a file, before compiled code draws its examples."""
    checks.number("the anchor's weight", data["weight"], 0)
    checks.number("the anchor's temperature", data["temperature"], 1e-300)
    checks.integer("the anchor's first update", data["since"], 0, model._n_updates)
    if data["half_life"] is not None:
        checks.number("the anchor's half-life", data["half_life"], 1)
    arrays = data["arrays"]
    if checks.choice("anchor", data["kind"], KINDS[:2]) == "copy":
        shapes = {name: tuple(value.shape) for name, value in model.q_net.state_dict().items()}
        fits = shapes == {name: array.shape for name, array in arrays.items()}
    else:
        parts = _examples(data)
        fits = bool(parts) and all(_fits(part, model) for part in parts)
    if not fits:
        raise ValueError("the anchor does not fit the network")


def _fits(held: datasets.Examples, model: Any) -> bool:
    space = model.observation_space
    last = held.inputs(np.array([len(held.q) - 1]), space, model.device)
    return last.shape[1:] == space.shape and held.q.shape[1:] == (model.action_space.n,)


def _examples(data: dict[str, Any]) -> list[datasets.Examples]:
    """One part for each variant of the game that was taught."""
    origin = data.get("origin")
    if data.get("obs"):  # 0.1.0 stored only this, since it had one game
        origin = {"id": "qcade/Platformer-v0", "arguments": {"obs": data["obs"]}}
    return datasets.restore(data["arrays"], origin)


class Anchor:
    """From plain data: `arrays` hold a labelled sample, or the weights of a frozen copy.

    Its `weight` halves every `half_life` updates after update `since`, if it has a half-life.
    """

    def __init__(self, data: dict[str, Any], model: Any) -> None:
        self._data, self._space, self._device = data, model.observation_space, model.device
        self._frozen = None
        if data["kind"] == "copy":
            network = copy.deepcopy(model.q_net).requires_grad_(False)
            network.load_state_dict({name: torch.tensor(a) for name, a in data["arrays"].items()})
            self._frozen = QFunction(network, model.mixed_precision)
        else:
            self._parts = _examples(data)

    def draw(self, count: int, updates: int) -> tuple[Tensor, ...]:
        """What `loss` needs for one update, and nothing once the weight has faded."""
        weight, half_life = self._data["weight"], self._data["half_life"]
        if half_life is not None:
            weight *= 0.5 ** ((updates - self._data["since"]) / half_life)
        if weight < 1e-6 * self._data["weight"]:
            return ()
        held = devices.send(np.array(weight, np.float32), self._device)
        if self._frozen is not None:
            return (held,)
        examples = self._parts[updates % len(self._parts)]
        numbers = np.random.randint(len(examples.q), size=count)  # noqa: NPY002
        inputs = examples.inputs(numbers, self._space, self._device)
        return held, inputs, devices.send(examples.q[numbers], self._device)

    def loss(
        self, online: Callable[[Tensor], Tensor], observations: Tensor, q: Tensor, weight: Tensor,
        *sample: Tensor,
    ) -> Tensor:  # fmt: skip
        """`q` holds the online network's values for the observations."""
        if self._frozen is not None:
            labels = self._frozen.forward(observations)
        else:
            q, labels = online(sample[0]), sample[1]
        return weight * ranking_loss(q, labels, self._data["temperature"])
