"""Sending a batch of envs' observations to the network's device, step after step."""

import numpy as np
import torch
from torch import Tensor

from qcade.agents.deep.devices import send
from qcade.evaluation.inspection import EnvFacts


class FrameSender:
    """On a card, each frame of a stack crosses to it once, and the stacks are rebuilt there."""

    def __init__(self, device: torch.device, facts: EnvFacts) -> None:
        stacks = bool(facts.solvable and facts.solvable.stacks_frames and not facts.altered)
        self._device, self._newest_only = device, stacks and device.type == "cuda"
        self._stacks: Tensor | None = None

    def __call__(self, observations: np.ndarray, began: np.ndarray | None) -> Tensor:
        """`began` says where an episode has just begun, whose stack is sent whole. None: all."""
        if not self._newest_only:
            return send(observations, self._device)
        if self._stacks is None or began is None:
            self._stacks = send(observations, self._device)
        else:
            newest = send(observations[:, -1:], self._device)
            self._stacks = torch.cat([self._stacks[:, 1:], newest], dim=1)
            if len(rows := np.flatnonzero(began)):
                whole = send(observations[rows], self._device)
                self._stacks.index_copy_(0, send(rows, self._device), whole)
        return self._stacks
