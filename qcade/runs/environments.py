"""A run's env, as plain data that rebuilds it and a fingerprint that recognises it."""

import json
import re
import reprlib
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import parse_env_id

from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.mdp.core import MDP
from qcade.runs.folders import Arrays

_MDP = "world."


def describe(facts: EnvFacts) -> tuple[dict[str, Any], Arrays]:
    spec, mdp, inner = facts.spec, facts.mdp, facts.solvable
    given, needs_mdp = inner.stored_as() if inner else (spec.kwargs if spec else None, False)
    arguments = None if spec is None or facts.altered or given is None else _plain(given)
    world: dict[str, Any] = {
        "id": spec.id if spec else None,
        "arguments": arguments,
        "max_episode_steps": facts.limit,
        "observation_space": str(facts.env.observation_space),
        "action_space": str(facts.env.action_space),
        "fingerprint": mdp.fingerprint if mdp else None,
    }
    if mdp is None or not needs_mdp:
        return world, {}
    world["noise"], world["obs"] = mdp.noise, (given or {}).get("obs", "index")
    names = [*MDP.ARRAYS, *["available"] * (not mdp.available.all())]
    return world, {_MDP + name: getattr(mdp, name) for name in names}


def rebuild(world: dict[str, Any], arrays: Arrays) -> EnvFacts | None:
    """The env, if it could be described. Only ids that are already registered are built."""
    limit, facts = world["max_episode_steps"] or -1, None
    if world["arguments"] is not None and world["id"] in gym.registry:
        # The spec, not the id: gym.make imports whatever stands before a colon.
        arguments = {**world["arguments"]}
        arguments.pop("render_mode", None)
        facts = inspect_env(gym.make(gym.registry[world["id"]], limit, **arguments))
    if _MDP + "first" in arrays and (facts is None or difference(world, facts)):
        parts: dict[str, Any] = {name: arrays[_MDP + name] for name in MDP.ARRAYS}
        mdp = MDP(**parts, noise=world["noise"], available=arrays.get(_MDP + "available"))
        facts = inspect_env(gym.make("qcade/MDP-v0", limit, mdp=mdp, obs=world["obs"]))
    return facts


def difference(world: dict[str, Any], facts: EnvFacts, spaces: bool = True) -> str | None:
    """How an env differs from the described one, as far as one can tell."""
    spec, mdp = facts.spec, world["fingerprint"] and facts.mdp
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
    """The described env's arguments and limit, where this one has others."""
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


def _digits(text: str) -> list[str]:
    return re.findall(r"(?<![a-z\d])\d+", text)


def _plain(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments as JSON holds them, or None if it cannot."""
    kept = {name: value for name, value in arguments.items() if name != "render_mode"}
    try:
        return json.loads(json.dumps(kept, allow_nan=False))
    except (TypeError, ValueError):
        return None
