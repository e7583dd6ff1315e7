"""The classic cases of supervised learning, by plain gradient descent with `qcade.fit`.

Needs scikit-learn for the digits. With --mnist it downloads MNIST in place of the bundled ones.
"""

import sys

import numpy as np
import torch
from sklearn import datasets
from torch import Tensor, nn

import qcade


class Threshold(nn.Module):
    """0 or 1. The error passes back unchanged, which makes gradient descent the perceptron rule."""

    def forward(self, z: Tensor) -> Tensor:
        return (z >= 0).float() + (z - z.detach())


class Sigmoid(nn.Module):
    """1 / (1 + exp(-c z)), where c is the steepness."""

    def __init__(self, c: float = 1.0) -> None:
        super().__init__()
        self.c = c

    def forward(self, z: Tensor) -> Tensor:
        return torch.sigmoid(self.c * z)


NEURONS = {
    "linear": nn.Identity(),
    "threshold": Threshold(),
    "rectified": nn.ReLU(),
    "sigmoid": Sigmoid(4),
}


def accuracy(
    layers: list[nn.Module], x: np.ndarray, y: np.ndarray, rate: float, **how: object
) -> float:
    """Train, and then judge on the examples that were held out, or on all if none were."""
    network = nn.Sequential(*layers)
    descent = torch.optim.SGD(network.parameters(), rate)
    curve = qcade.fit(network, x, y, optimizer=descent, device="cpu", progress=False, **how)
    judged = curve.held_out if len(curve.held_out) else np.arange(len(x))
    outputs = network(torch.tensor(x[judged], dtype=torch.float32)).detach().numpy()
    answers = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] >= 0.5
    return float(np.mean(answers == y[judged]))


def line(neuron: nn.Module) -> float:
    """Is x₁ + 0.625 x₂ ≥ 0.8? One neuron, with on-line updates."""
    x = np.random.default_rng(0).random((1000, 2))
    y = (x @ [1, 0.625] >= 0.8).astype(float)
    layer = nn.Linear(2, 1)
    nn.init.constant_(layer.bias, 1.5)  # a rectified neuron that starts silent never learns
    return accuracy([layer, neuron], x, y, 0.05, epochs=5, batch_size=1, held_out=0.2)


def xor(neuron: nn.Module) -> float:
    """One hidden layer, with full-batch updates. Linear layers only ever draw one line."""
    x, y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0.0, 1, 1, 0])
    return accuracy(
        [nn.Linear(2, 16), neuron, nn.Linear(16, 1)], x, y, 0.05, epochs=2000, batch_size=None
    )


def digits(mnist: bool) -> float:
    """Rectified neurons, with mini-batches."""
    if mnist:
        x, y = datasets.fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    else:
        x, y = datasets.load_digits(return_X_y=True)
    layers = [nn.Linear(x.shape[1], 256), nn.ReLU(), nn.Linear(256, 10)]
    how = {"loss": nn.functional.cross_entropy, "epochs": 10 if mnist else 60, "held_out": 0.2}
    return accuracy(layers, x / x.max(), y.astype(np.int64), 0.2, **how)


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, neuron in NEURONS.items():
        print(f"{name}: line {line(neuron):.1%}, XOR {xor(neuron):.0%}")
    print(f"digits: {digits('--mnist' in sys.argv):.1%} of those held out")
