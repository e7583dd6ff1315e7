"""The viewer, for a student's own loop. Watching changes nothing of what it learns."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qcade.evaluation.thresholds import GAMMAS
from qcade.mdp.returns import exact_optimum
from qcade.tutor.report import UNKNOWN, TutorReport
from qcade.tutor.rules import TITLES
from qcade.viewer.pacing import pacer_for
from qcade.viewer.pen import brief
from qcade.viewer.screen import Moment

if TYPE_CHECKING:
    from qcade.tutor.wrapper import Tutor

_GIF_STEPS = 1_000_000  # that a GIF's leaps are spaced for, since the loop's length is unknown


class TutorView:
    def __init__(self, tutor: "Tutor", gif: Path | None) -> None:
        facts, gamma = tutor.facts, GAMMAS[0] if tutor.gamma is None else tutor.gamma
        self._pacer = pacer_for(facts, gamma, _GIF_STEPS, gif, "your loop")
        self._key, self._mdp = facts.require_key(), facts.require_mdp()
        if facts.mdp is None:
            raise ValueError("the viewer needs an env that shows its own states, with no wrapper")
        self._tutor, self._pacer.look = tutor, self.look
        self._optimum = exact_optimum(self._mdp, facts.episode_limit(None))
        self._visits, self._due = np.zeros(tutor.table.shape, int), 0
        self._report = TutorReport(0)
        self._last: tuple[int, int, float, int, bool, bytes] | None = None

    def before_step(self) -> None:
        """By now the loop has answered the last one."""
        if self._tutor.steps >= self._due:
            self._due = self._tutor.steps + self._pacer.next_steps()

    def after_step(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        self._visits[state, action] += 1
        self._last = state, action, reward, next_state, terminated, self._tutor.table.row(state)

    def finish(self) -> None:
        self._pacer.finish()

    def look(self) -> Moment:
        tutor, facts = self._tutor, self._tutor.facts
        q, start = facts.by_state(tutor.table.whole()), int(self._mdp.start.argmax())
        state = self._state_of(self._last[3]) if self._last else start
        title = f"your loop: {tutor.steps:,} steps, {tutor.episodes:,} episodes"
        moment = Moment(title, state, q[state], q=q, visits=facts.by_state(self._visits))
        if self._last:
            row, action, reward, _, terminated, before = self._last
            moment.updated = left, action = self._state_of(row), action
            where, name = facts.description.state_name(left), facts.action_names[action]
            old, new = np.frombuffer(before, tutor.table.dtype)[action], q[left, action]
            ending = ", and the episode ended" * terminated
            entry = "Q(s, a)" if tutor.table.has_actions else "V(s)"
            moment.lines = [
                f"s = {where};  a = {name};  r = {brief(reward)}{ending}",
                f"Your loop took {entry} from {brief(old, 4)} to {brief(new, 4)}",
                self._verdict(),
            ]
        if tutor.table.has_actions:
            points = [*zip(*(each.tolist() for each in tutor.curve), strict=True)]
            moment.curve = points, 10 ** len(str(tutor.steps)), self._optimum
        if not self._pacer.screen.panel:
            moment.picture = self._key.picture_of(self._key.states_at(self._key.levels[0], state))
        return moment

    def _verdict(self) -> str:
        """Found anew each time that the steps have doubled."""
        if self._tutor.steps >= 2 * self._report.steps:
            self._report = self._tutor.report()
        report = self._report
        parts = [] if report.rule == UNKNOWN else [TITLES[report.rule]]
        numbers = ("γ", report.gamma), ("α", report.learning_rate)
        parts += [f"{symbol} = {value:g}" for symbol, value in numbers if value is not None]
        parts += [f"bug: {bug.name}" for bug in report.bugs]
        return f"So far: {', '.join(parts) or 'no known rule'}"

    def _state_of(self, row: int) -> int:
        """One that gives that observation."""
        rows = self._tutor.facts.rows
        return row if rows is None else int((rows == row).argmax())
