"""The usual reasons why a Q-table gives a poor policy. Each says what to change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qcade.envs.solvable import either
from qcade.evaluation.diagnosis.costs import occupancy
from qcade.evaluation.thresholds import GAMMAS, best_policy, solved_from
from qcade.mdp.core import MDP
from qcade.mdp.graph import closed_classes, reachable
from qcade.mdp.model import follow, matrix, model_of
from qcade.mdp.policy_iteration import chain_values
from qcade.mdp.returns import exact_return
from qcade.mdp.solver import solve_mdp

_FEW_TRIES, _FEW_OF_THE_VISITS = 20, 0.001


class TrainingRecord(NamedTuple):
    """What an agent's `training_record()` tells of its learning. A plain Q-table has none."""

    visits: np.ndarray  # [S, A]
    learning_rates: Any  # now: one for all, or [S, A]
    best_reward: float
    on_policy_epsilon: float | None  # of the ε-greedy policy whose values it learns, if it does


@dataclass
class Case:
    """`parts` and `better` come from `split_regret`. Without `q`, only the policy is known."""

    mdp: MDP
    limit: int
    record: TrainingRecord | None
    q: np.ndarray | None
    gamma: float | None
    policy: np.ndarray
    parts: np.ndarray
    better: np.ndarray

    def __post_init__(self) -> None:
        self.model = model_of(self.mdp)
        self.chain = follow(self.model, self.policy)
        self.best, self.attainable = best_policy(self.mdp, self.limit)
        self.threshold = solved_from(self.mdp, self.limit, self.attainable)
        self.earned = self.worth(self.policy)
        if self.gamma is None and self.q is not None:
            self.gamma = self._apparent_gamma(self.q)

    def worth(self, policy: np.ndarray) -> float:
        return exact_return(self.mdp, self.limit, policy)

    def solved_worth(self, gamma: float, noise: float = 0.0) -> float:
        """Of the optimal policy for that discount, and that chance of a random action."""
        mdp = self.mdp.with_noise(either(self.mdp.noise, noise)) if noise else self.mdp
        return self.worth(solve_mdp(mdp, gamma).policy)

    def expected(self, by_outcome: np.ndarray) -> np.ndarray:
        """[S, A]: the mean over each action's outcomes, with the MDP's action noise."""
        mdp = self.mdp
        means = np.add.reduceat(mdp.probability * by_outcome, mdp.first[:-1])
        means = means.reshape(mdp.num_states, mdp.num_actions)
        if not mdp.noise:
            return means
        return (1 - mdp.noise) * means + mdp.noise * means.mean(axis=1, keepdims=True)

    def mostly_in(self, states: np.ndarray) -> bool:
        return bool(self.parts[states].sum() >= self.parts.sum() / 2)

    def is_mostly(self, worth: float) -> bool:
        """Whether settling for that return accounts for most of what the agent loses."""
        lost = self.attainable - self.earned
        return worth < self.threshold and self.attainable - worth >= 0.499 * lost

    @cached_property
    def tried(self) -> np.ndarray | None:
        """A bare table has no counts, but the pairs that it never tried all kept one value."""
        if self.record is not None:
            return self.record.visits > 0
        if self.q is None:
            return None
        if np.ptp(self.first_values):  # it began with no one value, so none marks them
            return np.ones(self.q.shape, bool)
        return self.q != self.first_values.flat[0]

    @cached_property
    def hardly_tried(self) -> np.ndarray | None:
        """[S, A], by an agent's counts or else by the values of its table."""
        if self.record is not None:
            visits = self.record.visits
            return visits < np.maximum(_FEW_TRIES, _FEW_OF_THE_VISITS * visits.sum(axis=1))[:, None]
        if self.q is None or self.tried is None:
            return None
        # Or its value has come less than halfway to its target, which luck cannot explain.
        (mean, deviation), first = self.targets, np.median(self.first_values)
        luck = 3 * self.td_noise * deviation
        lags = np.abs(mean - self.q) > np.maximum(luck, np.abs(self.q - first))
        return ~self.tried | (lags & self.follows_bellman & (self.td_noise < 0.3))

    @cached_property
    def first_values(self) -> np.ndarray:
        """Those of the states that no episode reaches, which learning has left alone."""
        assert self.q is not None
        unreached = np.delete(self.q, reachable(self.model, self.mdp.start), axis=0)
        return unreached if unreached.size else np.zeros(1)

    @cached_property
    def follows_bellman(self) -> bool:
        """Whether the values along its own way are Q-learning's, to within their luck.

        If not, they are noise, or far from done, or another algorithm's, and prove nothing.
        """
        assert self.q is not None
        q, mean, deviation = self.on_its_way
        errors, scatter = np.abs(q - mean), self.first_values.std()
        close = errors <= 2 * deviation + 0.01 * np.abs(q).max()
        return close.mean() >= 0.8 and (scatter == 0 or errors.mean() < scatter / 10)

    @cached_property
    def on_its_way(self) -> tuple[np.ndarray, ...]:
        """The greedy values in the states that it visits, and their targets' mean and deviation."""
        assert self.q is not None
        return tuple(each[self.own_pairs] for each in (self.q, *self.targets))

    @cached_property
    def own_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The states that the policy visits, and its actions there."""
        states = reachable(self.chain, self.mdp.start)
        return states, self.policy[states]

    @cached_property
    def visits_of_best(self) -> np.ndarray:
        return occupancy(self.mdp, self.limit, self.best)

    @cached_property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the mean and the deviation of r + γ max Q(s', ·), by the agent's own Q."""
        assert self.q is not None
        mdp, v = self.mdp, np.append(self.q.max(axis=1), 0)
        each = mdp.reward + self.workable_gamma * v[self.model.successor]
        mean = self.expected(each)
        if mdp.noise:  # an outcome then counts towards several means
            return mean, np.sqrt((self.expected(each**2) - mean**2).clip(min=0))
        return mean, np.sqrt(self.expected((each - _per_outcome(mdp, mean)) ** 2))

    @cached_property
    def td_noise(self) -> Any:
        """How far chance leaves a value from its mean target, in deviations of that target.

        At a learning rate α that is √(α / (2 − α)). A bare table shows it in its greedy values.
        """
        if self.record is not None:
            return np.sqrt(self.record.learning_rates / (2 - self.record.learning_rates))
        q, mean, deviation = self.on_its_way
        if not (noisy := deviation > 1e-12).any():
            return 0.0
        return min(np.sqrt(np.mean(((q - mean)[noisy] / deviation[noisy]) ** 2)), 1.0)

    @cached_property
    def errors_are_noise(self) -> bool:
        """Whether a bare table's TD errors come from chance, as at a high learning rate.

        Values that are still rising, or are SARSA's, lie to one side of their targets. Those of
        another γ are off in proportion to the values that follow.
        """
        q, mean, deviation = self.on_its_way
        if not (self.follows_bellman and (noisy := deviation > 1e-12).any()):
            return False
        future = mean - self.chain.reward[self.own_pairs[0]]
        errors, future = (q - mean)[noisy], future[noisy]
        in_proportion = (errors @ future) ** 2 > (errors @ errors) * (future @ future) / 2
        return 0.2 < np.mean(errors > 0) < 0.8 and not (self.gamma is None and in_proportion)

    @property
    def workable_gamma(self) -> float:
        return GAMMAS[0] if self.gamma is None else min(self.gamma, GAMMAS[-1])

    def _apparent_gamma(self, q: np.ndarray) -> float | None:
        """The γ with which the greedy values satisfy Bellman's equation, if one fits."""
        states = reachable(self.model, self.mdp.start)
        bootstrap = matrix(self.chain)[states] @ np.append(q.max(axis=1), 0)
        with np.errstate(all="ignore"):
            ratios = (q[states, self.policy[states]] - self.chain.reward[states]) / bootstrap
        # Few values fit any γ, however unfinished they are.
        if len(ratios := ratios[np.isfinite(ratios)]) < 5:
            return None
        low, middle, high = np.quantile(ratios, [0.25, 0.5, 0.75])
        return round(float(np.clip(middle, 0, 1)), 4) if high - low < 0.01 else None


