import math
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import qcade

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "neurons.py"))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_one_update_is_the_delta_rule():
    c, rate, x, wanted = 2, 0.5, (1.0, -2.0), 1.0
    hidden_weights, output_weights = [[0.5, 0.25], [0.25, -0.125]], [1.0, -1.0]
    network = nn.Sequential(
        nn.Linear(2, 2, bias=False),
        EXAMPLE["Sigmoid"](c),
        nn.Linear(2, 1, bias=False),
        EXAMPLE["Sigmoid"](c),
    )
    network[0].weight.data, network[2].weight.data = (
        torch.tensor(hidden_weights),
        torch.tensor([output_weights]),
    )
    qcade.fit(
        network, [x], [wanted], lambda y, t: ((t - y) ** 2).sum() / 2,
        torch.optim.SGD(network.parameters(), rate), epochs=1, batch_size=1, device="cpu",
    )  # fmt: skip

    hidden = [0.5, 1 / (1 + math.exp(-1))]  # the sums are 0 and 0.5
    output = 1 / (1 + math.exp(-c * (hidden[0] - hidden[1])))
    delta = c * output * (1 - output) * (wanted - output)
    for j in range(2):
        own_delta = c * hidden[j] * (1 - hidden[j]) * output_weights[j] * delta
        assert network[2].weight[0, j].item() == pytest.approx(
            output_weights[j] + rate * delta * hidden[j]
        )
        expected = [hidden_weights[j][i] + rate * own_delta * x[i] for i in range(2)]
        assert network[0].weight[j].tolist() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", EXAMPLE["NEURONS"])
def test_every_neuron_learns_the_line(name):
    assert EXAMPLE["line"](EXAMPLE["NEURONS"][name]) >= 0.9


def test_xor_needs_a_neuron_that_is_not_linear():
    results = {
        name: EXAMPLE["xor"](EXAMPLE["NEURONS"][name])
        for name in ("linear", "rectified", "sigmoid")
    }
    assert results["linear"] <= 0.75
    assert results["rectified"] == results["sigmoid"] == 1


def test_whole_numbers_are_taken_as_typed():
    curve = qcade.fit(nn.Linear(2, 1), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert curve.training_loss[-1] < curve.training_loss[0]


class Closing(torch.optim.SGD):
    def step(self, closure=None):
        closure()
        super().step()


class Ignoring(torch.optim.SGD):
    def step(self, closure=None):
        super().step()


@pytest.mark.parametrize(
    ("kind", "epochs"), [(torch.optim.LBFGS, 3), (Closing, 99), (Ignoring, 99)]
)
def test_optimizers_with_a_closure(kind, epochs):
    x, line = np.random.default_rng(0).normal(size=(50, 2)), nn.Linear(2, 1)
    optimizer = kind(line.parameters(), lr=0.3)
    qcade.fit(line, x, x @ [2, -3] + 1, optimizer=optimizer, epochs=epochs, batch_size=None)
    assert [*line.weight[0].tolist(), line.bias.item()] == pytest.approx([2, -3, 1], abs=1e-2)


def test_digits():
    assert EXAMPLE["digits"](mnist=False) >= 0.97


@pytest.mark.parametrize(("batch_size", "sizes"), [(1, [1] * 8), (3, [3, 3, 2]), (None, [8])])
def test_batches_and_the_held_out_split(batch_size, sizes):
    network, trained_on = nn.Linear(1, 1), []
    network.register_forward_hook(
        lambda layer, x, _: trained_on.append(x[0].cpu()) if layer.training else None
    )
    numbers = np.arange(10.0)[:, None]
    curve = qcade.fit(
        network, numbers, numbers[:, 0], epochs=2, batch_size=batch_size, held_out=0.2
    )
    assert [len(batch) for batch in trained_on] == sizes * 2
    assert set(torch.cat(trained_on).ravel().tolist()) == set(range(10)) - set(curve.held_out)
    assert len(curve.training_loss) == len(curve.held_out_loss) == 2


@pytest.mark.parametrize(
    ("inputs", "targets", "cause"),
    [
        (np.ones((3, 1)), np.ones(2), "3 inputs but 2 targets"),
        (np.ones((2, 1)), [1, np.nan], "became nan"),
    ],
)
def test_bad_data_is_refused(inputs, targets, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.fit(nn.Linear(1, 1), inputs, targets)
