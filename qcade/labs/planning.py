"""The checks of the lab on planning."""

import numbers
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.labs.checking import Wrong, exercise, expect

# The outcomes of one action, gamma, its value by hand where V is 10 everywhere, and a hint.
# Each case needs one thing more than those before it.
_ONE_STEP = [
    ([(1.0, 0, 2.0, False)], 1.0, 12, "An outcome is worth its reward and what comes after it."),
    ([(1.0, 0, 2.0, False)], 0.5, 7, "Gamma discounts what comes after the reward, and only that."),
    (
        [(0.25, 0, 4.0, False), (0.75, 0, 0.0, False)], 0.5, 6,
        "Every outcome counts, each as much as it is likely.",
    ),
    ([(1.0, 0, 2.0, True)], 0.5, 2, "Nothing comes after an outcome that ends the episode."),
]  # fmt: skip
_SETTLE = "Go on until no value moves by more than 1e-6, up or down."


def _worlds() -> list[tuple[str, Any, float]]:
    """Values fall from 0 in the first, rise in the second, and settle slowly in the third."""
    return [
        ("On WindyGrid at gamma 0.9", gym.make("qcade/WindyGrid-v0"), 0.9),
        ("On FourByThree at gamma 0.8", gym.make("qcade/FourByThree-v0"), 0.8),
        ("On Mushrooms at gamma 0.99", gym.make("qcade/Mushrooms-v0"), 0.99),
    ]


@exercise
def action_values(answer: Callable[..., Any]) -> None:
    for outcomes, gamma, value, hint in _ONE_STEP:
        case = f"With P[0][0] = {outcomes}, v = [10] and gamma {gamma:g}"
        expect(answer({0: {0: outcomes}}, np.array([10.0]), gamma), [[value]], case, hint)
    for case, env, gamma in _worlds():
        best = qcade.solve(env, gamma)
        hint = "Each outcome looks ahead to the value of its own next state."
        expect(answer(env.unwrapped.P, best.v.copy(), gamma), best.q, f"{case}, from V*", hint)


@exercise
def value_iteration(answer: Callable[..., Any]) -> None:
    for case, env, gamma in _worlds():
        hint = f"A state is worth as much as its best action. {_SETTLE}"
        expect(answer(env.unwrapped.P, gamma), qcade.solve(env, gamma).v, case, hint)


@exercise
def policy_evaluation(answer: Callable[..., Any]) -> None:
    for case, env, gamma in _worlds():
        states = np.arange(env.observation_space.n)
        policy = (states + 1) % env.action_space.n
        exact = qcade.policy_values(policy, env, gamma).v
        hint = f"A state is worth as much as the policy's action there, good or bad. {_SETTLE}"
        expect(answer(env.unwrapped.P, policy, gamma), exact, case, hint)


@exercise
def tipping_gamma(answer: Any) -> None:
    if not (isinstance(answer, numbers.Real) and 0.01 <= (gamma := float(answer)) <= 0.98):
        raise Wrong("It is a number well between 0 and 1.")
    env = gym.make("qcade/Mushrooms-v0")
    if qcade.solve(env, gamma - 0.01).policy[0] == 1:
        raise Wrong("A picker who is less patient than that already moves.")
    if qcade.solve(env, gamma + 0.01).policy[0] == 0:
        raise Wrong("A picker who is more patient than that still stays.")
