"""Evaluating a policy and printing the result, for every command that does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from qcade.cli import output
from qcade.cli.drawing import draw_policy
from qcade.cli.options import Flag
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.policies import as_policy
from qcade.progress import progress_bar


@dataclass
class ScoringOptions:
    optimum: Flag = False
    """Solve each level, to report the regret. This is the default, and overrides --no-optimum."""
    no_optimum: Flag = False
    """On a set of levels, leave out the regret. That saves seconds under slip or sticky actions."""

    @property
    def finds_optimum(self) -> bool:
        return self.optimum or not self.no_optimum


def show_report(
    agent: Any, env: gym.Env, json: bool, extras: dict[str, Any], draw: bool = True,
    optimum: bool = True, notes: Sequence[str] = (), explain: str | None = None,
    gamma: float | None = None, **how: Any,
) -> dict[str, Any]:  # fmt: skip
    """`extras` join the report's keys in JSON, and `how` goes to `evaluate`.

    `explain` asks for a diagnosis, and names its picture if it has one. That is then returned too.
    """
    policy = as_policy(agent, env, how.get("seed", 0))
    inner = policy.facts.solvable
    with progress_bar("evaluating", None):
        report = evaluate(policy, env, **how)
        report.notes += notes
        if inner and inner.arguments and len(inner.levels) > 1:
            if isinstance(levels := inner.arguments["levels"], str):
                kind = f"{inner.arguments.get('difficulty', '')} {levels}".strip()
                report.notes.append(f"on the {kind} levels")
            if not optimum:
                report.find_optima = None
        figures = report.to_dict()
        explanation = None
        if explain:
            try:
                explanation = _explain(agent, env, gamma, report.max_episode_steps, explain)
            except (ValueError, OSError) as error:  # the report still stands
                report.notes.append(f"no explanation: {error}")
    figures |= {"explanation": explanation.to_dict()} if explanation else {}
    if json:
        output.show_json({**figures, **extras})
        return figures
    if draw:
        for picture in draw_policy(policy, output.console().width):
            output.console().print(picture, end="\n\n")
    output.say(report)
    if "value_error" in extras:
        gap, discount = extras["value_error"], extras["gamma"]
        output.say(f"values   off by {gap:.4g} on average  (at gamma {discount:g})")
    if explanation:
        output.say(f"\n{explanation}")
    return figures


def _explain(agent: Any, env: gym.Env, gamma: float | None, limit: int, name: str) -> Any:
    from PIL import Image

    from qcade.evaluation.diagnosis.explanation import explain

    explanation = explain(agent, env, gamma, limit)
    if explanation.frame is not None:
        picture = output.new_file(f"{name}-frame", ".png")
        Image.fromarray(explanation.frame).save(picture)
        explanation.advice += f" {picture} shows the moment before the costliest step."
    return explanation
