"""The native vector env of a scrolling game."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import AutoresetMode

from qcade import checks
from qcade.envs.scrolling import games, views
from qcade.envs.scrolling.env import ScrollingEnv
from qcade.envs.scrolling.games import ANY_LEVEL, Games
from qcade.envs.scrolling.physics import NUM_ACTIONS
from qcade.envs.vector import Info, NativeVectorEnv, Step
from qcade.jit import specialised

MAX_ENVS = 200_000
_INFO = {
    "level": "level",
    "x_pos": "x_pos",
    "coins": "coins",
    "flag_get": "won",
    "is_success": "won",
}


class ScrollingVectorEnv(NativeVectorEnv):
    """`reset(options={"level": ...})` picks one level for all envs, or one for each."""

    metadata = {**ScrollingEnv.metadata, "render_modes": ["rgb_array", "ansi"]}
    games_class: ClassVar[type[Games]]
    _restart_kernel: Any = None

    def __init__(
        self,
        num_envs: int = 1,
        obs: str | None = None,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        look: str | int | None = None,
        **arguments: Any,
    ) -> None:
        count = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
        self.games = self.games_class(count, obs, look, arguments)
        self.world = self.games.world
        limit = self.world.default_limit if max_episode_steps is None else max_episode_steps
        super().__init__(
            num_envs, self.games.space, NUM_ACTIONS, limit, autoreset_mode, render_mode
        )

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Info]:
        if (asked := (options or {}).get("level")) is not None:
            numbers = [self.games.checked_number(number) for number in np.ravel(asked)]
            if len(numbers) not in (1, self.num_envs):
                raise ValueError(f"got {len(numbers)} levels for {self.num_envs} envs")
            options = {**(options or {}), "level": np.broadcast_to(numbers, self.num_envs)}
        return super().reset(seed=seed, options=options)

    def restore(self, mask: np.ndarray, records: np.ndarray) -> None:
        """Take the masked envs back to earlier records of the episodes that they last played."""
        self.games.restore(mask, records)
        self._elapsed[mask] = records["steps"]

    def _states_now(self) -> np.ndarray:
        return self.games.states()

    def _reseed(self, chosen: Any, fresh: np.ndarray) -> None:
        super()._reseed(chosen, fresh)
        self.games.records["turn"][chosen] = -1

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_restart_kernel": None}

    def _restart(self, mask: np.ndarray, options: dict[str, Any]) -> None:
        asked = options.get("level")
        numbers = np.full(self.num_envs, ANY_LEVEL if asked is None else asked, np.int64)
        arguments = self.games.batch, mask.copy(), numbers, self._streams
        if self._restart_kernel is None:
            self._restart_kernel = specialised(games.restart_some, *arguments)
        self._restart_kernel(*arguments)
        self._elapsed[mask] = 0

    def _advance(self, actions: np.ndarray) -> Step | None:
        rewards = np.empty(self.num_envs)
        terminated, truncated = np.empty(self.num_envs, bool), np.empty(self.num_envs, bool)
        arguments = (
            self.games.batch, self._limit, actions, self._elapsed, self._streams,
            rewards, terminated, truncated,
        )  # fmt: skip
        if not self._call(games.step_all, arguments):
            return None
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, info

    def _observe(self) -> tuple[np.ndarray, Info]:
        info = {key: self.games.records[field].copy() for key, field in _INFO.items()}
        masks = np.ones((len(_INFO), self.num_envs), bool)
        info.update(zip([f"_{key}" for key in _INFO], masks, strict=True))
        return self.games.observe(), info

    def picture(self, index: int) -> np.ndarray:
        return views.picture(self.games, self.games.level(index), self.games.records[index])

    def _draw(self, index: int) -> Any:
        if self.render_mode == "ansi":
            return views.text(self.world.rules, self.games.level(index), self.games.records[index])
        return self.picture(index)
