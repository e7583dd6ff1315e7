"""The one-step rules, and the ways in which people get them wrong.

Each says that  new = kept × old + α (r + γ bootstrap − subtracted × old).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qcade.tutor.steps import Steps

TITLES = {
    "q-learning": "Q-learning", "sarsa": "SARSA", "expected-sarsa": "Expected SARSA",
    "td(0)": "TD(0)",
}  # fmt: skip


@dataclass(frozen=True)
class Rule:
    name: str
    symbol: str  # of the bootstrap value
    bootstrap: np.ndarray  # [steps]
    spread: np.ndarray | None = None  # of which an unknown ε is added to it
    choices: np.ndarray | None = None  # [steps, A], where it takes an action that may go unseen
    kept: int = 1
    subtracted: int = 1
    bug: str | None = None


def right_rules(steps: Steps) -> list[Rule]:
    return _bootstrapping_from(steps, steps.next_row, "s'")


def wrong_rules(steps: Steps) -> Iterator[Rule]:
    if steps.has_actions:
        index = steps.next_row.argmax(axis=1).astype(float)
        yield Rule("q-learning", "argmax Q(s', ·)", index, bug="argmax-for-max")
    for rule in _bootstrapping_from(steps, steps.row, "s"):
        yield replace(rule, bug="state-for-next-state")
    for rule in right_rules(steps):
        for kept, subtracted in (1, 0), (0, 0), (0, 1):
            yield replace(rule, kept=kept, subtracted=subtracted, bug="missing-old-value")


def _bootstrapping_from(steps: Steps, rows: np.ndarray, state: str) -> list[Rule]:
    best = rows.max(axis=1)
    if not steps.has_actions:
        return [Rule("td(0)", f"V({state})", best)]
    return [
        Rule("q-learning", f"max Q({state}, ·)", best),
        Rule("sarsa", f"Q({state}, a')", rows[steps.index, steps.next_column], choices=rows),
        Rule("expected-sarsa", f"E[Q({state}, ·)]", best, spread=rows.mean(axis=1) - best),
    ]
