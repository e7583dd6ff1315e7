"""From the steps of a loop to a report. A bug is named only where it explains the numbers."""

import numpy as np
from scipy.special import bdtrc

from qcade.evaluation.inspection import EnvFacts
from qcade.tutor import wording
from qcade.tutor.fitting import FEWEST, MISFITS, Fit, find_fit, updates_of
from qcade.tutor.report import Bug, TutorReport
from qcade.tutor.steps import Steps

_OTHER_RULE = "That need not be a bug: it knows Q-learning, SARSA, Expected SARSA and TD(0)."
_REBOUND = "If the loop gives the name q to a new table, pass `lambda: q` to the tutor."
_LONG_EPISODE = 1000  # steps, within which even a rule that waits for the end should have learned


def examine(
    steps: Steps, facts: EnvFacts, gamma: float | None, ever_changed: bool, report: TutorReport
) -> tuple[Fit | None, bool]:
    """Fill in the report. Returns the fit, and whether nothing speaks against the known rules."""
    if not (ever_changed or steps.changes_in_row.any() or steps.strays.any()):
        return None, _examine_unchanged(steps, facts, report)
    if bug := _wrong_cell(steps, facts):
        report.bugs.append(bug)
    elif steps.strays.sum() > MISFITS * steps.changed.sum() or not steps.changed.any():
        report.notes.append(
            "A step changes entries other than that of its own state and action, as traces, n-step "
            f"returns, Monte Carlo and planning do. {_OTHER_RULE}"
        )
    elif (fit := find_fit(steps, gamma)) is None:
        if (count := updates_of(steps).sum()) < 2 * FEWEST:
            report.notes.append(f"Only {count} updates show the rule so far. Take more steps.")
        else:
            report.notes.append(f"The updates follow no rule that the tutor knows. {_OTHER_RULE}")
    elif (odd := fit.first_unexplained()) is not None:
        report.notes.append(
            f"Most updates follow {fit.rule.name}, but not that of step {odd + 1:,} "
            f"({wording.transition(steps, facts, odd)}), which took {steps.old[odd]:.6g} to "
            f"{steps.new[odd]:.6g}. Does the loop use rewards of its own? {_OTHER_RULE}"
        )
    else:
        _describe(fit, report)
        report.bugs += _bugs_of(fit, facts, gamma)
        return fit, True
    return None, False


def _describe(fit: Fit, report: TutorReport) -> None:
    report.rule, report.learning_rate = fit.rule.name, fit.constant_rate
    other = Fit(fit.steps, fit.rule, fit.schedule, abs(fit.gamma - 0.03), updates_of(fit.steps))
    shows_gamma = other.misfits > MISFITS or other.first_unexplained() is not None
    report.gamma = fit.gamma if shows_gamma or fit.rule.spread is not None else None
    if fit.constant_rate is None:
        report.learning_rate = float(f"{fit.rates.min():.5g}")
        report.decay = f"having fallen from {fit.rates.max():.3g} {fit.schedule.name}"


def _bugs_of(fit: Fit, facts: EnvFacts, gamma: float | None) -> list[Bug]:
    steps, bugs, fitting = fit.steps, [], fit.shown[~fit.wrong]
    if fit.rule.bug:
        bugs.append(wording.wrong_update(fit.rule.bug, fit, facts, fitting))
    doubt = 1e-6 if fit.rule.spread is None else 0.002  # an unknown ε blurs γ
    if gamma is not None and abs(fit.gamma - gamma) > doubt:
        bugs.append(wording.wrong_update("wrong-gamma", fit, facts, fitting, gamma))
    # A loop that counts on a terminal state's zeros is not at fault for reading the wrong row.
    ended = steps.terminated & (steps.next_row.any(axis=1) | (fit.rule.bug is None))
    for name, ends, bootstraps in (
        ("bootstraps-at-termination", ended, False),
        ("stops-at-timeout", steps.timed_out, True),
    ):
        at = np.flatnonzero(ends & steps.learning)
        right, wrong = (fit.follows(at, each) for each in (bootstraps, not bootstraps))
        shown = at[wrong & ~right & steps.changed[at]]
        if len(shown) > 3 * np.count_nonzero(right & ~wrong):
            bugs.append(wording.wrong_update(name, fit, facts, shown))
    return sorted(bugs, key=lambda bug: bug.step)


