"""A DQN, ours or SB3's, as plain data."""

from functools import partial
from typing import TYPE_CHECKING, Any

import stable_baselines3
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.type_aliases import TrainFreq

from qcade import checks
from qcade.agents.deep import devices, memory
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.dqn import DQN, OWN_SETTINGS
from qcade.evaluation.inspection import EnvFacts
from qcade.runs import networks
from qcade.runs.folders import Arrays

if TYPE_CHECKING:
    from qcade.runs.saving import SavedRun

_SETTINGS = (
    "gamma", "buffer_size", "learning_starts", "batch_size", "tau", "gradient_steps", "n_steps",
    "target_update_interval", "exploration_fraction", "exploration_initial_eps",
    "exploration_final_eps", "max_grad_norm", "seed",
)  # fmt: skip
_REPLAY = ("replay_buffer_class", "replay_buffer_kwargs", "optimize_memory_usage")
_UNCLIPPED = {"reward_clip": None, "reward_clip_doubling": 1}  # as runs of release 0.1.0 are
_REFILL = 5000  # steps
_OVERRIDDEN = ("train", "_excluded_save_params")


def _stored(kind: type) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of its settings and of its counters."""
    ours = kind is DQN
    counters = (*networks.COUNTERS, "_n_calls") + ("lifetime_steps",) * ours
    return _SETTINGS + OWN_SETTINGS * ours, counters


def describe(model: stable_baselines3.DQN, name: str) -> tuple[dict[str, Any], Arrays]:
    frequency, kind = model.train_freq, model.replay_buffer_class
    assert isinstance(frequency, TrainFreq)
    replay = {
        "replay_buffer_class": kind and networks.class_name("replay_buffer_class", kind),
        "replay_buffer_kwargs": model.replay_buffer_kwargs,
        "optimize_memory_usage": model.optimize_memory_usage,
    }
    train_freq = [frequency.frequency, frequency.unit.value]
    return networks.describe(
        model, name, *_stored(type(model)), replay=replay, train_freq=train_freq
    )


def load(run: "SavedRun", facts: EnvFacts, env: Any, device: str) -> stable_baselines3.DQN:
    place, envs = devices.resolve(device), VecEnvAdapter(env) if isinstance(env, VectorEnv) else env
    kind = run.learner.kind
    names, counters = _stored(kind)
    with run.reading():
        settings = _settings(run.description, names, getattr(envs, "num_envs", 1))
        _check_sizes(kind, settings, run.description["n_envs"], facts.env.observation_space)
        dueling = settings.pop("dueling", False)  # its stored policy is already that
        model = networks.rebuild(
            run.description, run.arrays, facts.env if env is None else envs, counters,
            device=place, **settings,
        )  # fmt: skip
    if isinstance(model, DQN):
        model.dueling = bool(dueling)
    elif model.num_timesteps >= model.learning_starts:  # otherwise its warm-up is still to come
        # On the instance, so that it stays SB3's own class. Its zip leaves both out.
        model.train = partial(_train_once_refilled, model)
        model._excluded_save_params = partial(list, (*model._excluded_save_params(), *_OVERRIDDEN))
    return model


def _train_once_refilled(model: Any, *arguments: Any, **keywords: Any) -> None:
    """SB3 would train at once, and overfit the first few steps in an empty replay buffer."""
    replay, planned = model.replay_buffer, model._total_timesteps - model._num_timesteps_at_start
    needed = max(model.learning_starts, min(_REFILL, planned // 2))
    if replay.full or replay.size() * model.n_envs >= needed:
        for name in _OVERRIDDEN:
            vars(model).pop(name, None)
        type(model).train(model, *arguments, **keywords)


def _check_sizes(kind: type, settings: dict[str, Any], n_envs: Any, space: spaces.Space) -> None:
    """SB3's own DQN checks none, and would fail in an allocation that names no setting."""
    sizes = settings | (settings.get("replay_buffer_kwargs") or {})
    buffer_size, batch_size, n_steps = (
        checks.integer(name, sizes[name], 1) for name in ("buffer_size", "batch_size", "n_steps")
    )
    memory.check_rollout(1, checks.integer("n_envs", n_envs, 1), space)
    memory.check_batch(batch_size, n_steps, space)
    if kind is not DQN:  # ours shares frames, and so checks for itself
        memory.check_replay(buffer_size, space, copies=1)  # as much as it allocates at once


def _settings(description: dict[str, Any], names: tuple[str, ...], count: int) -> dict[str, Any]:
    """For so many envs."""
    stored = {**_UNCLIPPED, **description["settings"]}
    settings = {name: stored[name] for name in names}
    for name in _SETTINGS:  # SB3's own DQN would take anything, and fail once it learns
        if settings[name] is not None or name not in ("seed", "max_grad_norm"):
            checks.number(name, settings[name])
    replay = networks.with_classes(description.get("replay", {}))
    if settings["n_steps"] > 1 and replay.get("replay_buffer_class") is NStepReplayBuffer:
        del replay["replay_buffer_class"]  # SB3 chose it, and warns if it is told to
    settings |= {name: replay[name] for name in _REPLAY if name in replay}
    frequency, unit = description["train_freq"]
    if unit == "step":  # the same steps for each update, whatever the number of envs
        steps = checks.integer("train_freq", frequency, 1)
        steps *= checks.integer("n_envs", description["n_envs"], 1)
        frequency = max(1, steps // count)
        if (updates := settings["gradient_steps"]) > 0:
            settings["gradient_steps"] = max(1, round(updates * frequency * count / steps))
    return {**settings, "train_freq": (frequency, unit)}
