"""One layer with ReLU for each 4×4 patch of an image: a convolution whose stride is its size.

On a CPU, moving the pixels into matrices takes longer than multiplying them. So a kernel reads the
bytes where they are, and works out a run of equal patches, such as the sky, only once.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from qcade.jit import inlined, kernel
from qcade.lanes import WIDTH, add_scaled, load_singles, store_singles, where_positive

PATCH = 4  # pixels along a patch's side
_SCALE = 64  # a byte is divided by it
_FLOATS = np.arange(256, dtype=np.float32) / _SCALE
_ONE = np.float32(1)


def embed_patches(layer: nn.Linear, lines: Tensor, compiled: bool = False) -> Tensor:
    """From bytes [images, rows of patches, frames, 4 lines, width] to [patches, channels].

    Hooks, tracing and export cannot follow `compiled` code, so it is only for our own loops.
    """
    if lines.dtype != torch.uint8 or lines.shape[2] * PATCH**2 != layer.weight.shape[1]:
        raise ValueError(  # the kernel checks no index
            f"the network takes {layer.weight.shape[1] // PATCH**2} frames of bytes, "
            f"not {lines.shape[2]} of {lines.dtype}"
        )
    words, device = lines.view(torch.int32), lines.device.type  # four pixels move as one
    fits = layer.out_features == WIDTH and layer.weight.dtype == torch.float32
    if compiled and fits and lines.is_cpu:
        return _Compiled.apply(words.transpose(1, 2).contiguous().numpy(), layer.weight, layer.bias)
    patches = words.movedim(-1, -3).contiguous().view(torch.uint8).view(-1, layer.in_features)
    kind = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    if not compiled:
        return layer(patches.to(kind) / _SCALE).relu()
    return functional.linear(patches.to(kind), layer.weight / _SCALE, layer.bias).relu_()


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, words: np.ndarray, weight: Tensor, bias: Tensor) -> Tensor:
        count, _, rows, _, across = words.shape
        outputs = torch.empty((count * rows * across, WIDTH), dtype=torch.float32)
        repeats, zero = np.empty(len(outputs), bool), np.zeros(WIDTH, np.float32)
        weights, biases = weight.detach().t().contiguous().numpy(), bias.detach().numpy()
        _forward(words, weights, biases, zero, repeats, outputs.numpy())
        context.words, context.repeats, context.inputs = words, repeats, weight.shape[1]
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, errors: Tensor) -> tuple[None, Tensor, Tensor]:
        sums = torch.zeros((context.inputs + 1, WIDTH), dtype=torch.float32)
        weights, bias = sums[:-1], sums[-1]
        outputs = context.saved_tensors[0].detach().numpy()
        _backward(
            context.words, context.repeats, outputs, errors.float().contiguous().numpy(),
            weights.numpy(), bias.numpy(),
        )  # fmt: skip
        return None, weights.t(), bias


@inlined
def _pixel(word: int, x: int) -> np.float32:
    return _FLOATS[np.uint64(word >> 8 * x & 255)]


@inlined
def _first_word(words: np.ndarray, image: int, row: int, x: int) -> int:
    _, frames, rows, _, across = words.shape
    return (image * frames * rows + row) * PATCH * across + x


@inlined
def _word(words: np.ndarray, first: int, frame: int, y: int) -> int:
    """Of the patch whose first word has that place in the flat array."""
    _, _, rows, _, across = words.shape
    return words.flat[np.uint64(first + (frame * rows * PATCH + y) * across)]


@inlined
def _load(rows: np.ndarray, index: int) -> Any:
    return load_singles(rows[np.uint64(index)])


@kernel
def _forward(
    words: np.ndarray, weights: np.ndarray, bias: np.ndarray, zero: np.ndarray,
    repeats: np.ndarray, outputs: np.ndarray,
) -> None:  # fmt: skip
    """Fills the last two. `words` are [images, frames, rows of patches, 4 lines, patches]."""
    count, frames, rows, _, across = words.shape
    patch, nothing = 0, load_singles(zero)
    last = nothing
    for i in range(count):
        for row in range(rows):
            for x in range(across):
                first = _first_word(words, i, row, x)
                differs = int(x == 0)
                for frame in range(frames if x else 0):
                    for y in range(PATCH):
                        differs |= _word(words, first, frame, y) ^ _word(words, first - 1, frame, y)
                repeats[np.uint64(patch)] = differs == 0
                if differs:  # four sums, so that no addition waits for the one before it
                    a, b, c, d = load_singles(bias), nothing, nothing, nothing
                    for frame in range(frames):
                        for y in range(PATCH):
                            word, k = _word(words, first, frame, y), (frame * PATCH + y) * PATCH
                            a = add_scaled(a, _pixel(word, 0), _load(weights, k))
                            b = add_scaled(b, _pixel(word, 1), _load(weights, k + 1))
                            c = add_scaled(c, _pixel(word, 2), _load(weights, k + 2))
                            d = add_scaled(d, _pixel(word, 3), _load(weights, k + 3))
                    last = add_scaled(add_scaled(a, _ONE, b), _ONE, add_scaled(c, _ONE, d))
                    last = where_positive(last, last)
                store_singles(outputs[np.uint64(patch)], last)
                patch += 1


@kernel
def _backward(
    words: np.ndarray, repeats: np.ndarray, outputs: np.ndarray, errors: np.ndarray,
    weights: np.ndarray, bias: np.ndarray,
) -> None:  # fmt: skip
    """Adds the gradients to the last two."""
    count, frames, rows, _, across = words.shape
    patch, total = 0, load_singles(bias)
    for i in range(count):
        for row in range(rows):
            for x in range(across):
                error = _load(errors, patch)
                total = add_scaled(total, _ONE, error) if repeats[np.uint64(patch)] else error
                patch += 1
                if x + 1 < across and repeats[np.uint64(patch)]:
                    continue
                error = where_positive(_load(outputs, patch - 1), total)
                store_singles(bias, add_scaled(load_singles(bias), _ONE, error))
                first = _first_word(words, i, row, x)
                for frame in range(frames):
                    for y in range(PATCH):
                        word = _word(words, first, frame, y)
                        if word == 0:
                            continue
                        for k in range(PATCH):
                            own = weights[np.uint64((frame * PATCH + y) * PATCH + k)]
                            store_singles(
                                own, add_scaled(load_singles(own), _pixel(word, k), error)
                            )
