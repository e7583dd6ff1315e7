"""Every way in which a function's random draws can fall, found by running it again and again."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

CUTOFF = 1e-9  # a loop of draws is followed until going on is less likely than this
MOST_DROPPED = 1e-6  # of the probability, over all such loops of one call
MAX_RUNS, MAX_DRAWS = 200_000, 400  # of one call, and in a row
_PROBES = 8  # continuations on which a retry must act like a first try
_LONGEST_TRY = 24  # in draws

Script = tuple[int, ...]  # the option that each draw takes
Weights = int | tuple[float, ...]  # a number of equal options, or the chance of each


class OutOfDraws(BaseException):
    """A draw past the end of the script. An env's own `except Exception` lets it through."""


class ScriptedGenerator:
    """Stands in for `np_random`, with the methods that have finitely many results."""

    def __init__(self, script: Iterable[int] = ()) -> None:
        self._script, self.drawn = iter(script), 0

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:  # fmt: skip
        like = _numpy().integers(low, high, size, dtype, endpoint)
        low, high = (0, low) if high is None else (low, high)
        if not isinstance(like, np.ndarray):
            return type(like)(int(low) + self._pick(int(high) - int(low) + endpoint))
        bounds = [(int(a), int(b) + endpoint) for a, b, _ in np.broadcast(low, high, like)]
        _check_ways(math.prod(b - a for a, b in bounds))
        like.flat[:] = [a + self._pick(b - a) for a, b in bounds]
        return like

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0,
        shuffle: bool = True,
    ) -> Any:  # fmt: skip
        _numpy().choice(a, size, replace, p, axis)
        if not (shuffle or replace):
            raise _unfollowed("choice(shuffle=False)")
        a = np.asarray(a)
        count = a.shape[axis] if a.ndim else int(a)
        picks = np.empty(() if size is None else size, np.int64)
        _check_ways(count if p is None else 1)
        options = [*range(count)] if p is None else np.flatnonzero(p).tolist()
        _check_ways(len(options) ** picks.size if replace else math.perm(len(options), picks.size))
        for place in range(picks.size):
            pick = self._pick(len(options) if p is None else tuple(float(p[i]) for i in options))
            picks.flat[place] = options[pick] if replace else options.pop(pick)
        if a.ndim:
            return a.take(picks, axis)
        return int(picks) if size is None else picks

    def permutation(self, x: Any, axis: int = 0) -> np.ndarray:
        x = np.asarray(x) if np.ndim(x) else np.arange(x)
        return x.take(self.choice(x.shape[axis], x.shape[axis], replace=False), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            for place, item in enumerate([x[i] for i in self.permutation(len(x))]):
                x[place] = item

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(f"a NumPy Generator has no attribute {name!r}")
        raise _unfollowed(name)

    def _pick(self, weights: Weights) -> int:
        count = weights if isinstance(weights, int) else len(weights)
        if count == 1:
            return 0
        _check_ways(count)
        if (option := next(self._script, None)) is None:
            raise OutOfDraws(weights)
        self.drawn += 1
        return option % count


@functools.cache
def _numpy() -> np.random.Generator:
    """It checks the arguments of a draw, and shows the type and shape of the result."""
    return np.random.default_rng(0)


def _unfollowed(method: str) -> ValueError:
    return ValueError(
        f"the env draws from np_random.{method}, whose results cannot be listed. Use integers, "
        "choice, shuffle or permutation: for random() < p, write choice(2, p=[1 - p, p])"
    )


def _check_ways(count: int) -> None:
    if count > MAX_RUNS:
        raise ValueError(f"one reset or step has over {MAX_RUNS:,} random outcomes")


class _Retry(NamedTuple):
    """In place of a result: the run has rejected its draws from this one on, and starts over."""

    draw: int | None  # None: it was dropped as too unlikely


class _GivesUp(Exception):
    """What looked like rejection sampling counts its tries."""


class Enumeration:
    """The exact distribution of `run`'s result, in `chances`, and a script for each in `scripts`.

    Following every rejected draw would take exponential time. So draws count as rejected if what
    comes after them acts as if they had never been, and their chance is shared among the others.
    """

    def __init__(self, run: Callable[[Any], Hashable]) -> None:
        self._run, self.runs, self._finds_retries = run, 0, True
        self._first_tries: dict[tuple[Script, int, int], Any] = {}
        self._rejected: dict[Script, list[Script]] = defaultdict(list)
        self.scripts: dict[Any, Script] = {}
        try:
            chances = self._expand((), (), 1.0)
        except _GivesUp:
            self._finds_retries = False
            chances = self._expand((), (), 1.0)
        if (dropped := chances.pop(_Retry(None), 0)) > MOST_DROPPED:
            raise ValueError(f"outcomes too rare to list have a probability of {dropped:.2g}")
        self.chances = {result: chance / (1 - dropped) for result, chance in chances.items()}

    def _expand(self, script: Script, earlier: tuple[Weights, ...], reach: float) -> dict:
        """The distribution after those draws, which had the `earlier` weights."""
        try:
            result = self._follow(script)[0]
        except OutOfDraws as fork:
            [weights] = fork.args
        else:
            self.scripts.setdefault(result, script)
            return {result: 1.0}
        alike = [i for i, each in enumerate(earlier) if each == weights]
        if alike and reach < CUTOFF:
            return {_Retry(None): 1.0}
        for i in reversed(alike[-_LONGEST_TRY:] * self._finds_retries):
            if all(self._forgets(script[:i], script[i:], probe) for probe in range(_PROBES)):
                self._rejected[script[:i]].append(script[i:])
                return {_Retry(i): 1.0}
        if len(script) == MAX_DRAWS:
            raise ValueError(f"one reset or step of the env draws more than {MAX_DRAWS} times")

        shares = [1.0] * weights if isinstance(weights, int) else weights
        total, chances = sum(shares), defaultdict[Any, float](float)
        for option, share in enumerate(shares):
            after = self._expand((*script, option), (*earlier, weights), reach * share / total)
            for result, chance in after.items():
                chances[result] += chance * share / total
        if not (again := chances.pop(_Retry(len(script)), 0)):
            return chances
        if not chances:
            raise ValueError("the env rejects every draw, and so would loop for ever")
        self._check_patience(script, math.ceil(math.log(CUTOFF) / math.log(again)))
        return {result: chance / (1 - again) for result, chance in chances.items()}

    def _check_patience(self, script: Script, tries: int) -> None:
        """That it still acts the same after so many rejections in a row."""
        rejected = self._rejected.pop(script)
        for count in {*range(2, min(tries, _PROBES)), tries}:
            tried = itertools.islice(itertools.cycle(rejected), count)
            if not self._forgets(script, tuple(itertools.chain(*tried)), count % _PROBES):
                raise _GivesUp

    def _forgets(self, before: Script, rejected: Script, probe: int) -> bool:
        """Whether one continuation gives the same result, in as many draws, with and without."""
        first = rejected[0] + 1 + probe  # so that the two runs part at once

        def run(*draws: Script) -> tuple[Hashable, int] | None:
            _check_ways(self.runs + 1)
            try:
                result, drawn = self._follow(itertools.chain(*draws, [first], _continuation(probe)))
            except (Exception, OutOfDraws):  # a fault that matters is met again when it is expanded
                return None
            return result, drawn - sum(map(len, draws))

        if (before, first, probe) not in self._first_tries:
            self._first_tries[before, first, probe] = run(before)
        without = self._first_tries[before, first, probe]
        return without is not None and run(before, rejected) == without

    def _follow(self, script: Iterable[int]) -> tuple[Hashable, int]:
        self.runs += 1
        _check_ways(self.runs)
        generator = ScriptedGenerator(script)
        return self._run(generator), generator.drawn


@functools.cache
def _continuation(probe: int) -> list[int]:
    return np.random.default_rng(probe).integers(2**30, size=20_000).tolist()