def _wrong_cell(steps: Steps, facts: EnvFacts) -> Bug | None:
    """Every change is in one and the same wrong place, seen from the step that it answers."""
    places = (
        (steps.state, steps.changes_in_row, steps.row_after, "Is that the action that was taken?"),
        (
            steps.next_state, steps.changes_in_next_row, steps.next_row_after,
            "Does `state = next_state` come too early?",
        ),
        (
            steps.first_state, steps.changes_in_first_row, steps.first_row_after,
            "Is `state = next_state` missing?",
        ),
    )  # fmt: skip
    for states, changes, after, hint in places:
        elsewhere = [each.any(axis=1) & (others != states) for others, each, *_ in places]
        away = steps.changed_while_away & (states is not steps.first_state)
        counts = changes.sum(axis=1)
        # No rule changes a terminal state's values and nothing else.
        is_plain = (
            states is steps.next_state and counts.any() and steps.terminated[counts > 0].all()
        )
        if np.any(elsewhere) or away.any() or not (is_plain or np.count_nonzero(counts) >= FEWEST):
            continue
        if states is not steps.next_state and not counts[~steps.last].any():
            continue  # a rule that waits for the end of the episode
        # One entry a step, or a whole row alike. A policy gradient moves a row's entries apart.
        apart = np.minimum(np.ptp(after, axis=1), np.ptp(after - steps.row, axis=1))
        alike = apart <= steps.precision * np.abs(after).max(axis=1)
        own = (states == steps.state)[:, None] & (steps.column[:, None] == range(changes.shape[1]))
        misplaced = changes & ~own
        if (
            misplaced.any(axis=1).sum() < (1 if is_plain else 3)
            or not ((counts <= 1) | alike).all()
        ):
            continue
        t, column = np.argwhere(misplaced)[0]
        due = wording.entry(steps, steps.state[t], steps.column[t])
        message = (
            f"The update goes to the wrong entry. {hint}\n{wording.transition(steps, facts, t)}\n"
            f"{wording.entry(steps, states[t], column)} became {after[t, column]:.6g}, but this "
            f"step should have updated {due}."
        )
        return Bug("wrong-cell", int(t) + 1, message)
    return None


def _examine_unchanged(steps: Steps, facts: EnvFacts, report: TutorReport) -> bool:
    """Whether the table was right to stay as it was."""
    ahead = steps.next_row * ~steps.terminated[:, None]
    room = 1e-5 * np.abs(steps.old) + 1e-12
    # Whatever the rule and γ, the target lies between these.
    least = steps.reward + ahead.min(axis=1).clip(max=0) - room
    most = steps.reward + ahead.max(axis=1).clip(min=0) + room
    due = (((steps.old < least) | (steps.old > most)) & ~steps.changed)[:-1]
    t = int(due.argmax()) if due.any() else len(steps)
    if t == len(steps):
        report.notes.append("No step has given the table anything to learn yet.")
    elif steps.episode[t] == steps.episode[-1] and len(steps) - t < _LONG_EPISODE:
        report.notes.append("The table has not changed yet. Take more steps.")
    elif _learns_elsewhere(steps):
        report.notes.append(f"The actions have improved, but this table never changed. {_REBOUND}")
    else:
        where = wording.entry(steps, steps.state[t], steps.column[t])
        message = (
            f"The table never changed. Is the new value stored, and is α above 0? {_REBOUND}\n"
            f"{wording.transition(steps, facts, t)}\n{where} stayed at {steps.old[t]:.6g}."
        )
        report.bugs.append(Bug("never-updates", t + 1, message))
    return t == len(steps)


def _learns_elsewhere(steps: Steps) -> bool:
    """Whether the actions favour what this table does not, which only another one can explain."""
    states, place = np.unique(steps.state, return_inverse=True)
    last = np.zeros(len(states), int)
    np.maximum.at(last, place, steps.index)  # by when a dict has made its entries
    rows, counts = steps.row_after[last], np.zeros((len(states), steps.row.shape[1]), int)
    np.add.at(counts, (place, steps.column), 1)
    if counts.shape[1] == 1:
        return False
    # Ties may go to the first action or to the last, or be drawn. An action that is neither gets
    # no more than its share.
    for ranked in rows.argmax(axis=1), rows.shape[1] - 1 - rows[:, ::-1].argmax(axis=1):
        others = np.where(ranked[:, None] == range(rows.shape[1]), 0, counts)
        others[(rows == rows.max(axis=1)[:, None]) & (np.ptp(rows, axis=1) > 0)[:, None]] = 0
        chances = bdtrc(others.max(axis=1) - 1, counts.sum(axis=1), 1 / rows.shape[1])
        if np.log(chances[chances < 0.001] + 1e-300).sum() > np.log(1e-12):
            return False
    return True
