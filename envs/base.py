"""What every single env shares: render modes, the window, and the table that it may offer."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.mdp import read_only
from qcade.mdp.core import MDP
from qcade.rng import SeededOnFirstUse

if TYPE_CHECKING:
    from qcade.envs.render.window import Window


class BaseEnv(SeededOnFirstUse, gym.Env):
    """A world supplies `mdp`, `picture` and `text`, beside `reset` and `step`."""

    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 6}

    def __init__(self, render_mode: str | None) -> None:
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self._window: Window | None = None

    @property
    def mdp(self) -> MDP:
        raise NotImplementedError

    @property
    def P(self) -> Any:
        """`P[state][action]` lists (probability, next state, reward, terminated)."""
        return self.mdp.P

    @P.setter
    def P(self, value: Any) -> None:
        read_only.refuse()

    @property
    def initial_state_distrib(self) -> np.ndarray:
        return self.mdp.start.view(read_only.Start)

    @initial_state_distrib.setter
    def initial_state_distrib(self, value: Any) -> None:
        read_only.refuse()

    def picture(self) -> np.ndarray:
        """The present state as an RGB array."""
        raise NotImplementedError

    def text(self) -> str:
        raise NotImplementedError

    def render(self) -> Any:
        if self.render_mode == "rgb_array":
            return self.picture()
        if self.render_mode == "ansi":
            return self.text()
        if self.render_mode == "human":
            self._show(self.picture(), self.metadata["render_fps"])
        return None

    def _show(self, picture: np.ndarray, fps: float) -> None:
        if self._window is None:
            from qcade.envs.render.window import Window

            self._window = Window(self.spec.id if self.spec else "qcade", takes_events=False)
        self._window.show(picture, fps)

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_window": None}


def not_reset() -> Exception:
    return gym.error.ResetNeeded("call reset() before step() or render()")
