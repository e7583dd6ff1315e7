"""An MDP from a step function over hashable states, by breadth-first search from the start."""

import contextlib
import math
import numbers
import reprlib
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from qcade import checks
from qcade.mdp import formats

Outcomes = list[tuple[float, Hashable, float, bool]]
Step = Callable[[Any, int], Iterable[tuple[float, Any, float, bool]] | None]
# For each state, the outcomes of each action. None marks a state that only ends episodes.
Transitions = dict[Hashable, list[Outcomes] | None]

_BRIEF = reprlib.Repr()
_BRIEF.maxtuple, _BRIEF.maxstring, _BRIEF.maxother = 12, 60, 60
show = _BRIEF.repr


def from_function(step: Step, start: Any, num_actions: int, max_states: int) -> dict[str, Any]:
    starts = _distribution(start)
    transitions = explore(step, starts, checks.integer("num_actions", num_actions, 1), max_states)
    states: list[Any] = list(transitions)
    with contextlib.suppress(TypeError):  # so that the states 0 to n - 1 keep their numbers
        states = sorted(states)
    return arguments(transitions, starts, states)


def explore(
    step: Step, starts: Iterable[Hashable], num_actions: int, max_states: int
) -> Transitions:
    """`step` is called once for each action of each state in which an episode can go on."""
    max_states = checks.integer("max_states", max_states, 1)
    transitions: Transitions = {state: [] for state in starts}
    queue = deque(transitions)
    while queue:
        state = queue.popleft()
        transitions[state] = row = [_outcomes(step, state, a) for a in range(num_actions)]
        if not any(row):
            raise ValueError(
                f"state {show(state)} has no outcome for any action. If episodes end there, "
                "reach it with terminated=True"
            )
        for outcomes in row:
            for _, after, _, terminated in outcomes:
                if transitions.setdefault(after, None) is None and not terminated:
                    transitions[after] = []
                    queue.append(after)
        if len(transitions) > max_states:
            raise ValueError(
                f"there are more than {max_states:,} states, the latest being "
                f"{show(next(reversed(transitions)))}. Leave out of the state whatever grows "
                "without end, or raise max_states"
            )
    return transitions


def arguments(
    transitions: Transitions, starts: Mapping[Hashable, float], states: Sequence[Hashable]
) -> dict[str, Any]:
    """Those of `MDP`'s constructor. Any of `states` with no transitions is a terminal one."""
    index = {state: i for i, state in enumerate(states)}
    num_actions = len(transitions[next(iter(starts))] or ())
    table = [
        [[(p, index[after], r, ended) for p, after, r, ended in outcomes] for outcomes in row]
        if (row := transitions.get(state))
        else [[(1.0, i, 0.0, True)]] * num_actions
        for i, state in enumerate(states)
    ]
    start = np.zeros(len(states))
    start[[index[state] for state in starts]] = list(starts.values())
    return {**formats.from_table(table, start), "states": tuple(states)}


def _distribution(start: Any) -> dict[Hashable, float]:
    if not isinstance(start, Mapping):
        try:
            return {start: 1.0}
        except TypeError:
            raise ValueError(
                "start must be a hashable state, such as a tuple, or a dict from states to their "
                f"probabilities; not {show(start)}"
            ) from None
    chances = {s: checks.probability(f"the chance of start {show(s)}", p) for s, p in start.items()}
    if not any(chances.values()):
        raise ValueError("start gives no state a probability above 0")
    return {state: chance for state, chance in chances.items() if chance}


def _outcomes(step: Step, state: Hashable, action: int) -> Outcomes:
    given, outcomes = step(state, action), []
    listed: Any = list(given) if isinstance(given, Iterable) else given
    try:
        for chance, after, reward, terminated in () if listed is None else listed:
            hash(after)
            if not isinstance(chance, numbers.Real) or terminated not in (False, True):
                raise TypeError("its parts are of the wrong kinds, or in another order")
            if not math.isfinite(reward):
                raise ValueError("the reward must be finite")
            if chance != 0:
                outcomes.append((float(chance), after, float(reward), bool(terminated)))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "step must give a list of (probability, hashable next state, reward, terminated). For "
            f"state {show(state)} and action {action} it gave {show(listed)}: {error}"
        ) from None
    return outcomes
