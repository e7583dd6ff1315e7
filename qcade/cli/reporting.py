"""Judging a policy and printing the result, for every command that does."""

from typing import Any

import gymnasium as gym

from qcade.agents.evaluation import evaluate
from qcade.agents.progress import progress_bar
from qcade.agents.tables import inspect_env
from qcade.cli import output
from qcade.cli.drawing import draw_policy


def show_report(
    agent: Any, env: gym.Env, json: bool, extras: dict[str, Any], draw: bool = True, **how: Any
) -> None:
    """`extras` join the report's keys in JSON, and `how` goes to `evaluate`."""
    with progress_bar("evaluating", None):
        report = evaluate(agent, env, **how)
        figures = report.to_dict()
    if json:
        output.show_json({**figures, **extras})
        return
    if draw:
        for picture in draw_policy(agent, inspect_env(env), output.console().width):
            output.console().print(picture, end="\n\n")
    output.say(report)
