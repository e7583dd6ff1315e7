"""Which rule, γ and learning rate give the numbers that a loop wrote.

Once the rule and γ are fixed, each update implies a learning rate. Under the true ones, those rates
never rise along some schedule, to within rounding. Under any others they jump about.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from qcade.evaluation.thresholds import USUAL_GAMMAS
from qcade.tutor.rules import Rule, right_rules, wrong_rules
from qcade.tutor.schedules import Schedule, schedules, timed
from qcade.tutor.separation import separate
from qcade.tutor.steps import Steps

FEWEST = 12  # updates, whose rates would fall in order by chance once in 12! = 479,001,600 times
_FEWEST_ALIKE = 3  # updates, whose rates are the same to the last digits
MISFITS = 0.03  # the share that a rule may leave unexplained, as where a schedule starts again
_MANY = 64  # updates, which tell ε from the rate with no help from the ends of episodes
_SAMPLE, _WINDOWS = 1500, 120  # the updates that choose among rules, and the windows that give γ
_WINDOW = 6  # neighbouring updates, whose rates and ε are about the same
_TINY, _HUGE = 1e-36, 1e30  # beyond these float32 loses digits, or is about to overflow


class Fit:
    """A rule with a γ and a schedule, held against the updates in `used`."""

    def __init__(
        self, steps: Steps, rule: Rule, schedule: Schedule, gamma: float, used: np.ndarray
    ) -> None:
        self.steps, self.rule, self.schedule, self.gamma = steps, rule, schedule, gamma
        at = schedule.order[used[schedule.order]]
        self._chosen: np.ndarray | None = None
        self._epsilons = None if rule.spread is None else self._find_epsilons(at, rule.spread[at])
        bootstrap, doubt = rule.bootstrap[at], np.zeros(len(at))
        if rule.spread is not None:
            bootstrap, doubt = self._expected(at)
        elif rule.choices is not None:
            bootstrap = self._chosen = self._choose(at, bootstrap, rule.choices[at])
        moved, error = _moved(steps, rule, schedule, at), self._error(at, bootstrap)
        rounding = self._rounding(at, bootstrap)
        clear = np.abs(moved) > 100 * rounding  # an update that is mostly rounding tells nothing
        rates = moved / error
        doubt = np.abs(rates) * (rounding / np.abs(moved) + _share(gamma * doubt, error))
        self.shown, self._rates, self._doubt = at[clear], rates[clear], doubt[clear]
        low, high = self._rates - self._doubt, self._rates + self._doubt
        self.wrong = ~((high > 0) & (low * schedule.factor[self.shown] <= 1))
        self.wrong[1:] |= low[1:] > high[:-1]
        self.misfits = self.wrong.mean() if len(self.wrong) >= _FEWEST_ALIKE else 1.0
        if len(self.wrong) < FEWEST and (self.misfits or self.constant_rate is None):
            self.misfits = 1.0
        if rule.bug and rule.spread is not None and self.misfits <= MISFITS and self._is_harmless():
            self.misfits = 1.0

    @property
    def rates(self) -> np.ndarray:
        """At the steps in `shown` that fit, in the schedule's order."""
        return (self._rates * self.schedule.factor[self.shown])[~self.wrong]

    @cached_property
    def constant_rate(self) -> float | None:
        """The roundest that all the updates allow, if there is one."""
        middle, doubt = np.median(self.rates), self._doubt[~self.wrong]
        for digits in range(1, 18):
            rate = float(f"{middle:.{digits}g}")
            if np.mean(np.abs(self.rates - rate) > 2 * doubt) <= 2 * self.misfits:
                return rate
        return None

    def bootstrap(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[steps, choices]: what the rule may have bootstrapped from, and the doubt in that."""
        if self.rule.spread is not None:
            values, doubt = self._expected(at)
            return values[:, None], doubt[:, None]
        values = (
            self.rule.bootstrap[at, None] if self.rule.choices is None else self.rule.choices[at]
        )
        return values, np.zeros_like(values)

    def explains(self, at: np.ndarray, bootstraps: bool) -> np.ndarray:
        """[steps, choices]: whether those updates have that target, at their neighbours' rate."""
        values, doubt = self.bootstrap(at) if bootstraps else np.zeros((2, len(at), 1))
        rows, rates = at[:, None], self._rates_around(at)
        error, rounding = self._error(rows, values), self._rounding(rows, values)
        errors = error - self.gamma * doubt, error + self.gamma * doubt
        ends = np.array([rate.reshape(-1, 1) * each for rate in rates for each in errors])
        moved = _moved(self.steps, self.rule, self.schedule, rows)
        return (ends.min(axis=0) - rounding <= moved) & (moved <= ends.max(axis=0) + rounding)

    def follows(self, at: np.ndarray, bootstraps: bool) -> np.ndarray:
        """The same by any choice. At an end, some loops simply store the reward."""
        stored = self.steps.new[at] == self.steps.reward[at]
        return self.explains(at, bootstraps).any(axis=1) | (stored & (not bootstraps))

    def first_unexplained(self, until: float = np.inf) -> int | None:
        """Of the steps that it was not fitted to: the last of episodes, and those left alone."""
        steps = self.steps
        known = steps.learning & (np.abs(steps.new) < _HUGE) & (steps.index <= until)
        known &= ~steps.missing[0].any(axis=1)
        skipped = np.flatnonzero(known & steps.inner & ~steps.changed & ~steps.guessed)
        if len(odd := skipped[~self.follows(skipped, True)]) > MISFITS * len(self.shown):
            return int(odd[0])
        for kind in steps.reward > 0, steps.reward <= 0:  # many falls must not hide a few goals
            ends = np.flatnonzero(known & kind & steps.terminated & steps.changed)
            odd = ends[~(self.follows(ends, True) | self.follows(ends, False))]
            if len(odd) > 2 * MISFITS * len(ends):
                return int(odd[0])
        return None

    def _is_harmless(self) -> bool:
        """Whether the right rule gives nearly the same numbers with these rates and ε, as at α = 1.

        Its own search for ε may have failed, so going first does not protect it.
        """
        right = copy(self)
        right.rule = next(each for each in right_rules(self.steps) if each.name == self.rule.name)
        return bool(right.follows(self.shown, True).mean() >= 1 - 3 * MISFITS)

    def _rates_around(self, at: np.ndarray) -> np.ndarray:
        good = ~self.wrong
        after = np.searchsorted(self._place[self.shown[good]], self._place[at])
        rates, doubt = self._rates[good], self._doubt[good]
        first, last = (rates[0], rates[-1]) if self.constant_rate else (1, 0)
        rates, doubt = np.r_[first, rates, last], np.r_[doubt[0], doubt, doubt[-1]]
        sides = np.array([after, after + 1])
        return np.array([(rates - doubt)[sides].min(axis=0), (rates + doubt)[sides].max(axis=0)])

    @cached_property
    def _place(self) -> np.ndarray:
        return np.argsort(self.schedule.order)

    def _error(self, at: np.ndarray, bootstrap: np.ndarray) -> np.ndarray:
        return _without_bootstrap(self.steps, self.rule, at) + self.gamma * bootstrap

    def _rounding(self, at: np.ndarray, bootstrap: np.ndarray) -> np.ndarray:
        steps = self.steps
        sizes = np.abs(steps.old[at]) + np.abs(steps.new[at]) + np.abs(steps.reward[at])
        return (steps.precision * (sizes + np.abs(bootstrap)) + _TINY) / self.schedule.factor[at]

    def _choose(self, at: np.ndarray, likely: np.ndarray, choices: np.ndarray) -> np.ndarray:
        """Some loops draw a' for the update, and then draw again for the step."""
        moved = _moved(self.steps, self.rule, self.schedule, at)
        rates = moved / self._error(at, likely)
        usual = ndimage.median_filter(np.nan_to_num(rates), 15, mode="nearest")
        off = np.abs(moved[:, None] / self._error(at[:, None], choices) - usual[:, None])
        nearest = choices[np.arange(len(at)), np.nan_to_num(off, nan=np.inf).argmin(axis=1)]
        rises = np.mean(rates[1:] > rates[:-1] * (1 + 1e6 * np.finfo(float).eps))
        return likely if rises <= 1 / len(at) else nearest

    def _find_epsilons(self, at: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """[2, steps]: the least and the most that ε can be, going by each one's neighbours."""
        steps, clocks = self.steps, self.schedule.clocks
        if clocks is not None:
            at = at if len(at) >= _MANY else _with_ends(steps, at)
            if not (line := separate(steps, self.rule, clocks, at, self.gamma)):
                return np.zeros((2, len(steps)))
            return _widened(line.epsilons, line.noise)
        terms = np.stack([self._error(at, self.rule.bootstrap[at]), self.gamma * spread], axis=1)
        starts = np.arange(0, len(at) - _WINDOW + 1, _WINDOW // 2)
        moved = _moved(self.steps, self.rule, self.schedule, at)
        starts, weights, _ = _regress(terms, moved, at, starts)
        found = np.nan_to_num(weights[:, 1] / weights[:, 0])
        smooth = ndimage.median_filter(found, 7, mode="nearest")
        noise = np.median(np.abs(found - smooth)) if len(found) >= FEWEST else np.inf
        if not (noise < 0.005 and np.median(smooth) > 0 and np.median(smooth) < 2):
            return np.zeros((2, len(steps)))
        least, most = _widened(smooth, noise)
        bounds = ndimage.minimum_filter1d(least, 9), ndimage.maximum_filter1d(most, 9)
        near = np.searchsorted(self._place[at], self._place, side="right") - 1
        return np.array([np.interp(near, starts, each) for each in bounds])

    def _expected(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._epsilons is not None
        assert self.rule.spread is not None
        (least, most), spread = self._epsilons[:, at], self.rule.spread[at]
        return self.rule.bootstrap[at] + spread * (least + most) / 2, -spread * (most - least) / 2


def updates_of(steps: Steps) -> np.ndarray:
    """The steps that tell of the rule: those that change a value, but end no episode."""
    return steps.changed & steps.inner & (np.abs(steps.new) < _HUGE)


def find_fit(steps: Steps, gamma: float | None) -> Fit | None:
    """One that explains the updates within episodes and, if any does, those at their ends too."""
    used, orders = updates_of(steps), schedules(steps)
    if used.sum() < FEWEST:
        return _fit_of_few(steps, orders[0], gamma, used & ~steps.guessed)
    # What a dict gives for a missing entry is taken to be 0, if too little is known without that.
    masks = [used & ~steps.guessed, used] if (used & steps.guessed).any() else [used]
    for mask in masks:
        sample = mask & (mask.cumsum() <= _SAMPLE)
        if sample.sum() < FEWEST:
            continue
        until = np.flatnonzero(sample)[-1] if mask.sum() > _SAMPLE else np.inf
        best = _best(_fits(steps, orders, gamma, sample), until)
        if best and gamma not in (None, best.gamma):  # a loop that is stuck fits almost any γ
            suited = _suited(orders, best.rule, sample)
            stated = (Fit(steps, best.rule, each, gamma or 0.0, sample) for each in suited)
            fitting = _best(stated, until)
            best = fitting if fitting and fitting.first_unexplained(until) is None else best
        best = best and Fit(steps, best.rule, best.schedule, best.gamma, mask)
        if best and best.misfits <= MISFITS:
            return best
    return _fit_by_ends(steps, orders, gamma, masks[0])


def _fit_of_few(
    steps: Steps, schedule: Schedule, stated: float | None, used: np.ndarray
) -> Fit | None:
    """A bug may keep values from spreading. A few updates can show it, but tell no right rule."""
    if used.sum() < _FEWEST_ALIKE:
        return None
    gammas = USUAL_GAMMAS if stated is None else (stated,)
    rules = [rule for rule in (*right_rules(steps), *wrong_rules(steps)) if rule.spread is None]
    fit = _best((Fit(steps, r, schedule, gamma, used) for r in rules for gamma in gammas), np.inf)
    return fit if fit and fit.rule.bug and fit.first_unexplained() is None else None


def _fit_by_ends(
    steps: Steps, orders: list[Schedule], stated: float | None, used: np.ndarray
) -> Fit | None:
    """A bug in Expected SARSA, where the ends of episodes show the rate and a few updates ε.

    Every update must fit, and no right rule may come near.
    """
    clocks = next((each.clocks for each in orders if each.clocks), None)
    if clocks is None or not FEWEST <= used.sum() < _MANY:
        return None
    orders = timed(orders[0], clocks) + [each for each in orders if each.clocks]

    def gammas(rule: Rule, order: Schedule) -> list[float]:
        if stated is not None:
            return [stated]
        guesses = _gammas(steps, rule, order, used, None)
        return _usual_near(guesses, 0.005) + guesses

    def fits(rules: Iterable[Rule]) -> Iterator[Fit]:
        for rule, order in product([each for each in rules if each.spread is not None], orders):
            for gamma in gammas(rule, order):
                yield Fit(steps, rule, order, gamma, used)

    if any(fit.misfits < 10 * MISFITS for fit in fits(right_rules(steps))):
        return None
    exact = (fit for fit in fits(wrong_rules(steps)) if not fit.misfits)
    return next((fit for fit in exact if fit.first_unexplained() is None), None)


def _with_ends(steps: Steps, at: np.ndarray) -> np.ndarray:
    return np.union1d(at, np.flatnonzero(steps.terminated & steps.changed))


def _best(fits: Iterable[Fit], until: float) -> Fit | None:
    """A later one must be clearly better and, to turn a right rule into a wrong one, simpler."""
    best, partial = None, None
    for fit in fits:
        if fit.misfits > MISFITS or (best and fit.misfits >= best.misfits / 3):
            continue
        if (
            best
            and fit.rule.bug
            and not best.rule.bug
            and (best.constant_rate or not fit.constant_rate)
        ):
            continue
        if fit.first_unexplained(until) is not None:
            partial = partial or fit
        elif not (best := fit).misfits:
            break
    return best or partial


def _fits(
    steps: Steps, orders: list[Schedule], stated: float | None, used: np.ndarray
) -> Iterator[Fit]:
    """The right rules go first, and the stated γ. Of each kind, the costly schedules go last."""
    for rules in right_rules(steps), wrong_rules(steps):
        pairs = [(rule, schedule) for rule in rules for schedule in _suited(orders, rule, used)]
        for rule, schedule in sorted(pairs, key=lambda pair: pair[1].clocks is not None):
            for gamma in _gammas(steps, rule, schedule, used, stated):
                yield Fit(steps, rule, schedule, gamma, used)


def _suited(orders: list[Schedule], rule: Rule, used: np.ndarray) -> list[Schedule]:
    can_separate = rule.spread is not None and used.sum() >= _MANY
    return [each for each in orders if each.clocks is None or can_separate]


def _gammas(
    steps: Steps, rule: Rule, schedule: Schedule, used: np.ndarray, stated: float | None
) -> list[float]:
    """Those worth trying: the stated one, and then what the updates suggest, the roundest first."""
    usual: list[float] = []
    if (clocks := schedule.clocks) is not None:
        at = np.flatnonzero(used)
        if len(at) < _MANY or not _without_bootstrap(steps, rule, at).any():
            at = _with_ends(steps, at)[:_SAMPLE]
        guesses = [line.gamma] if (line := separate(steps, rule, clocks, at)) else []
    elif not (guesses := _estimates(steps, rule, schedule, used, steps.inner, _WINDOWS)):
        # Where only the last step pays, it alone may tell α from γ.
        used = used | (steps.terminated & steps.changed & (steps.index < np.flatnonzero(used)[-1]))
        for bootstraps in steps.inner, used:
            guesses += _estimates(steps, rule, schedule, used, bootstraps, _SAMPLE)
        usual = _usual_near(guesses, 0.05)
    guesses = [guess for guess in guesses if -0.01 < guess < 1.01]
    near = [round(guess, digits) for digits in (2, 3, 4, 6) for guess in guesses] + usual
    near = near if stated is None else [stated, *near]
    if rule.spread is not None:  # its unknown ε can make up for a γ that is a little off
        near = [each for each in near if any(abs(each - guess) < 0.0005 for guess in guesses)]
    return [*dict.fromkeys(min(max(gamma, 0.0), 1.0) + 0 for gamma in near)]


def _usual_near(guesses: list[float], reach: float) -> list[float]:
    return [each for each in USUAL_GAMMAS if any(abs(each - guess) < reach for guess in guesses)]


def _estimates(
    steps: Steps, rule: Rule, schedule: Schedule, used: np.ndarray, bootstraps: np.ndarray,
    windows: int,
) -> list[float]:  # fmt: skip
    """Of γ: by the windows that fit best, and by all. None if no window fixes it."""
    at = schedule.order[used[schedule.order]]
    ahead = [
        each[at] * bootstraps[at] for each in (rule.bootstrap, rule.spread) if each is not None
    ]
    terms = np.stack([_without_bootstrap(steps, rule, at), *ahead], axis=1)
    starts = np.unique(np.linspace(0, len(at) - _WINDOW, windows).astype(int))
    _, weights, residuals = _regress(terms, _moved(steps, rule, schedule, at), at, starts)
    found = np.nan_to_num(weights[:, 1] / weights[:, 0])[np.argsort(residuals)]
    return [float(np.median(each)) for each in (found[: len(found) // 4 + 1], found) if len(each)]


def _regress(
    terms: np.ndarray, moved: np.ndarray, at: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Least squares in each window that fixes its weights: its start, those, and what is left.

    One more term takes up a steady drift of the rate with time.
    """
    table = np.column_stack([terms, moved, moved])
    table = np.nan_to_num(table / np.abs(table).max(axis=1, keepdims=True))
    windows = sliding_window_view(table, _WINDOW, axis=0)[starts].swapaxes(1, 2)
    times = sliding_window_view(at, _WINDOW)[starts]
    times = (times - times.mean(axis=1, keepdims=True)) / np.ptp(times, axis=1, keepdims=True)
    windows[..., -2] *= times / np.abs(windows[..., -1]).max(axis=1, keepdims=True).clip(_TINY)
    triangle = np.asarray(np.linalg.qr(windows, mode="r"))
    fixed = np.abs(np.diagonal(triangle, axis1=1, axis2=2)[:, :-1]).min(axis=1) > 1e-5
    triangle = triangle[fixed]
    weights = np.linalg.solve(triangle[:, :-1, :-1], triangle[:, :-1, -1:])[..., 0]
    return starts[fixed], weights, np.abs(triangle[:, -1, -1] / triangle[:, 1, 1])


def _widened(epsilons: np.ndarray, noise: float) -> np.ndarray:
    pad = 10 * noise + 1e-6 + 0.01 * np.abs(epsilons)
    return np.array([epsilons - pad, epsilons + pad])


def _moved(steps: Steps, rule: Rule, schedule: Schedule, at: np.ndarray) -> np.ndarray:
    return (steps.new[at] - rule.kept * steps.old[at]) / schedule.factor[at]


def _without_bootstrap(steps: Steps, rule: Rule, at: np.ndarray) -> np.ndarray:
    return steps.reward[at] - rule.subtracted * steps.old[at]


def _share(doubt: np.ndarray, error: np.ndarray) -> np.ndarray:
    """By what share of itself a rate may be off, if the error that it multiplies is in doubt."""
    return doubt / np.maximum(np.abs(error) - doubt, 1e-9 * doubt + _TINY**2)
