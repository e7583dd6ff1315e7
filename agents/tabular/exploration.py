"""How an agent picks its actions while it learns. By default each explores less as time goes on."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from qcade import checks
from qcade.agents.tabular import schedules
from qcade.agents.tabular.schedules import Decay
from qcade.jit import inlined
from qcade.rng import Stream, below, uniform

# Numba knows a None from its type, and so leaves the other rules out of the usual loop.
EPSILON_GREEDY, SOFTMAX, CONFIDENCE_BONUS = None, 1, 2
_DEFAULT_EPSILON, _DEFAULT_OPTIMISM = Decay(0.2, 100_000), 2.25
OPTIMISM_STEP = 1000

_Lead = tuple[Stream, int, float, int]  # with the best action so far, its value, and how many tie


@dataclass(frozen=True)
class Exploration:
    """A rule with one setting, its amount: a number or a `Decay` over the steps so far."""

    name: ClassVar[str]
    code: ClassVar[int | None]
    most: ClassVar[float] = math.inf

    def __post_init__(self) -> None:
        setting = fields(self)[0].name
        object.__setattr__(self, setting, schedules.checked(setting, self.amount, self.most))

    @property
    def amount(self) -> float | Decay:
        return getattr(self, fields(self)[0].name)


@dataclass(frozen=True)
class EpsilonGreedy(Exploration):
    """A uniformly random action with chance ε, and otherwise a best one.

    Args:
        epsilon: A constant, or a `Decay` over the steps so far. By default `Decay(0.2, 100_000)`.
        optimism: An optimistic start for tasks that never end, whose values lie far above zero.
            If no episode terminates in the first 1,000 steps, all of Q then rises by optimism ×
            their mean reward / (1 − γ), if positive. By default 2.25, or 0 if `epsilon` is given.
    """

    epsilon: float | Decay = _DEFAULT_EPSILON
    optimism: float | None = None
    name, code, most = "epsilon-greedy", EPSILON_GREEDY, 1

    def __post_init__(self) -> None:
        default = _DEFAULT_OPTIMISM if self.epsilon is _DEFAULT_EPSILON else 0
        optimism = default if self.optimism is None else self.optimism
        object.__setattr__(self, "optimism", checks.number("optimism", optimism, 0, 1e6))
        super().__post_init__()


@dataclass(frozen=True)
class Softmax(Exploration):
    """Each action with a chance proportional to exp(Q / temperature).

    Args:
        temperature: In units of return: a constant, or a `Decay` over the steps so far.
    """

    temperature: float | Decay = Decay(10.0, 300_000, 5)
    name, code = "softmax", SOFTMAX


@dataclass(frozen=True)
class ConfidenceBonus(Exploration):
    """UCB: the best of Q + weight × √(ln N(s) / N(s, a)), for visits N. Untried actions go first.

    Args:
        weight: In units of return: a constant, or a `Decay` over the steps so far.
    """

    weight: float | Decay = Decay(50.0, 3_000_000)
    name, code = "confidence-bonus", CONFIDENCE_BONUS


EXPLORATIONS = {rule.name: rule for rule in (EpsilonGreedy, Softmax, ConfidenceBonus)}


def exploration_named(text: str) -> Exploration:
    """From `softmax`, which decays, or `softmax=2`, which is constant."""
    name, equals, amount = text.partition("=")
    rule: Any = EXPLORATIONS[checks.choice("exploration", name, EXPLORATIONS)]
    try:
        return rule(*[float(amount)] if equals else [])
    except ValueError as error:
        raise ValueError(f"exploration {text}: {error}") from None


@inlined
def explore(
    code: int | None, amount: float, q: np.ndarray, visits: np.ndarray, count: int, stream: Stream
) -> tuple[Stream, int]:
    """Choose one of `count` actions from one state's values and visits."""
    if code is EPSILON_GREEDY:
        stream, draw = uniform(stream)
        if draw < amount:
            return below(stream, count)
    elif amount > 0:
        if code == SOFTMAX:
            return _softmax(q, amount, stream)
        return _highest_bound(q, visits, amount, stream)
    return _greedy(q, count, stream)


@inlined
def expectation(
    code: int | None, amount: float, q: np.ndarray, visits: np.ndarray, count: int
) -> float:
    """The mean of q over the choices of `explore`."""
    top, total, weights = largest(q, count), 0.0, 0.0
    if code is EPSILON_GREEDY or amount == 0:
        for action in range(count):
            total += q[action]
        return top + amount * (total / count - top)
    if code == SOFTMAX:
        for action in range(count):
            weight = math.exp((q[action] - top) / amount)
            total, weights = total + weight * q[action], weights + weight
    else:
        log_visits, top = _log_total(visits), -math.inf
        for action in range(count):
            bound = _upper_bound(q[action], visits[action], amount, log_visits)
            if bound > top:
                top, total, weights = bound, 0.0, 0.0
            if bound == top:
                total, weights = total + q[action], weights + 1
    return total / weights


@inlined
def largest(q: np.ndarray, count: int) -> float:
    if count == 4:  # the compiler would not unroll the loop
        return max(max(q[0], q[1]), max(q[2], q[3]))
    top = q[0]
    for action in range(1, count):
        top = max(top, q[action])
    return top


@inlined
def _greedy(q: np.ndarray, count: int, stream: Stream) -> tuple[Stream, int]:
    """Ties are broken at random, or an agent that starts from zeros would only try action 0."""
    lead = stream, 0, q[0], 1
    if count == 4:  # as in `largest`
        return _challenge(3, q[3], _challenge(2, q[2], _challenge(1, q[1], lead)))[:2]
    for action in range(1, count):
        lead = _challenge(action, q[action], lead)
    return lead[:2]


@inlined
def _challenge(action: int, value: float, lead: _Lead) -> _Lead:
    """The k-th of equal leaders wins with chance 1/k."""
    stream, chosen, top, ties = lead
    if value < top:
        return lead
    if value > top:
        return stream, action, value, 1
    stream, draw = below(stream, ties + 1)
    return stream, action if draw == 0 else chosen, top, ties + 1


@inlined
def _softmax(q: np.ndarray, temperature: float, stream: Stream) -> tuple[Stream, int]:
    top, total, chosen = largest(q, len(q)), 0.0, 0
    for action in range(len(q)):  # each takes the lead by its share of the weight so far
        weight = math.exp((q[action] - top) / temperature)
        total += weight
        stream, draw = uniform(stream)
        chosen = action if draw * total < weight else chosen
    return stream, chosen


@inlined
def _highest_bound(
    q: np.ndarray, visits: np.ndarray, weight: float, stream: Stream
) -> tuple[Stream, int]:
    log_visits, lead = _log_total(visits), (stream, 0, -math.inf, 0)
    for action in range(len(q)):
        lead = _challenge(action, _upper_bound(q[action], visits[action], weight, log_visits), lead)
    return lead[:2]


@inlined
def _upper_bound(value: float, visits: int, weight: float, log_visits: float) -> float:
    return value + weight * math.sqrt(log_visits / visits) if visits else math.inf


@inlined
def _log_total(visits: np.ndarray) -> float:
    total = 0
    for action in range(len(visits)):
        total += visits[action]
    return math.log(max(total, 1))
