"""What a tutor found."""

import textwrap
from dataclasses import dataclass, field
from typing import NamedTuple

from qcade.evaluation.report import Report
from qcade.tutor.rules import TITLES

UNKNOWN = "unknown"


class Bug(NamedTuple):
    """`step` is the first that shows it, counted from 1. `message` has that step's numbers."""

    name: str
    step: int
    message: str

    def __str__(self) -> str:
        return f"{self.name}, first at step {self.step:,}. {self.message}"


@dataclass(repr=False, eq=False)
class TutorReport:
    """What a loop does, going by the numbers that it wrote.

    Attributes:
        steps: How many it has taken.
        rule: "q-learning", "sarsa", "expected-sarsa", "td(0)" or "unknown".
        gamma: The discount that its updates use, or None if they do not show it.
        learning_rate: The rate, or the least that it has reached if it decays. None likewise.
        decay: From what and with what it decays, in words, or None.
        bugs: Each with a `name`, a `step` and a `message`.
        notes: What else a reader should know, such as why the rule is unknown.
        evaluation: Of the greedy policy now. None for state values, or without an answer key.
    """

    steps: int
    rule: str = UNKNOWN
    gamma: float | None = None
    learning_rate: float | None = None
    decay: str | None = None
    bugs: list[Bug] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    evaluation: Report | None = None

    def __repr__(self) -> str:
        facts = {"steps": f"{self.steps:,}", "rule": TITLES.get(self.rule, self.rule)}
        if self.gamma is not None:
            facts["gamma"] = f"{self.gamma:g}"
        if self.learning_rate is not None:
            facts["learning rate"] = ", ".join(
                filter(None, [f"{self.learning_rate:g}", self.decay])
            )
        if (result := self.evaluation) is not None:
            facts["greedy policy"] = (
                f"earns {result.mean_return:.4g}, where the optimum is {result.optimal_return:.4g}"
            )
        if not self.bugs and self.rule != UNKNOWN:
            facts["bugs"] = "none found"
        lines = [f"{label:15}{fact}" for label, fact in facts.items()]
        for text in [f"bug: {bug}" for bug in self.bugs] + [f"note: {n}" for n in self.notes]:
            first, *rest = text.split("\n")
            lines.append(textwrap.fill(first, 96, subsequent_indent="  "))
            lines += [
                textwrap.fill(line, 96, initial_indent="  ", subsequent_indent="  ")
                for line in rest
            ]
        return "\n".join(lines)
