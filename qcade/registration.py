"""The Gymnasium ids. Entry points are strings, so registering imports none of them."""

import gymnasium as gym

SUMMARIES = {
    "qcade/CoinGrid-v0": "Collect coins and reach the goal without falling off",
    "qcade/Mushrooms-v0": "Two patches: pick here, or pay to reach the richer one",
    "qcade/MushroomForest-v0": "A ring of patches that are picked bare and regrow",
    "qcade/MDP-v0": "Your own table, given as mdp=",
}


def _register_finite(name: str, limit: int | None, entry_point: str = "FiniteEnv") -> None:
    gym.register(
        f"qcade/{name}-v0",
        entry_point=f"qcade.envs.finite.env:{entry_point}",
        vector_entry_point="qcade.envs.finite.vector:FiniteVectorEnv",
        max_episode_steps=limit,
        kwargs={"world": name},
        # The envs check their own input and call order, at less cost than these two wrappers.
        order_enforce=False,
        disable_env_checker=True,
    )


def register() -> None:
    _register_finite("CoinGrid", None, entry_point="with_default_limit")
    _register_finite("Mushrooms", 100)
    _register_finite("MushroomForest", 100)
    _register_finite("MDP", None)
