"""What may take a shortcut. test_like_sb3.py and test_gpu.py check the shortcuts themselves."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.modules import module as every_module
from torch.nn.utils import parametrizations, prune

import qcade
from qcade.agents.deep.losses import label_loss
from qcade.agents.deep.stock import Inspection, is_library_code


class Own(nn.Linear):
    pass


def test_our_networks_and_losses_are_stock():
    model = qcade.DQN("CnnPolicy", "qcade/Platformer-v0", dueling=True, buffer_size=10)
    assert Inspection(model.policy).stock
    assert all(map(is_library_code, [partial(label_loss), functional.mse_loss, nn.L1Loss()]))


def test_a_loss_of_ones_own_is_not():
    assert not is_library_code(lambda outputs, targets: outputs - targets)
    assert not is_library_code(partial(functional.gaussian_nll_loss, var=torch.ones(1)))


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net[0].register_forward_hook(print),
        lambda net: net[1].register_forward_pre_hook(print),
        lambda net: net.register_full_backward_hook(print),
        lambda net: net.register_full_backward_pre_hook(print),
        lambda net: net[0].bias.register_hook(print),
        lambda net: net[0].bias.register_post_accumulate_grad_hook(print),
        lambda net: every_module.register_module_forward_hook(print),
        lambda net: parametrizations.spectral_norm(net[0]),
        lambda net: prune.identity(net[0], "weight"),
        lambda net: setattr(net[0], "forward", print),
        lambda net: net.compile(backend="eager"),
        lambda net: net.__setitem__(0, Own(2, 2)),
        lambda net: net.append(nn.BatchNorm1d(2)),
        lambda net: net.append(nn.RReLU()),
    ],
)
def test_each_change_is_noticed(change):
    network = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    before = Inspection(network)
    network.eval()(torch.ones(2)).sum().backward()
    assert before.stock
    assert not before.is_outdated()
    handle = change(network)
    found = before.is_outdated(), Inspection(network).stock
    if isinstance(handle, torch.utils.hooks.RemovableHandle):
        handle.remove()
        assert Inspection(network).stock
    assert found == (True, False)
