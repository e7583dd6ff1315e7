"""The native vector env for any finite world."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from qcade.envs.finite.builders import Builder, build
from qcade.envs.finite.env import FiniteEnv
from qcade.envs.finite.observations import Observer
from qcade.envs.vector import ENDED, Info, NativeVectorEnv, Step, all_valid, tick
from qcade.jit import kernel
from qcade.mdp.sampling import Table, sample_start, sample_step

_INT64, _BOOL = np.dtype(np.int64), np.dtype(bool)


class FiniteVectorEnv(NativeVectorEnv):
    metadata = {**FiniteEnv.metadata, "render_modes": ["rgb_array", "ansi"]}

    def __init__(
        self,
        num_envs: int = 1,
        world: str | Builder = "MDP",
        obs: str = "index",
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.world = build(world, arguments)
        self.mdp = self.world.mdp
        self.observer = Observer(self.world, obs)
        limit = self.world.default_limit if max_episode_steps is None else max_episode_steps
        super().__init__(
            num_envs, self.observer.space, self.mdp.num_actions, limit, autoreset_mode, render_mode
        )
        self._states = np.zeros(self.num_envs, np.int64)
        self._plain, self._table = obs == "index", self.mdp.table

    def _states_now(self) -> np.ndarray:
        return np.stack([np.zeros_like(self._states), self._states], axis=1)

    def _restart(self, mask: np.ndarray, options: dict[str, Any]) -> None:
        _restart(self.mdp.table, mask, self._states, self._elapsed, self._streams)

    def _advance(self, actions: np.ndarray) -> Step | None:
        count = self.num_envs
        states, rewards = np.empty(count, _INT64), np.empty(count)
        terminated, truncated = np.empty(count, _BOOL), np.empty(count, _BOOL)
        arguments = (
            self._table, self._limit, actions, self._states, self._elapsed, self._streams,
            states, rewards, terminated, truncated,
        )  # fmt: skip
        if not self._call(_advance, arguments):
            return None
        observations = states if self._plain else self.observer.many(states)
        return observations, rewards, terminated, truncated, {}

    def _observe(self) -> tuple[np.ndarray, Info]:
        return self.observer.many(self._states), {}

    def picture(self, index: int) -> np.ndarray:
        return self.world.scene.picture(int(self._states[index]))

    def _draw(self, index: int) -> Any:
        ansi = self.render_mode == "ansi"
        return self.world.text(int(self._states[index])) if ansi else self.picture(index)


@kernel
def _restart(
    table: Table, mask: np.ndarray, states: np.ndarray, elapsed: np.ndarray, streams: np.ndarray
) -> None:
    for i in range(len(mask)):
        if mask[i]:
            streams[i], states[i] = sample_start(table, streams[i])
            elapsed[i] = 0


@kernel
def _advance(
    table: Table,
    limit: int,
    actions: np.ndarray,
    states: np.ndarray,
    elapsed: np.ndarray,
    streams: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
) -> bool:
    if not all_valid(actions, table.num_actions):
        return False
    for i in range(len(actions)):
        if elapsed[i] == ENDED:
            streams[i], state = sample_start(table, streams[i])
            reward, ended, elapsed[i], truncated[i] = 0.0, False, 0, False
        else:
            streams[i], state, reward, ended = sample_step(table, states[i], actions[i], streams[i])
            elapsed[i], truncated[i] = tick(elapsed[i], limit, ended)
        states[i] = observations[i] = state
        rewards[i], terminated[i] = reward, ended
    return True
