"""One step in words, with its numbers filled in."""

import numpy as np

from qcade.evaluation.inspection import EnvFacts
from qcade.tutor.fitting import Fit
from qcade.tutor.report import Bug
from qcade.tutor.rules import right_rules
from qcade.tutor.steps import Steps

_FIXES = {
    "bootstraps-at-termination": "The episode had ended, so the target is r alone.",
    "stops-at-timeout": "Time ran out, but s' is not terminal and keeps its value. Drop the "
    "bootstrap value only if `terminated`, not if `terminated or truncated`.",
    "argmax-for-max": "argmax is the best action's number. The target needs its value: use max.",
    "state-for-next-state": "The target must look at the next state s', not at s.",
    "missing-old-value": "An update moves the old value part of the way to the target: "
    "old + α × (target - old).",
}


def transition(steps: Steps, facts: EnvFacts, t: int) -> str:
    action = f", a = {steps.action[t]}"
    if facts.description.action_names:
        action += f" ({facts.action_names[steps.action[t]]})"
    ending = ", terminated" if steps.terminated[t] else ", truncated" * bool(steps.truncated[t])
    return (
        f"s = {steps.state[t]}{action}, r = {steps.reward[t]:g}, s' = {steps.next_state[t]}{ending}"
    )


def entry(steps: Steps, state: int, column: int) -> str:
    return f"Q({state}, {column})" if steps.has_actions else f"V({state})"


def update(
    old: float, rate: float, target: str, new: float, kept: int = 1, subtracted: int = 1
) -> str:
    less = f" - {number(old)}" * subtracted
    return f"{f'{old:.6g} + ' * kept}{rate:.4g} × [{target}{less}] = {new:.6g}"


def number(value: float) -> str:
    return f"({value:.6g})" if value < 0 else f"{value + 0:.6g}"


def wrong_update(
    name: str, fit: Fit, facts: EnvFacts, candidates: np.ndarray, gamma: float | None = None
) -> Bug:
    """At the first of those steps where it changes the number. `gamma` is the one intended."""
    steps, rule, at = fit.steps, fit.rule, np.sort(candidates)
    gamma = fit.gamma if gamma is None else gamma
    values = fit.bootstrap(at)[0]
    used = values[np.arange(len(at)), fit.explains(at, True).argmax(axis=1)]
    used = np.where(steps.inner[at] & (rule.name == "sarsa"), rule.bootstrap[at], used)
    right = next(each for each in right_rules(steps) if each.name == rule.name)
    due = right.bootstrap[at] if name in ("argmax-for-max", "state-for-next-state") else used
    due = due * (name != "bootstraps-at-termination")
    used = used * (name != "stops-at-timeout")
    old, new, reward = steps.old[at], steps.new[at], steps.reward[at]
    rates = (new - rule.kept * old) / (reward + fit.gamma * used - rule.subtracted * old)
    rates = (
        np.nan_to_num(rates) if fit.constant_rate is None else np.full(len(at), fit.constant_rate)
    )
    proper = old + rates * (reward + gamma * due - old)
    i = int((np.abs(proper - new) > 1e-5 * np.abs(new)).argmax())

    def target(gamma: float, value: float, has_bootstrap: bool) -> str:
        return f"{reward[i]:g}" + f" + {gamma:g} × {number(value)}" * has_bootstrap

    wrote = target(fit.gamma, used[i], name != "stops-at-timeout")
    meant = target(gamma, due[i], name != "bootstraps-at-termination")
    fix = _FIXES.get(name) or f"The updates discount by {fit.gamma:g}, not by {gamma:g}."
    where = entry(steps, steps.state[at[i]], steps.column[at[i]])
    lines = [
        fix,
        transition(steps, facts, at[i]),
        f"{where} became    {update(old[i], rates[i], wrote, new[i], rule.kept, rule.subtracted)}",
        f"{where} should be {update(old[i], rates[i], meant, proper[i])}",
    ]
    return Bug(name, int(at[i]) + 1, "\n".join(lines))
