"""A tabular agent as plain data, with every counter and stream that exact resuming needs."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from qcade import checks
from qcade.agents.registry import LEARNERS
from qcade.agents.tabular import Decay, EpsilonGreedy, TabularAgent
from qcade.agents.tabular.exploration import EXPLORATIONS
from qcade.agents.tabular.history import History, entries
from qcade.agents.tabular.learning import NONE
from qcade.evaluation.inspection import EnvFacts
from qcade.runs.folders import Arrays

if TYPE_CHECKING:
    from qcade.runs.saving import SavedRun


def describe(agent: TabularAgent, name: str) -> tuple[dict[str, Any], Arrays]:
    agent.validate()
    agent.facts.follow_edits()
    progress = dict(zip(agent.progress.dtype.names or (), agent.progress[0].item(), strict=True))
    progress = {name: value if math.isfinite(value) else None for name, value in progress.items()}
    for key in ("stream", "world_stream"):  # as text: many JSON tools round 64-bit numbers
        progress[key] = f"{progress[key]:016x}"
    exploration = {"name": agent.exploration.name, "amount": _plain(agent.exploration.amount)}
    if isinstance(agent.exploration, EpsilonGreedy):
        exploration["optimism"] = agent.exploration.optimism
    description = {
        "name": name,
        "gamma": agent.gamma,
        "learning_rate": _plain(agent.learning_rate),
        "exploration": exploration,
        "options": {name: getattr(agent, name) for name in agent.options},
        "seed": agent.seed,
        "max_episode_steps": agent.max_episode_steps,
        "progress": progress,
    }
    arrays = {
        "q": agent.q,
        "visits": agent.visits,
        "episode_returns": agent.episode_returns,
        "episode_ends": agent.episode_ends,
        "curve_steps": agent.curve.steps,
        "curve_returns": agent.curve.returns,
        **{f"memory.{name}": array for name, array in agent.stored_memory().items()},
    }
    return description, arrays


def load(run: "SavedRun", facts: EnvFacts, env: Any, device: str) -> TabularAgent:
    with run.reading():
        agent = _rebuild(run.description, run.arrays, facts)
    if env is not None and run.limit in (None, run.description["max_episode_steps"]):
        # It had no limit of its own, only that of its env.
        agent.max_episode_steps = facts.limit or agent.max_episode_steps
    return agent


def _rebuild(description: dict[str, Any], arrays: Arrays, facts: EnvFacts) -> TabularAgent:
    exploration = description["exploration"]
    rule: Any = EXPLORATIONS[checks.choice("exploration", exploration["name"], EXPLORATIONS)]
    extras = [exploration.get("optimism", 0)] if rule is EpsilonGreedy else []
    limit = checks.integer("max_episode_steps", description["max_episode_steps"], 1)
    kind = LEARNERS[description["name"]].kind
    agent = kind(
        facts,
        **{name: description["options"][name] for name in kind.options},
        gamma=description["gamma"],
        learning_rate=_schedule(description["learning_rate"]),
        exploration=rule(_schedule(exploration["amount"]), *extras),
        seed=checks.integer("seed", description["seed"]),
        max_episode_steps=min(limit, facts.limit or limit),
    )
    agent.q, agent.visits = arrays["q"], arrays["visits"]
    agent.validate()
    agent.restore_memory({name: arrays[f"memory.{name}"] for name in agent.memory})
    returns, ends = _series(arrays, "episode_returns", "episode_ends")
    agent.history = History(returns.astype(np.float64), ends.astype(np.int64))
    steps, returns = _series(arrays, "curve_steps", "curve_returns")
    agent.curve_points = list(zip(steps.tolist(), returns.tolist(), strict=True))

    defaults = {"episodes": len(ends), "block_bits": 0, "total_reward": None}  # 0.1 lacks these
    saved = {**defaults, **description["progress"]}
    now = agent.progress[0]
    for name, low, high in (
        ("steps", 0, 2**61),
        ("episodes", 0, 2**61),
        ("block_bits", 0, 40),
        ("elapsed", 0, 2**61),
        ("state", NONE, agent.q.shape[0] - 1),
        ("action", NONE, agent.q.shape[1] - 1),
    ):
        now[name] = checks.integer(name, saved[name], low, high)
    now["episode_return"] = checks.number("episode_return", saved["episode_return"])
    for name, unset in (("best_reward", -math.inf), ("total_reward", math.nan)):
        now[name] = unset if saved[name] is None else checks.number(name, saved[name])
    if entries(now) != len(ends):
        raise ValueError("episode_ends does not match the number of episodes")
    now["stream"], now["world_stream"] = int(saved["stream"], 16), int(saved["world_stream"], 16)
    return agent


def _plain(value: float | Decay) -> Any:
    return asdict(value) if isinstance(value, Decay) else value


def _schedule(value: Any) -> Any:
    return Decay(**value) if isinstance(value, dict) else value


def _series(arrays: Arrays, one: str, other: str) -> tuple[np.ndarray, np.ndarray]:
    if arrays[one].ndim != 1 or arrays[one].shape != arrays[other].shape:
        raise ValueError(f"{one} and {other} must be lists of one length")
    return arrays[one], arrays[other]
