"""What every exercise's check does."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


class Wrong(Exception):
    """Its message is the hint."""


def exercise(check: Callable[[Any], None]) -> Callable[[Any], bool]:
    """The check prints its verdict, and returns whether the answer passed."""

    @functools.wraps(check)
    def checked(answer: Any) -> bool:
        name = check.__name__
        try:
            if answer is None:
                raise NotImplementedError
            check(answer)
        except NotImplementedError:
            print(f"… {name} is not done yet. Fill it in, run its cell, and then this one again.")
        except Wrong as hint:
            print(f"✗ {name} is not right yet. {hint}")
        else:
            print(f"✓ {name} is right.")
            return True
        return False

    return checked


def numbers(result: Any, shape: tuple[int, ...], case: str) -> np.ndarray:
    """What a student's function returned in that case, as an array."""
    if result is None:
        raise Wrong("It returns nothing.")
    try:
        array = np.asarray(result, float)
    except (TypeError, ValueError):
        raise Wrong(f"It should return numbers, not a {type(result).__name__}.") from None
    if array.shape != shape:
        raise Wrong(f"{case}, the result should have the shape {shape}, not {array.shape}.")
    return array


def expect(result: Any, expected: Any, case: str, hint: str) -> None:
    expected = np.asarray(expected, float)
    result = numbers(result, expected.shape, case)
    if not np.allclose(result, expected, rtol=0, atol=1e-3):
        worst = np.unravel_index(np.abs(result - expected).argmax(), expected.shape)
        found = f"entry {[*map(int, worst)]} should be {expected[worst]:.4g}"
        raise Wrong(f"{case}, {found}, and yours is {result[worst]:.4g}.\n{hint}")
