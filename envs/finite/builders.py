"""The finite worlds by name."""

from collections.abc import Callable
from typing import Any

from qcade import checks
from qcade.envs.finite import classics
from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.mazes import coin_maze
from qcade.envs.finite.mushrooms import MushroomForest, Mushrooms
from qcade.envs.finite.world import World, given_mdp

Builder = Callable[..., World]

BUILDERS: dict[str, Builder] = {
    "CoinGrid": CoinGrid,
    "Mushrooms": Mushrooms,
    "MushroomForest": MushroomForest,
    "CoinMaze": coin_maze,
    "FourByThree": classics.four_by_three,
    "WindyGrid": classics.windy_grid,
    "DynaMaze": classics.dyna_maze,
    "MaximisationBias": classics.maximisation_bias,
    "RiverSwim": classics.RiverSwim,
    "MDP": given_mdp,
}


def build(world: str | Builder, arguments: dict[str, Any]) -> World:
    """Call a builder of ours by name, or the user's own. No name is ever imported."""
    builder = world if callable(world) else BUILDERS[checks.choice("world", world, BUILDERS)]
    name = getattr(world, "__name__", str(world))
    checks.keywords(name, builder, arguments, "obs", "render_mode", "max_episode_steps")
    return builder(**arguments)
