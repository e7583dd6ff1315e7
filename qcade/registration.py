"""The Gymnasium ids. Entry points are strings, so registering imports none of them."""

import gymnasium as gym

SUMMARIES = {
    "qcade/CoinGrid-v0": "Collect coins and reach the goal without falling off",
    "qcade/Mushrooms-v0": "Two patches: pick here, or pay to reach the richer one",
    "qcade/MushroomForest-v0": "A ring of patches that are picked bare and regrow",
    "qcade/Platformer-v0": "Run and jump to the flag, on endless levels, from pixels",
    "qcade/CoinMaze-v0": "A maze with coins, from a seed",
    "qcade/FourByThree-v0": "Russell and Norvig's slippery 4×3",
    "qcade/WindyGrid-v0": "Reach the goal through a wind that blows upwards",
    "qcade/DynaMaze-v0": "A maze in which only the goal pays",
    "qcade/MaximisationBias-v0": "A bad gamble that looks good to Q-learning",
    "qcade/RiverSwim-v0": "A small reward at hand, and a large one upstream",
    "qcade/MDP-v0": "Your own table, given as mdp=",
}


def _register(name: str, env: str, vector_env: str, limit: int | None, **arguments: str) -> None:
    gym.register(
        f"qcade/{name}-v0",
        entry_point=f"qcade.envs.{env}",
        vector_entry_point=f"qcade.envs.{vector_env}",
        max_episode_steps=limit,
        kwargs=arguments,
        # The envs check their own input and call order, at less cost than these two wrappers.
        order_enforce=False,
        disable_env_checker=True,
    )


def _register_finite(name: str, limit: int | None, env: str = "FiniteEnv") -> None:
    _register(name, f"finite.env:{env}", "finite.vector:FiniteVectorEnv", limit, world=name)


def register() -> None:
    _register_finite("CoinGrid", None, env="with_default_limit")
    _register_finite("Mushrooms", 100)
    _register_finite("MushroomForest", 100)
    _register_finite("CoinMaze", None, env="with_default_limit")
    _register_finite("FourByThree", 100)
    _register_finite("WindyGrid", 1000)
    _register_finite("DynaMaze", 10_000)
    _register_finite("MaximisationBias", 100)
    _register_finite("RiverSwim", 100)
    _register_finite("MDP", None)
    _register(
        "Platformer", "platformer.env:PlatformerEnv", "platformer.vector:PlatformerVectorEnv", 500
    )
