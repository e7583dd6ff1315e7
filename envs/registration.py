"""The Gymnasium ids. Entry points are strings, so registering imports none of them."""

import threading
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

SUMMARIES = {
    "qcade/CoinGrid-v0": "Collect coins and reach the goal without falling off",
    "qcade/Mushrooms-v0": "Two patches: pick here, or pay to reach the richer one",
    "qcade/MushroomForest-v0": "A ring of patches that are picked bare and regrow",
    "qcade/Platformer-v0": "Run and jump to the flag, on endless levels, from pixels",
    "qcade/Overworld-v0": "Long levels with high jumps, generated or designed by people",
    "qcade/CoinMaze-v0": "A maze with coins, from a seed",
    "qcade/FourByThree-v0": "Russell and Norvig's slippery 4×3",
    "qcade/WindyGrid-v0": "Reach the goal through a wind that blows upwards",
    "qcade/DynaMaze-v0": "A maze in which only the goal pays",
    "qcade/MaximisationBias-v0": "A bad gamble that looks good to Q-learning",
    "qcade/RiverSwim-v0": "A small reward at hand, and a large one upstream",
    "qcade/MDP-v0": "Your own MDP, given as mdp=",
}


class MapSpec(EnvSpec):
    """The spec of an env whose default time limit depends on its map.

    `gym.make` does not tell an env whether the user gave a limit, so the env cannot apply its own.
    But it asks the spec only after making the env, and this one answers for that env.
    """

    _newest = threading.local()

    @classmethod
    def note_limit(cls, limit: int | None) -> None:
        cls._newest.limit = limit

    @property
    def max_episode_steps(self) -> int | None:
        return self._given or getattr(self._newest, "limit", None)

    @max_episode_steps.setter
    def max_episode_steps(self, limit: int | None) -> None:
        self._given = limit

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        self.note_limit(None)  # `gym.make_vec` asks its copy before it makes anything
        return replace(self, kwargs=deepcopy(self.kwargs, memo))


def _register(
    name: str, env: str, vector_env: str, limit: int | None, spec: type[EnvSpec], **arguments: str
) -> None:
    gym.registry[f"qcade/{name}-v0"] = spec(
        f"qcade/{name}-v0",
        entry_point=f"qcade.envs.{env}",
        vector_entry_point=f"qcade.envs.{vector_env}",
        max_episode_steps=limit,
        kwargs=arguments,
        # The envs check their own input and call order, at less cost than these two wrappers.
        order_enforce=False,
        disable_env_checker=True,
    )


def register() -> None:
    finite = "finite.env:FiniteEnv", "finite.vector:FiniteVectorEnv"
    for name in ("CoinGrid", "CoinMaze"):
        _register(name, *finite, None, MapSpec, world=name)
    for name in ("Mushrooms", "MushroomForest", "FourByThree", "MaximisationBias", "RiverSwim"):
        _register(name, *finite, 100, EnvSpec, world=name)
    for name, limit in (("WindyGrid", 1000), ("DynaMaze", 10_000), ("MDP", None)):
        _register(name, *finite, limit, EnvSpec, world=name)
    platformer = "platformer.env:PlatformerEnv", "platformer.vector:PlatformerVectorEnv"
    _register("Platformer", *platformer, 500, EnvSpec)
    overworld = "overworld.env:OverworldEnv", "overworld.vector:OverworldVectorEnv"
    _register("Overworld", *overworld, None, MapSpec)
