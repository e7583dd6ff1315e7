"""What keeps fine-tuning from wrecking a pretrained network.

It holds the ranking of the actions and leaves the values free, since labels that were solved under
noise or read off a poor teacher's returns are lower than those that learning will find.
"""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor

from qcade.agents.deep import devices, examples
from qcade.agents.deep.losses import ranking_loss
from qcade.agents.deep.networks import QFunction

if TYPE_CHECKING:
    from qcade.agents.deep.dqn import DQN

KINDS = ("sample", "copy", "none")


class Anchor:
    """From plain data: `arrays` hold a labelled sample, or the weights of a frozen copy.

    Its `weight` halves every `half_life` steps after step `since`, if it has a half-life.
    """

    def __init__(self, data: dict[str, Any], model: "DQN") -> None:
        self._data, self._space, self._device = data, model.observation_space, model.device
        self._frozen = None
        if data["kind"] == "copy":
            network = copy.deepcopy(model.q_net_target).requires_grad_(False)
            network.load_state_dict({name: torch.tensor(a) for name, a in data["arrays"].items()})
            self._frozen = QFunction(network, model.mixed_precision)
        else:
            self._examples = examples.restore(data["arrays"], data["obs"])

    def loss(
        self, online: QFunction, batch: ReplayBufferSamples, q: Tensor, steps: int
    ) -> Tensor | float:
        """`q` holds the online network's values for the batch."""
        weight, half_life = self._data["weight"], self._data["half_life"]
        if half_life is not None:
            weight *= 0.5 ** ((steps - self._data["since"]) / half_life)
        if weight < 1e-6 * self._data["weight"]:
            return 0.0
        if self._frozen is not None:
            labels = self._frozen.forward(batch.observations)
        else:
            numbers = np.random.randint(len(self._examples.q), size=len(q))  # noqa: NPY002
            q = online.forward(
                devices.send(self._examples.inputs(numbers, self._space), self._device)
            )
            labels = devices.send(self._examples.q[numbers], self._device)
        return weight * ranking_loss(q, labels, self._data["temperature"])
