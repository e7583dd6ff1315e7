"""A run's world, as plain data that rebuilds it and a fingerprint that recognises it."""

import inspect
import json
import re
import reprlib
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, parse_env_id

from qcade.envs.finite.builders import BUILDERS
from qcade.envs.finite.env import FiniteEnv
from qcade.envs.finite.world import World
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.mdp.core import MDP
from qcade.runs.folders import Arrays

_TABLE = "world."


def describe(facts: EnvFacts) -> tuple[dict[str, Any], Arrays]:
    spec, mdp = facts.base.spec, _table(facts)
    own: Any = getattr(facts.base, "arguments", None)  # a qcade world's, with its map as text
    ours = own is not None and _is_as_registered(spec)
    arguments = None
    if spec is not None and not facts.altered:
        arguments = _plain(own if ours else _by_name(facts.base) or spec.kwargs)
    world = {
        "id": spec.id if spec else None,
        "arguments": arguments,
        "max_episode_steps": facts.limit,
        "observation_space": str(facts.env.observation_space),
        "action_space": str(facts.env.action_space),
        "fingerprint": mdp.fingerprint if mdp else None,
    }
    # Other people's ids change and their maps may be random, so for those the table is kept too.
    if mdp is None or (ours and arguments is not None) or not _table_shows_alike(facts.base):
        return world, {}
    world["noise"] = mdp.noise
    world["obs"] = facts.base.observer.kind if hasattr(facts.base, "observer") else "index"
    return world, {_TABLE + name: getattr(mdp, name) for name in MDP.ARRAYS}


def rebuild(world: dict[str, Any], arrays: Arrays) -> EnvFacts | None:
    """The world, if it could be described. Only ids that are already registered are built."""
    limit, facts = world["max_episode_steps"] or -1, None
    if world["arguments"] is not None and world["id"] in gym.registry:
        # The spec, not the id: gym.make imports whatever stands before a colon.
        arguments = {**world["arguments"]}
        arguments.pop("render_mode", None)
        facts = inspect_env(gym.make(gym.registry[world["id"]], limit, **arguments))
    if _TABLE + "first" in arrays and (facts is None or difference(world, facts)):
        parts = {name: arrays[_TABLE + name] for name in MDP.ARRAYS}
        mdp = MDP(**parts, noise=world["noise"])
        facts = inspect_env(gym.make("qcade/MDP-v0", limit, mdp=mdp, obs=world["obs"]))
    return facts


def difference(world: dict[str, Any], facts: EnvFacts, spaces: bool = True) -> str | None:
    """How an env differs from the described world, as far as one can tell."""
    spec, mdp = facts.base.spec, world["fingerprint"] and _table(facts)
    if mdp and world["fingerprint"] != mdp.fingerprint:
        return "its map, rewards or dynamics differ"
    if not mdp and world["id"] and spec and spec.name != parse_env_id(world["id"])[1]:
        return f"this one is {spec.id}"
    # By their numbers alone, since Gymnasium's way of printing a space may change.
    for name in ("observation_space", "action_space") if spaces else ():
        space = str(getattr(facts.env, name))
        if _digits(space) != _digits(world[name]):
            return f"its {name.replace('_', ' ')} is {space}, not {world[name]}"
    return None


def changes(world: dict[str, Any], facts: EnvFacts, ignored: tuple[str, ...]) -> list[str]:
    """The described world's arguments and limit, where the env has others."""
    now = describe(facts)[0]
    saved, given = (
        {**(w["arguments"] or {}), "max_episode_steps": w["max_episode_steps"]}
        for w in (world, now)
    )
    return [
        f"{name}={reprlib.repr(value)}"
        for name, value in saved.items()
        if given.get(name) != value and name not in ignored
    ]


def _is_as_registered(spec: EnvSpec | None) -> bool:
    """Whether it is an id of ours, with the builder that the id stands for."""
    if spec is None or spec.namespace != "qcade" or spec.id not in gym.registry:
        return False
    world = spec.kwargs.get("world")
    return not callable(world) and world == gym.registry[spec.id].kwargs.get("world")


def _by_name(env: Any) -> dict[str, Any] | None:
    """Where the user's builder returned one of our worlds: arguments that need no builder."""
    if not isinstance(env, FiniteEnv) or env.arguments is None:
        return None
    for name, builder in BUILDERS.items():
        if type(env.world) is builder:
            takes = {"obs", *inspect.signature(builder).parameters}
            return {"world": name, **env.arguments} if env.arguments.keys() == takes else None
    return None


def _table_shows_alike(env: Any) -> bool:
    """Whether the bare table gives the env's observations, and not other features or pictures."""
    if not isinstance(env, FiniteEnv) or env.observer.kind == "index":
        return True
    method = "features" if env.observer.kind == "features" else "build_scene"
    return getattr(type(env.world), method) is getattr(World, method)


def _table(facts: EnvFacts) -> MDP | None:
    """An agent that sees the platformer, and not its state numbers, is for any level."""
    return None if facts.sees_levels else facts.mdp


def _digits(text: str) -> list[str]:
    return re.findall(r"(?<![a-z\d])\d+", text)


def _plain(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments as JSON holds them, or None if it cannot."""
    kept = {name: value for name, value in arguments.items() if name != "render_mode"}
    try:
        return json.loads(json.dumps(kept, allow_nan=False))
    except (TypeError, ValueError):
        return None