def likely_cause(case: Case, learns: bool) -> tuple[str | None, str]:
    """The first that fits, since an earlier one brings on the later ones.

    `learns` says that the agent can be told to learn for longer.
    """
    if case.earned >= case.threshold:
        return None, "Nothing to fix: it earns within 2% of what the solver's policy does."
    for name, test in (
        ("reward never found", _larger_reward_unseen),
        ("gamma", _short_sighted),
        ("actions hardly tried", _hardly_tried),
        ("reward never found", _rewarding_places_unseen),
        ("exploration", _guards_against_itself),
        ("learning rate", _unsettled),
        ("greedy loop", _loops),
        ("actions hardly tried", _hardly_tried_further_on),
    ):
        if advice := test(case):
            return name, advice
    if case.record is not None or learns:
        return "unfinished", "Its values have not converged yet. Learn for more steps."
    advice = "The table alone does not show why it falls short."
    if case.q is not None and case.gamma is None:
        advice += " Give its gamma to have that checked too."
    return "unknown", advice


_EXPLORE = "Explore more (a higher epsilon, or ConfidenceBonus), or learn for more steps."


def _larger_reward_unseen(case: Case) -> str | None:
    if case.tried is None:
        return None
    needed = case.mdp.reward[_outcomes_of_best(case) > 0].max(initial=0)
    seen = case.mdp.reward[_per_outcome(case.mdp, case.tried)].max(initial=0)
    if case.record is not None:
        seen = max(case.record.best_reward, 0)
    if seen >= needed:
        return None
    return f"It never saw the reward of {needed:g} that the best policy collects. {_EXPLORE}"


