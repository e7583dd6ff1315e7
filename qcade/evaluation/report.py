"""What `evaluate` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

KEYS = (
    "mean_return", "optimal_return", "regret", "score", "exact", "interval", "episodes",
    "success_rate", "max_episode_steps", "notes", "level_regrets",
)  # fmt: skip


def regret_of(earned: Any, optimum: Any) -> np.ndarray:
    """Exactly 0 where only rounding tells them apart."""
    regret = np.asarray(optimum - earned)
    # Sums over a long limit round by more, and no policy really gets past the optimum.
    rounding = np.where(regret < 0, 1e-7, 1e-13) + 1e-10 * np.abs(optimum)
    return np.where(np.abs(regret) <= rounding, 0.0, regret)


@dataclass(repr=False, eq=False)
class Report:
    """What `evaluate` returns. Returns are undiscounted, and within `max_episode_steps`.

    The optimum, the regret and the score are computed when first read. They are None without an
    answer key.

    Attributes:
        mean_return: The policy's expected return in one episode.
        exact: Whether that was computed exactly. If not, it was sampled.
        max_episode_steps: The time limit.
        interval: The 95% interval of a sampled return.
        episodes: How many were played.
        success_rate: The share of episodes that end with `info["is_success"]`, if the env tells.
        notes: What a reader should know of these figures.
        level_returns: In a game with levels, the mean return on each.
    """

    mean_return: float
    exact: bool
    max_episode_steps: int
    interval: tuple[float, float] | None = None
    episodes: int | None = None
    success_rate: float | None = None
    notes: list[str] = field(default_factory=list)
    level_returns: dict[int, float] | None = None
    find_optima: Callable[[], dict[int, float] | None] | None = None
    find_baselines: Callable[[], tuple[float, float]] | None = None

    @cached_property
    def level_optima(self) -> dict[int, float] | None:
        """The optimum of each level, by its number."""
        return self.find_optima() if self.find_optima else None

    @property
    def level_regrets(self) -> dict[int, float] | None:
        """The regret on each level, by its number."""
        if self.level_returns is None or (optima := self.level_optima) is None:
            return None
        return {n: float(regret_of(earned, optima[n])) for n, earned in self.level_returns.items()}

    @cached_property
    def optimal_return(self) -> float | None:
        """The most that any policy can expect within the limit."""
        return None if self.level_optima is None else float(np.mean([*self.level_optima.values()]))

    @property
    def regret(self) -> float | None:
        """`optimal_return` minus `mean_return`. It is 0 for an optimal policy."""
        if self.optimal_return is None:
            return None
        return float(regret_of(self.mean_return, self.optimal_return))

    @cached_property
    def baselines(self) -> tuple[float, float] | None:
        """What uniform random play earns, and what the best constant action does."""
        return self.find_baselines() if self.find_baselines else None

    @property
    def baseline(self) -> float | None:
        """The return that scores 0: the better of those two.

        Where a constant action is optimal, it is random play's; where that is too, there is none.
        """
        if self.optimal_return is None or self.baselines is None:
            return None
        random, constant = self.baselines
        # It may still lose a trifle to a policy that watches the clock, as on RiverSwim.
        trifle = min(0.001 * abs(self.optimal_return), 0.02 * (self.optimal_return - random))
        optimal = self._is_optimal(constant) or self.optimal_return - constant <= trifle
        baseline = random if optimal else max(random, constant)
        return None if self._is_optimal(baseline) else baseline

    @property
    def score(self) -> float | None:
        """1 at the optimum, and 0 at `baseline`."""
        if self.optimal_return is None or self.regret is None or self.baseline is None:
            return None
        return 1 - self.regret / (self.optimal_return - self.baseline)

    def to_dict(self) -> dict[str, Any]:
        """The main fields by name, as `--json` prints them."""
        return {key: getattr(self, key) for key in KEYS}

    def _is_optimal(self, value: float) -> bool:
        return not regret_of(value, self.optimal_return)

    def __str__(self) -> str:
        how = "exact"
        if not self.exact:
            how = f"sampled, {self.episodes:,} episodes"
            if self.interval:
                how += f", 95% interval {_brief(self.interval[0])} to {_brief(self.interval[1])}"
        lines = [f"return   {_brief(self.mean_return)}  ({how})"]
        if self.success_rate is not None:
            lines.append(f"success  {self.success_rate:.1%}")
        if self.optimal_return is not None and self.regret is not None:
            within = f"within {self.max_episode_steps:,} steps"
            lines.append(f"optimum  {_brief(self.optimal_return)}  ({within})")
            lines.append(f"regret   {_brief(self.regret)}")
        if len(regrets := self.level_regrets or {}) > 1 and self.regret:
            worst = sorted(regrets, key=lambda level: -regrets[level])[:3]
            lines[-1] += (
                f"  (most on level {', '.join(f'{n}: {_brief(regrets[n])}' for n in worst)})"
            )
        if self.score is not None:
            shown = min(self.score, 0.999) if self.regret else self.score  # 1.000 means optimal
            lines.append(f"score    {shown:.3f}")
        return "\n".join(lines + [f"note: {note}" for note in self.notes])

    def __repr__(self) -> str:
        return str(self)


def _brief(value: float) -> str:
    if 0 < abs(value) < 0.001:
        return f"{value:.2g}"
    return f"{value + 0:,.4f}".rstrip("0").rstrip(".")
