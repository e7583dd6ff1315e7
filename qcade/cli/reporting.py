"""Judging a policy and printing the result, for every command that does."""

from typing import Any

import gymnasium as gym

from qcade.agents.evaluation import evaluate
from qcade.agents.progress import progress_bar
from qcade.agents.tables import inspect_env
from qcade.cli import output
from qcade.cli.drawing import draw_policy


def show_report(
    agent: Any, env: gym.Env, json: bool, extras: dict[str, Any], draw: bool = True,
    optimum: bool = False, **how: Any,
) -> None:  # fmt: skip
    """`extras` join the report's keys in JSON, and `how` goes to `evaluate`."""
    facts = inspect_env(env)
    with progress_bar("evaluating", None):
        report = evaluate(agent, env, **how)
        if facts.is_platformer and len(facts.base.world.numbers) > 1:
            levels = facts.base.arguments["levels"]
            if isinstance(levels, str):
                report.notes.append(f"on the {facts.base.world.difficulty} {levels} levels")
            if not optimum:
                report.find_optimum = None
                report.notes.append("--optimum solves each level too, for the regret")
        figures = report.to_dict()
    if json:
        output.show_json({**figures, **extras})
        return
    if draw:
        for picture in draw_policy(agent, facts, output.console().width):
            output.console().print(picture, end="\n\n")
    output.say(report)