def _rewarding_places_unseen(case: Case) -> str | None:
    if case.tried is None:
        return None
    mdp, found = case.mdp, np.zeros(case.mdp.num_states, bool)
    found[mdp.next_state[_per_outcome(mdp, case.tried) & (mdp.reward > 0)]] = True
    gains = _outcomes_of_best(case) * mdp.reward.clip(min=0)
    if gains[~found[mdp.next_state]].sum() <= gains.sum() / 4:
        return None
    return f"It never reached a reward that the best policy collects. {_EXPLORE}"


def _short_sighted(case: Case) -> str | None:
    if case.gamma is None:
        return None
    try:
        worth = case.solved_worth(case.gamma)
    except ValueError:
        return "At gamma=1 the values of this env are infinite. Use a gamma below 1."
    if not case.is_mostly(worth):
        return None
    enough = (gamma for gamma in (0.9, *GAMMAS) if case.solved_worth(gamma) >= case.threshold)
    return (
        f"Even the optimal policy for gamma={case.gamma:g} earns only {worth:.4g} an episode, so "
        f"more learning will not help. Use gamma={next(enough, GAMMAS[-1]):g}."
    )


def _hardly_tried(case: Case) -> str | None:
    few, states = case.hardly_tried, np.arange(case.mdp.num_states)
    if few is None or not case.mostly_in(few[states, case.better]):
        return None
    return f"Where it loses most, it hardly tried the better action. {_EXPLORE}"


def _hardly_tried_further_on(case: Case) -> str | None:
    """Whether the best action would be greedy, but for the TD errors of those that follow it."""
    if case.q is None or (few := case.hardly_tried) is None:
        return None
    best = np.arange(case.mdp.num_states), case.best
    errors = follow(case.model, case.best).paying((few * (case.targets[0] - case.q))[best])
    owed = chain_values(errors, case.workable_gamma, np.zeros(len(case.q) + 1))[:-1]
    behind = case.q.max(axis=1) - case.q[best]
    if not case.mostly_in((behind > 0) & (owed > behind)):
        return None
    return (
        "It explored too little. It hardly tried actions further along the best route, so it "
        f"values that route too low. {_EXPLORE}"
    )


def _guards_against_itself(case: Case) -> str | None:
    if case.record is None or (epsilon := case.record.on_policy_epsilon) is None:
        return None
    if not case.is_mostly(case.solved_worth(case.workable_gamma, epsilon)):
        return None
    return (
        "It is on-policy, so it learns the best policy for an agent that keeps taking random "
        f"actions (epsilon is {epsilon:.2g}). Let epsilon decay further, or use Q-learning."
    )


def _unsettled(case: Case) -> str | None:
    """Whether luck alone moves the values by as much as the actions differ."""
    if case.q is None or not (case.record or case.errors_are_noise):
        return None
    wobble, exact = case.td_noise * case.targets[1], solve_mdp(case.mdp, case.workable_gamma).q
    states = np.arange(case.mdp.num_states)
    taken, better = (states, case.policy), (states, case.better)
    gap = np.abs(exact[better] - exact[taken])
    if not case.mostly_in(wobble[taken] + wobble[better] > np.maximum(gap / 3, 1e-9)):
        return None
    return (
        "The learning rate is too high: noise in Q is larger than the gap between actions. "
        "Lower learning_rate, or let it decay."
    )


def _loops(case: Case) -> str | None:
    def trapped(policy: np.ndarray) -> np.ndarray:
        labels, closed = closed_classes(follow(case.model, policy))
        return closed[labels]

    if trapped(case.best)[case.visits_of_best > 0].any():
        return None  # the best policy does not end its episodes either
    if not case.mostly_in(trapped(case.policy)):
        return None
    loop = "Its actions go round in a loop until time runs out."
    if case.gamma == 1:
        return f"{loop} At gamma=1 a free detour looks as good as the goal: use a gamma below 1."
    too_high = "The values there are still too high: raise learning_rate, or learn for more steps."
    return loop if case.record is None else f"{loop} {too_high}"


def _outcomes_of_best(case: Case) -> np.ndarray:
    """How often the best policy expects to meet each outcome."""
    chosen = case.best[:, None] == np.arange(case.mdp.num_actions)
    pairs = case.visits_of_best[:, None] * chosen
    return _per_outcome(case.mdp, pairs) * case.mdp.probability


def _per_outcome(mdp: MDP, pairs: np.ndarray) -> np.ndarray:
    return np.repeat(pairs.ravel(), np.diff(mdp.first))
