"""From the WORLD on the command line to an env."""

import ast
import importlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import tyro
from gymnasium.envs.registration import load_env_creator

from qcade import checks
from qcade.cli import output
from qcade.cli.options import Count, Repeated
from qcade.envs import layout_files
from qcade.envs.registration import SUMMARIES
from qcade.envs.solvable import SolvableEnv

SHORT_NAMES = {gym.spec(env_id).name: env_id for env_id in SUMMARIES}


@dataclass
class WorldOptions:
    set: Annotated[Repeated, tyro.conf.arg(metavar="NAME=VALUE ...")] = field(default_factory=list)
    """The environment's arguments, as in `--set slip=0.1 edges=wall legend=x:hole wind=0,1,2`."""
    level: Count = None
    """Use only this level, in a game with levels."""
    max_episode_steps: Count = None
    """Cut each episode off after this many steps.
    Default: the environment's own limit, or else 200 with an answer key and 200,000 without."""


@dataclass(kw_only=True)
class WorldCommand:
    environment: WorldOptions

    def arguments(
        self, world: str, levels: str | list[int] | None = None, tabular: bool = False
    ) -> tuple[str, dict[str, Any]]:
        """In a game with levels, `levels` is the default split, and `tabular` asks for one MDP."""
        env_id, arguments = identify(world)
        arguments.update(_setting(text) for group in self.environment.set for text in group)
        game = game_of(world)
        if "legend" in arguments and identify(world)[1]:
            env_id, game = layout_files.GRID, None  # whose legend may give - a meaning
        if self.environment.level is not None:
            if game is None:
                raise ValueError(f"--level is for a game with levels, not for {world}")
            arguments["levels"] = [self.environment.level]
        if game and (levels or tabular) and not {"levels", "layout"} & arguments.keys():
            arguments["levels"] = [game.splits["test"][0]] if tabular else levels
        if game and tabular:
            arguments = {**game.tabular_arguments, **arguments}
        limit = arguments.pop("max_episode_steps", self.environment.max_episode_steps)
        if limit is not None:
            arguments["max_episode_steps"] = checks.integer("max_episode_steps", limit, 1)
        return env_id, arguments

    def make(
        self, world: str, levels: str | list[int] | None = None, tabular: bool = False,
        defaults: dict[str, Any] | None = None,
    ) -> gym.Env:  # fmt: skip
        env_id, arguments = self.arguments(world, levels, tabular)
        try:
            env = gym.make(env_id, **{**(defaults or {}), **arguments})
        except TypeError as error:  # gym.make appends all the arguments, a whole map among them
            raise TypeError(str(error).partition(" was raised from the environment")[0]) from None
        except (LookupError, AssertionError, ImportError) as error:
            raise ValueError(f"cannot make {env_id}: {error!r}") from None
        except ValueError as error:
            if advice := layout_files.advice_for(env_id, arguments.get("layout")):
                raise ValueError(f"{error}. {advice}") from None
            raise
        if isinstance(path := arguments.get("layout"), Path):
            self._tell_of_map(path, env.unwrapped)
        return env

    @cached_property
    def _maps_told(self) -> list[Path]:
        return []

    def _tell_of_map(self, path: Path, env: gym.Env) -> None:
        """What was read, since many people write C for a cliff."""
        grid = env.description.grid if isinstance(env, SolvableEnv) else None
        if grid is not None and path not in self._maps_told:
            self._maps_told.append(path)
            tell = output.show_note if getattr(self, "json", False) else output.say
            tell(f"{path}: {grid.summary()}")


def game_of(world: str) -> type[SolvableEnv] | None:
    """The world's class, if it has levels."""
    module, _, env_id = identify(world)[0].rpartition(":")
    try:
        if module:  # as `gym.make` is about to
            importlib.import_module(module)
        kind: Any = gym.spec(env_id).entry_point
        kind = load_env_creator(kind) if isinstance(kind, str) else kind
    except (ImportError, gym.error.Error):  # `gym.make` will say why
        return None
    solvable = isinstance(kind, type) and issubclass(kind, SolvableEnv)
    return kind if solvable and kind.splits else None


def has_views(world: str) -> bool:
    """Whether it takes `obs`, so that it can be shown as a stored run has seen it."""
    return game_of(world) is not None or identify(world)[0].startswith("qcade/")


def identify(world: str, also: Sequence[str] = ()) -> tuple[str, dict[str, Any]]:
    """The id, and the arguments that the name implies. `also` are more names to suggest."""
    for name, env_id in SHORT_NAMES.items():
        if world.lower() == name.lower() or world.lower() == f"{name}-v0".lower():
            return env_id, {}
    path = Path(world).expanduser()
    if world not in gym.registry and path.exists() and not path.is_dir():
        return layout_files.id_for(path), {"layout": path}
    versions = [spec for spec in gym.registry.values() if world == spec.id.rpartition("-v")[0]]
    if versions:
        return max(versions, key=lambda spec: spec.version or 0).id, {}
    if world in gym.registry or (":" in world and not path.suffix):
        return world, {}
    if path.suffix or path.is_dir():
        raise FileNotFoundError(f"there is no map file at {world}")
    hint = checks.closest(world, [*also, *SHORT_NAMES, *gym.registry])
    raise ValueError(f"unknown world {world!r}. {hint}`qcade list` shows the worlds")


def is_folder(world: str) -> bool:
    """A folder that is named after a world, as one of runs may be, does not hide that world."""
    try:
        identify(world)
    except FileNotFoundError:
        return Path(world).expanduser().is_dir()
    return False


def short_name(world: str) -> str:
    """A name fit for a folder."""
    env_id, arguments = identify(world)
    name = env_id.split(":")[-1].split("/")[-1].removesuffix("-v0")
    return Path(world).stem if arguments else name


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, not {text!r}")
    name = name.strip().replace("-", "_")
    return name, Path(value).expanduser() if name == "layout" else literal(value)


def literal(text: str) -> Any:
    # Read as text, `false` would be true.
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
