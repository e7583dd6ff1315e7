"""The one table type, which worlds build, envs sample and solvers read."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from qcade import checks
from qcade.mdp import formats, reachable, read_only
from qcade.mdp.sampling import PythonSampler, Table, accumulate

MAX_STATES = 20_000_000
MAX_OUTCOMES = 250_000_000
SUM_TOLERANCE = 1e-6  # for each probability in a sum; sums within it are rescaled to 1

Outcome = tuple[float, int, float, bool]


class MDP:
    """A finite Markov decision process, validated once and then read-only.

    Most users want `from_arrays`, `from_table` or `from_function`. The constructor takes over the
    arrays that it is given, so that a large model is never copied: they become read-only.

    Args:
        first: [S * A + 1] integers. With `pair = state * A + action`, that action's outcomes
            run from `first[pair]` up to `first[pair + 1]`.
        probability: [outcomes], above 0. Each action's sum to 1, within 1e-6 an outcome.
        next_state: [outcomes] integers.
        reward: [outcomes], finite.
        terminated: [outcomes], whether each ends the episode.
        start: [S], the distribution of the first state.
        noise: The chance that a uniformly random action replaces the chosen one.
        available: [S, A] booleans, by default all true. An action that is not available must
            repeat the outcomes of one that is, which the builders see to.
        states: [S], what each index stands for. By default the index itself.

    Attributes:
        num_states: The number of states, S.
        num_actions: The number of actions, A.
    """

    ARRAYS = ("first", "probability", "next_state", "reward", "terminated", "start")

    def __init__(
        self,
        first: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        start: ArrayLike,
        noise: float = 0.0,
        available: ArrayLike | None = None,
        states: Sequence[Hashable] | None = None,
    ) -> None:
        self.start = _frozen(_distribution(start))
        self.num_states = len(self.start)
        self.states = range(self.num_states) if states is None else states
        if len(self.states) != self.num_states:
            raise ValueError(f"states must name {self.num_states} states, not {len(self.states)}")
        self.noise = checks.probability("noise", noise)
        self.reward = _frozen(reward, np.float64)
        self.terminated = _frozen(checks.flags("terminated", terminated))
        first, next_state = np.asarray(first), np.asarray(next_state)
        probability = np.asarray(probability, np.float64)

        shapes = {array.shape for array in (probability, next_state, self.reward, self.terminated)}
        if shapes != {(probability.size,)}:
            raise ValueError("probability, next_state, reward and terminated need one equal length")
        check_size(self.num_states, probability.size)
        self.num_actions = (first.size - 1) // self.num_states
        self.first = _frozen(self._checked_first(first, probability.size), np.uint32)
        self.next_state = _frozen(self._checked_states(next_state), np.uint32)
        self.probability = _frozen(self._normalised(probability))
        self._refuse(~np.isfinite(self.reward), self.reward, "rewards must be finite")
        mask = checks.flags("available", True if available is None else available)
        self.available = np.broadcast_to(mask, (self.num_states, self.num_actions))

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: Any,
        start: ArrayLike | None = None,
        terminal: ArrayLike | None = None,
        order: str | None = None,
        available: ArrayLike | None = None,
    ) -> Self:
        """Build an MDP from arrays of transition probabilities and rewards.

        Args:
            P: [A, S, S] or [S, A, S], dense or a list of sparse matrices.
            R: [S, A], or P's shape, or [S] for a reward on each step from a state. With [S], a
                terminal state pays its own reward once, on one last step.
            start: A state or [S] probabilities. By default, any state that is not terminal.
            terminal: The states that end an episode, as a list or an [S] mask. By default, none.
            order: "action-first" for a P of [A, S, S], or "state-first" for [S, A, S]. By default
                P's shape tells, so it is needed only with as many states as actions.
            available: An [S, A] mask. An action is also unavailable where its row of P is None
                or all 0, or its reward is -inf. It acts as its state's first available action.
        """
        return cls(**formats.from_arrays(P, R, start, terminal, order, available))

    @classmethod
    def from_table(cls, P: Any, start: ArrayLike | None = None) -> Self:
        """Build an MDP from a transition model in the form of Gymnasium's toy_text.

        Args:
            P: Lists or dicts, where `P[s][a]` lists (probability, next state, reward, terminated).
                An action that is missing, None, empty or pays -inf is unavailable.
            start: A state or [S] probabilities. By default, any state that is not terminal.
        """
        return cls(**formats.from_table(P, start))

    @classmethod
    def from_function(
        cls, step: reachable.Step, start: Any, num_actions: int, max_states: int = 1_000_000
    ) -> Self:
        """Build an MDP from a step function. Its `states` are hashable, and sorted if possible.

        Args:
            step: `step(state, action)` lists (probability, next state, reward, terminated). An
                empty list or None makes the action unavailable. It is asked only about states
                that an episode can reach and go on from.
            start: A state, or a dict from states to their probabilities.
            num_actions: The actions are 0 to `num_actions` - 1.
            max_states: It stops with an error once it has found more.
        """
        return cls(**reachable.from_function(step, start, num_actions, max_states))

    def with_noise(self, noise: float) -> Self:
        """The same MDP, where `noise` is the chance that a random action replaces the chosen."""
        arrays = {name: getattr(self, name) for name in self.ARRAYS}
        return type(self)(**arrays, noise=noise, available=self.available, states=self.states)

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        """Each (probability, next state, reward, terminated) of an action, with the noise."""
        pair = checks.integer("state", state, 0, self.num_states - 1) * self.num_actions
        weights = np.full(self.num_actions, self.noise / self.num_actions)
        weights[checks.action(action, self.num_actions)] += 1 - self.noise
        return [
            (
                float(weights[taken] * self.probability[k]),
                int(self.next_state[k]),
                float(self.reward[k]),
                bool(self.terminated[k]),
            )
            for taken in np.flatnonzero(weights)
            for k in range(self.first[pair + taken], self.first[pair + taken + 1])
        ]

    @property
    def P(self) -> Mapping[int, dict[int, list[Outcome]]]:
        """`P[state][action]`, as Gymnasium's toy_text has it. It refuses edits."""
        return read_only.Transitions(self)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the dynamics, rewards and start."""
        digest = hashlib.sha256(f"{self.num_actions} {self.noise!r}".encode())
        for name in self.ARRAYS:
            digest.update(getattr(self, name))
        return digest.hexdigest()

    @cached_property
    def table(self) -> Table:
        """The form that compiled code samples. Solvers do without it and its memory."""
        cumulative = self.probability
        if not self.deterministic:
            cumulative = np.empty_like(self.probability)
            accumulate(self.first, self.probability, cumulative)
        start_states = np.flatnonzero(self.start)
        return Table(
            self.first,
            _frozen(cumulative),
            self.next_state,
            self.reward,
            self.terminated,
            _frozen(start_states, np.uint32),
            _frozen(np.cumsum(self.start[start_states])),
            self.num_actions,
            self.noise,
        )

    @cached_property
    def sampler(self) -> PythonSampler:
        return PythonSampler(self.table)

    @property
    def deterministic(self) -> bool:
        """Whether each action has one outcome, action noise aside."""
        return len(self.probability) == len(self.first) - 1

    @cached_property
    def pays(self) -> bool:
        """Whether any reward is positive."""
        return bool(self.reward.max() > 0)

    def __repr__(self) -> str:
        return f"MDP({self.num_states:,} states, {self.num_actions:,} actions)"

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = [getattr(self, name) for name in self.ARRAYS]
        available = None if self.available.all() else self.available
        return type(self), (*arrays, self.noise, available, self.states)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # read-only, and Gymnasium copies an env's arguments freely

    def _checked_first(self, first: np.ndarray, num_outcomes: int) -> np.ndarray:
        fits = self.num_actions and first.shape == (self.num_states * self.num_actions + 1,)
        if not fits or first.dtype.kind not in "iu" or first[0] != 0 or first[-1] != num_outcomes:
            raise ValueError(
                "first must hold states × actions + 1 integers, from 0 to the number of outcomes"
            )
        empty = first[1:] <= first[:-1]
        if empty.any():
            raise ValueError(f"{self._name(empty.argmax())}: probabilities sum to 0, not to 1")
        return first

    def _checked_states(self, states: np.ndarray) -> np.ndarray:
        if states.dtype.kind not in "iu":
            raise ValueError(f"next states must be integers, not {states.dtype}")
        outside = (states < 0) | (states >= self.num_states)
        self._refuse(outside, states, f"next states must be from 0 to {self.num_states - 1}")
        return states

    def _normalised(self, probability: np.ndarray) -> np.ndarray:
        self._refuse(~(probability > 0), probability, "probabilities must be above 0")
        single = probability.size == len(self.first) - 1
        sums = probability if single else np.add.reduceat(probability, self.first[:-1])
        error = max(sums.max() - 1, 1 - sums.min())
        if error > 1e-12 and (wrong := abs(sums - 1) > _tolerance(np.diff(self.first))).any():
            pair = wrong.argmax()
            raise ValueError(f"{self._name(pair)}: probabilities sum to {sums[pair]:.8g}, not to 1")
        # Mere rounding is left alone, so that a table keeps its fingerprint when it is rebuilt.
        return probability / np.repeat(sums, np.diff(self.first)) if error > 1e-12 else probability

    def _refuse(self, bad: np.ndarray, values: np.ndarray, rule: str) -> None:
        if bad.any():
            outcome = bad.argmax()
            pair = np.searchsorted(self.first, outcome, side="right") - 1
            raise ValueError(f"{self._name(pair)}: {rule}, not {values[outcome]}")

    def _name(self, pair: Any) -> str:
        state, action = divmod(int(pair), self.num_actions)
        return f"state {reachable.show(self.states[state])}, action {action}"


def check_size(num_states: int, num_outcomes: int, cause: str = "this MDP") -> None:
    """Refuse an MDP past the limits. Builders call it before they allocate."""
    for count, limit, what in (
        (num_states, MAX_STATES, "states"),
        (num_outcomes, MAX_OUTCOMES, "outcomes"),
    ):
        if count > limit:
            amount = f"{count:,}" if count < 10**18 else "more than 10^18"
            raise ValueError(f"{cause} has {amount} {what}; the limit is {limit:,}")


def _tolerance(count: Any) -> Any:
    """How far from 1 the sum of so many probabilities may be, if each is cut to six decimals."""
    return SUM_TOLERANCE * np.clip(0.999 * count, 1.001, 20_000)


def _distribution(start: ArrayLike) -> np.ndarray:
    start = np.asarray(start, np.float64)
    if start.ndim != 1 or not (start >= 0).all():
        raise ValueError("start must hold one probability, at least 0, for each state")
    total = start.sum()
    if abs(total - 1) > _tolerance(np.count_nonzero(start)):
        raise ValueError(f"start probabilities sum to {total:.8g}, not to 1")
    return start / total if abs(total - 1) > 1e-12 else start


def _frozen(values: ArrayLike, dtype: type | None = None) -> np.ndarray:
    array: np.ndarray = np.ascontiguousarray(values, dtype)
    array.flags.writeable = False
    return array
