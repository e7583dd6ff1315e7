"""What may be replayed as a CUDA graph. test_gpu.py checks the replays themselves."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional

import qcade
from qcade.agents.deep.graphs import _repeats_itself
from qcade.agents.deep.losses import label_loss


class Own(nn.Linear):
    pass


def hooked():
    layer = nn.Linear(2, 2)
    layer.bias.register_hook(print)
    return layer


def test_our_networks_and_losses_are_replayed():
    model = qcade.DQN("CnnPolicy", "qcade/Platformer-v0", dueling=True, buffer_size=10)
    parts = [model.q_net, qcade.DQN, partial(label_loss), functional.mse_loss, nn.L1Loss()]
    assert all(map(_repeats_itself, parts))


@pytest.mark.parametrize(
    "part",
    [
        nn.Sequential(Own(2, 2)),
        nn.Sequential(nn.BatchNorm1d(2)),
        nn.Sequential(*[nn.Linear(2, 2)] * 2),
        hooked(),
        Own,
        lambda outputs, targets: outputs - targets,
        partial(functional.gaussian_nll_loss, var=torch.ones(1)),
    ],
)
def test_what_may_differ_from_call_to_call_is_not(part):
    assert not _repeats_itself(part)
