"""`Tutor`"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.agents.tabular.agent import Curve
from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.inspection import inspect_env
from qcade.evaluation.policy import Policy
from qcade.evaluation.table_policy import QTablePolicy, TablePolicy
from qcade.mdp.returns import exact_return
from qcade.tutor.examination import examine
from qcade.tutor.exploration import no_exploration
from qcade.tutor.readers import reader_for
from qcade.tutor.report import TutorReport
from qcade.tutor.steps import ROWS, TRANSITION, Steps

if TYPE_CHECKING:
    from qcade.tutor.view import TutorView

MOST_NUMBERS = 4_000_000  # that it keeps of the table's rows: 200,000 steps with four actions
MOST_ENTRIES = 10_000_000  # of the table
_CURVE_GROWTH, _CURVE_GAP = 1.05, 50
_UNREAD = (
    "The loop uses {}, which the tutor cannot match to this env's states and actions. Does the "
    "update go to the wrong entry? It reads q[state][action], q[state, action] and v[state]."
)


class Tutor(gym.Wrapper):
    """Watches your loop change its Q-table, works out the update rule, and names its bugs.

    It changes neither the env nor the table. Use it as the env, and then print `report()`.

    Args:
        env: One with discrete observations and actions.
        q: The table that the loop changes: an array or nested lists of action values [S, A] or
            [rows, columns, A], or of state values; or a dict by state or by (state, action). If
            the loop gives its name to a new table, pass `lambda: q`.
        gamma: The discount that the loop is meant to use. Without it, none counts as wrong.
        evaluate_every: The steps between the points of `curve`. By default they are 5% apart.
        watch: Show the learning in the viewer's window, until `close()`.
        gif: Or save it to this file, on `close()`.
    """

    def __init__(
        self, env: gym.Env, q: Any, gamma: float | None = None, evaluate_every: int | None = None,
        watch: bool = False, gif: str | os.PathLike[str] | None = None,
    ) -> None:  # fmt: skip
        if not isinstance(env, gym.Env):
            raise TypeError(f"the tutor watches a single env, not this {type(env).__name__}")
        super().__init__(env)
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError(f"the tutor needs Discrete actions, not {env.action_space}")
        self.gamma = None if gamma is None else checks.probability("gamma", gamma)
        self._every = evaluate_every and checks.integer("evaluate_every", evaluate_every, 1)
        self.facts, self.steps, self.episodes = inspect_env(env), 0, 0
        self.table = table = reader_for(q, self.facts)
        if (size := table.shape[0] * table.shape[1]) > MOST_ENTRIES:
            raise ValueError(f"the tutor reads up to {MOST_ENTRIES:,} values, not {size:,}")
        self._at_first: np.ndarray | None = None
        self._unread_at_first: dict[str, str] = {}
        self._transitions, self._rows = bytearray(), bytearray()
        self._most_steps = MOST_NUMBERS // (ROWS * table.shape[1])
        self._open: tuple[int, int, int] | None = None  # the states whose rows are still to be read
        self._state = self._first_state = 0
        self._first_action = int(env.action_space.start)
        space = env.observation_space
        plain = isinstance(space, gym.spaces.Discrete) and not space.start
        self._index = int if plain else table.indexer.one
        self._policies: list[tuple[int, np.ndarray]] = []
        self._returns: list[float] = []
        self._gap, self._measure_at = max(_CURVE_GAP, size // table.numbers_per_step), 0.0
        self._view: TutorView | None = None
        if watch or gif is not None:
            from qcade.tutor import view  # pygame is slow to import

            self._view = view.TutorView(self, None if gif is None else Path(gif))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._state = self._first_state = self._index(result[0])
        self.episodes += 1
        return result

    def step(self, action: Any) -> Any:
        # The last step's update is read only now, since it may come as late as after `reset`.
        result, row, state = self.env.step(action), self.table.row, self._state
        if self.steps >= self._measure_at:
            self._measure()
        if self._view:
            self._view.before_step()
        observation, reward, terminated, truncated, _ = result
        self._state = next_state = self._index(observation)
        action = int(action) - self._first_action
        if last := self._open:
            self._rows += row(last[0]) + row(last[1]) + row(last[2])
            self._open = None
        if self.steps < self._most_steps:
            self._rows += row(state) + row(next_state)
            self._open = state, next_state, self._first_state
            self._transitions += TRANSITION.pack(
                state, action, reward, next_state, terminated, truncated, self.episodes,
                self._first_state,
            )  # fmt: skip
        if self._view:
            self._view.after_step(state, action, float(reward), next_state, bool(terminated))
        self.steps += 1
        return result

    def report(self) -> TutorReport:
        """The loop's `rule`, `gamma`, `learning_rate` and `bugs`, from the steps so far."""
        report = TutorReport(self.steps)
        if self._at_first is None or not self.steps:
            report.notes.append("It has seen no step. Call `step` on the tutor, not on its env.")
            return report
        now = self.table.whole()
        with np.errstate(all="ignore"):  # a wrong rule may overflow, and a right one divide by 0
            steps = self.recorded()
            changed = bool(((now != self._at_first) & ~np.isnan(self._at_first)).any())
            fit, lawful = examine(steps, self.facts, self.gamma, changed, report)
        if fit is None and (entry := self._unread_entry_in_use()):
            # The loop may be right, and keep its values where the tutor does not look.
            report.bugs, report.notes = [], [_UNREAD.format(entry)]
            return report
        if self.table.dtype.kind != "f":
            report.notes = ["The table holds integers, which cut each update short. Use floats."]
        if not np.isfinite(now).all():
            report.notes.append("Some values are infinite or NaN.")
        if self.steps > len(steps):
            report.notes.append(f"It examined the first {len(steps):,} steps.")
        if self._has_policy:
            greedy = self._greedy(now)
            report.evaluation = evaluate(greedy, self.env)
            if lawful and not (fit and fit.rule.bug):
                gamma = self.gamma if report.gamma is None else report.gamma
                report.bugs += filter(None, [no_exploration(steps, greedy, gamma)])
        return report

    @property
    def curve(self) -> Curve:
        """The exact `returns` of the greedy policy after each of those `steps`, and now."""
        if not self._has_policy:
            cause = self.facts.no_key or "state values or this env's observations give no policy"
            raise ValueError(f"there is no exact learning curve: {cause}")
        self._returns += [
            self.worth(actions) for _, actions in self._policies[len(self._returns) :]
        ]
        steps = [step for step, _ in self._policies if step < self.steps]
        now = self.worth(self.table.whole().argmax(axis=1))
        return Curve(np.array([*steps, self.steps]), np.array([*self._returns[: len(steps)], now]))

    def close(self) -> None:
        """Close the env and the viewer's window, and save the GIF if `gif` was given."""
        view, self._view = self._view, None
        if view:
            view.finish()
        super().close()

    def recorded(self) -> Steps:
        """The transitions that it has kept, with the table's rows before and after each."""
        rows = bytes(self._rows) + b"".join(map(self.table.row, self._open or ()))
        numbers = np.frombuffer(rows, self.table.dtype).reshape(-1, ROWS, self.table.shape[1])
        return Steps(bytes(self._transitions), numbers, self.table.has_actions)

    def worth(self, actions: np.ndarray) -> float:
        """The exact return of an action for each observation."""
        policy = TablePolicy(actions, actions.astype(int) + self._first_action, self.facts, 0).table
        assert policy is not None
        return exact_return(self.facts.require_mdp(), self.facts.episode_limit(None), policy)

    @property
    def _has_policy(self) -> bool:
        return self.table.has_actions and self.facts.tabular and self.facts.can_observe

    def _unread_entry_in_use(self) -> str | None:
        """A dict may have keys to spare, so only one that is new or has changed counts."""
        entries = self.table.unread_entries().items()
        return next((name for name, now in entries if self._unread_at_first.get(name) != now), None)

    def _greedy(self, q: np.ndarray) -> Policy:
        return QTablePolicy(q, q.astype(float), self.facts, 0)

    def _measure(self) -> None:
        """Only the policy is kept now. Its return is computed if the curve is asked for."""
        if self._at_first is None:
            self._at_first = self.table.whole(missing=np.nan)
            self._unread_at_first = self.table.unread_entries()
        q = self.table.whole()
        actions = q.argmax(axis=1).astype(np.min_scalar_type(q.shape[1]))
        self._policies.append((self.steps, actions))
        gap = self._every or max(self._gap, self.steps * (_CURVE_GROWTH - 1))
        self._measure_at = self.steps + gap
