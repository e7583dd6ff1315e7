"""One layer with ReLU for each 4×4 patch of an image, in which each pixel's shade is one-hot.

In a game a gray is a category, not an amount: a coin is not halfway between ground and enemy. So
each pixel picks a vector by its shade, and a patch is the sum of those. On a CPU, a kernel reads
the bytes where they are, and works out a run of equal patches, such as a plain sky, only once.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from qcade.jit import inlined, kernel
from qcade.lanes import WIDTH, load_singles, store_singles, where_positive

PATCH = 4  # pixels along a patch's side
SHADES = 16  # a byte's upper half. The darkest adds nothing
_GAIN = 6  # a weight is used only where its shade is, so it needs larger steps than the rest


def is_traced() -> bool:
    """Whether torch is recording a graph, which can neither branch on values nor call a kernel."""
    return bool(torch.jit.is_tracing() or torch.compiler.is_compiling())


class PatchEmbedding(nn.Linear):
    """From bytes [images, frames, height, width] to [images, patches × channels]."""

    def __init__(self, frames: int, channels: int) -> None:
        super().__init__(frames * PATCH**2 * (SHADES - 1), channels)
        nn.init.normal_(self.weight, std=0.03)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        count, frames, height, width = input.shape
        own = self.weight.shape[1] // (PATCH**2 * (SHADES - 1))
        if input.dtype != torch.uint8 or frames != own:  # the kernel checks no index
            raise ValueError(
                f"the network takes {own} channels of uint8, not {frames} of {input.dtype}"
            )
        lines = input.contiguous().view(count, frames, height // PATCH, PATCH, width)
        weight = self.weight * _GAIN
        fits = input.is_cpu and len(weight) == WIDTH and weight.dtype == torch.float32
        if fits and not is_traced():
            words = lines.numpy().view(np.int32)  # four pixels move as one
            return _Compiled.apply(words, weight, self.bias).view(count, -1)
        patches = lines.unflatten(-1, (-1, PATCH)).permute(0, 2, 4, 1, 3, 5).flatten(3)
        shades = torch.arange(1, SHADES, dtype=torch.uint8, device=input.device)
        one_hot = (patches[..., None] // (256 // SHADES) == shades).flatten(3)
        device = input.device.type
        kind = (
            torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        )
        return functional.linear(one_hot.to(kind), weight, self.bias).relu().flatten(1)


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, words: np.ndarray, weight: Tensor, bias: Tensor) -> Tensor:
        count, frames, rows, _, across = words.shape
        outputs = torch.empty((count * rows * across, WIDTH), dtype=torch.float32)
        repeats = np.empty(len(outputs), bool)
        table = torch.zeros((frames * PATCH**2, SHADES, WIDTH), dtype=torch.float32).numpy()
        table[:, 1:] = weight.detach().numpy().T.reshape(-1, SHADES - 1, WIDTH)
        _forward(words, table.reshape(-1, WIDTH), bias.detach().numpy(), repeats, outputs.numpy())
        context.words, context.repeats = words, repeats
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, errors: Tensor) -> tuple[None, Tensor, Tensor]:
        sums = torch.zeros(
            (context.words.shape[1] * PATCH**2 * SHADES + 1, WIDTH), dtype=torch.float32
        )
        table, bias = sums[:-1], sums[-1]
        outputs = context.saved_tensors[0].detach().numpy()
        _backward(
            context.words, context.repeats, outputs, errors.float().contiguous().numpy(),
            table.numpy(), bias.numpy(),
        )  # fmt: skip
        return None, table.view(-1, SHADES, WIDTH)[:, 1:].reshape(-1, WIDTH).t(), bias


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
def _entry(word: int, frame: int, y: int, x: int) -> int:
    """The table's row for that pixel and its shade."""
    pixel, shade = (frame * PATCH + y) * PATCH + x, word >> 8 * x + 4 & SHADES - 1
    return pixel * SHADES + shade


@inlined
def _load(rows: np.ndarray, index: int) -> Any:
    return load_singles(rows[np.uint64(index)])


@kernel
def _forward(
    words: np.ndarray, table: np.ndarray, bias: np.ndarray, repeats: np.ndarray,
    outputs: np.ndarray,
) -> None:  # fmt: skip
    """Fills the last two. `words` are [images, frames, rows of patches, 4 lines, patches]."""
    count, frames, rows, _, across = words.shape
    patch, nothing = 0, _load(table, 0)
    last = nothing
    for i in range(count):
        for row in range(rows):
            for x in range(across):
                first, differs = _first_word(words, i, row, x), int(x == 0)
                for frame in range(frames if x else 0):
                    for y in range(PATCH):
                        differs |= _word(words, first, frame, y) ^ _word(words, first - 1, frame, y)
                repeats[np.uint64(patch)] = differs == 0
                if differs:  # four sums, so that no addition waits for the one before it
                    a, b, c, d = load_singles(bias), nothing, nothing, nothing
                    for frame in range(frames):
                        for y in range(PATCH):
                            word = _word(words, first, frame, y)
                            a = a + _load(table, _entry(word, frame, y, 0))
                            b = b + _load(table, _entry(word, frame, y, 1))
                            c = c + _load(table, _entry(word, frame, y, 2))
                            d = d + _load(table, _entry(word, frame, y, 3))
                    last = (a + b) + (c + d)
                    last = where_positive(last, last)
                store_singles(outputs[np.uint64(patch)], last)
                patch += 1


@kernel
def _backward(
    words: np.ndarray, repeats: np.ndarray, outputs: np.ndarray, errors: np.ndarray,
    table: np.ndarray, bias: np.ndarray,
) -> None:  # fmt: skip
    """Adds the gradients to the last two."""
    count, frames, rows, _, across = words.shape
    patch, total = 0, load_singles(bias)
    for i in range(count):
        for row in range(rows):
            for x in range(across):
                error = _load(errors, patch)
                total = total + error if repeats[np.uint64(patch)] else error
                patch += 1
                if x + 1 < across and repeats[np.uint64(patch)]:
                    continue
                error = where_positive(_load(outputs, patch - 1), total)
                store_singles(bias, load_singles(bias) + error)
                first = _first_word(words, i, row, x)
                for frame in range(frames):
                    for y in range(PATCH):
                        word = _word(words, first, frame, y)
                        if word == 0:
                            continue
                        for k in range(PATCH):
                            own = table[np.uint64(_entry(word, frame, y, k))]
                            store_singles(own, load_singles(own) + error)
