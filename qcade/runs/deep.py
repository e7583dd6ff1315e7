"""A DQN as plain data. Networks and schedules are stored by name, from short lists."""

import contextlib
import json
import random
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import stable_baselines3
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.type_aliases import TrainFreq
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy
from torch import nn, optim

from qcade import checks
from qcade.agents.deep import anchor, devices
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.dqn import DQN, OWN_SETTINGS, resuming_seed
from qcade.agents.deep.networks import DuelingPolicy, Fovea, Patches
from qcade.agents.deep.optimizer import fuse_adam
from qcade.agents.registry import LEARNERS
from qcade.evaluation.inspection import EnvFacts
from qcade.runs.folders import Arrays

if TYPE_CHECKING:
    from qcade.runs.saving import SavedRun


_CLASSES: dict[str, tuple[type, ...]] = {
    "policy": (DQNPolicy, CnnPolicy, MultiInputPolicy, DuelingPolicy),
    "replay_buffer_class": (ReplayBuffer, NStepReplayBuffer, DictReplayBuffer),
    "features_extractor_class": (FlattenExtractor, NatureCNN, CombinedExtractor, Fovea, Patches),
    "activation_fn": (nn.ReLU, nn.Tanh, nn.ELU, nn.GELU, nn.LeakyReLU, nn.SiLU, nn.Sigmoid),
    "optimizer_class": (optim.Adam, optim.AdamW, optim.RMSprop, optim.SGD),
}
_SETTINGS = (
    "gamma", "buffer_size", "learning_starts", "batch_size", "tau", "gradient_steps", "n_steps",
    "target_update_interval", "exploration_fraction", "exploration_initial_eps",
    "exploration_final_eps", "max_grad_norm", "seed",
)  # fmt: skip
_REPLAY = ("replay_buffer_class", "replay_buffer_kwargs", "optimize_memory_usage")
_COUNTERS = ("num_timesteps", "_total_timesteps", "_n_updates", "_n_calls", "_episode_num")


def describe(model: stable_baselines3.DQN, name: str) -> tuple[dict[str, Any], Arrays]:
    if type(model) is not LEARNERS[name].kind:
        raise _unnamed(f"the subclass {type(model).__name__}")
    ours, frequency = isinstance(model, DQN), model.train_freq
    assert isinstance(frequency, TrainFreq)
    weights, replay = _arrays(model.q_net.state_dict()), model.replay_buffer_class
    if odd := [name for name in weights if not name.endswith((".weight", ".bias"))]:
        raise _unnamed(f"a parametrised or added layer ({odd[0]})")
    if model.get_vec_normalize_env() is not None:
        raise _unnamed("VecNormalize's statistics")
    description = {
        "name": name,
        "policy": _name("policy", model.policy_class),
        "network": {
            key: _name(key, v) if key in _CLASSES else v for key, v in model.policy_kwargs.items()
        },
        "settings": {name: getattr(model, name) for name in _SETTINGS + OWN_SETTINGS * ours},
        "replay": {
            "replay_buffer_class": replay and _name("replay_buffer_class", replay),
            "replay_buffer_kwargs": model.replay_buffer_kwargs,
            "optimize_memory_usage": model.optimize_memory_usage,
        },
        "learning_rate": _plain_rate(model.learning_rate),
        "train_freq": [frequency.frequency, frequency.unit.value],
        "n_envs": model.n_envs,
        "counters": {
            n.lstrip("_"): getattr(model, n) for n in _COUNTERS + ("lifetime_steps",) * ours
        },
        "exploration_rate": model.exploration_rate,
        "pretraining": getattr(model, "pretraining", None),
        "anchor": None,
    }
    arrays = _prefixed("q_net", weights)
    # Whatever equals the network is left out, which makes a fresh pretrained run a third the size.
    if not _equal(target := _arrays(model.q_net_target.state_dict()), weights):
        arrays |= _prefixed("target", target)
    for index, state in model.policy.optimizer.state_dict()["state"].items():
        arrays |= _prefixed(f"optimizer.{index}", _arrays(state))
    if held := getattr(model, "anchor", None):
        description["anchor"] = {key: value for key, value in held.items() if key != "arrays"}
        if not _equal(held["arrays"], weights):
            arrays |= _prefixed("anchor", held["arrays"])
    try:
        return json.loads(json.dumps(description, allow_nan=False, default=_number)), arrays
    except (TypeError, ValueError) as error:
        raise _unnamed(f"these settings ({error})") from None


def load(run: "SavedRun", facts: EnvFacts, env: Any, device: str) -> stable_baselines3.DQN:
    place, envs = devices.resolve(device), VecEnvAdapter(env) if isinstance(env, VectorEnv) else env
    with run.reading():
        _check_network(run.description, run.arrays)
        return _rebuild(run.description, run.arrays, facts.env if env is None else envs, place)


def _check_network(description: dict[str, Any], arrays: Arrays) -> None:
    """Damage that would otherwise raise an AttributeError or RuntimeError, as our own faults do."""
    network, replay = description["network"], description.get("replay", {})
    extractor = isinstance(network, dict) and (network.get("features_extractor_kwargs") or {})
    if not (isinstance(extractor, dict) and isinstance(replay, dict)):
        raise ValueError("the settings of the network and its replay must be given by name")
    if any(array.size != 1 for name, array in arrays.items() if name.endswith(".step")):
        raise ValueError("the optimizer's state does not fit the network")


def _rebuild(
    description: dict[str, Any], arrays: Arrays, envs: Any, device: torch.device
) -> stable_baselines3.DQN:
    """`envs` are what it is to learn on: one env, or a VecEnv."""
    kind = LEARNERS[description["name"]].kind
    ours, weights = kind is DQN, _below("q_net", arrays)
    network, replay = (
        {key: _class(key, v) if key in _CLASSES and v else v for key, v in named.items()}
        for named in (description["network"], description.get("replay", {}))
    )
    extractor = network.get("features_extractor_kwargs") or {}
    widths = [*(network.get("net_arch") or []), *extractor.values()]
    shapes = [array.shape[0] for array in weights.values() if array.ndim > 1]
    if any(type(w) is not bool and widths.count(w) > shapes.count(w) for w in widths):
        raise ValueError("the network's description does not fit its weights")  # before it is built
    settings = {name: description["settings"][name] for name in _SETTINGS + OWN_SETTINGS * ours}
    if settings["n_steps"] > 1 and replay.get("replay_buffer_class") is NStepReplayBuffer:
        del replay["replay_buffer_class"]  # SB3 chose it, and warns if it is told to
    settings |= {name: replay[name] for name in _REPLAY if name in replay}
    dueling, rate = settings.pop("dueling", False), description["learning_rate"]
    frequency, unit = description["train_freq"]
    if unit == "step":  # the same steps for each update, whatever the number of envs
        steps = checks.integer("train_freq", frequency, 1)
        steps *= checks.integer("n_envs", description["n_envs"], 1)
        count = getattr(envs, "num_envs", 1)
        frequency = max(1, steps // count)
        if (updates := settings["gradient_steps"]) > 0:
            settings["gradient_steps"] = max(1, round(updates * frequency * count / steps))

    with _own_randomness():
        model = kind(
            _class("policy", description["policy"]), envs, policy_kwargs=network, device=device,
            learning_rate=LinearSchedule(**rate) if isinstance(rate, dict) else rate,
            train_freq=(frequency, unit), **settings,
        )  # fmt: skip
    _restore_tensors(model, arrays)
    for name in _COUNTERS + ("lifetime_steps",) * ours:
        setattr(model, name, checks.integer(name, description["counters"][name.lstrip("_")]))
    model.exploration_rate = checks.probability("exploration_rate", description["exploration_rate"])
    model.pretraining = description["pretraining"]
    if model.seed is not None and model.env is not None:
        model.env.seed(resuming_seed(model))
    if isinstance(model, DQN):
        model.dueling, model.reseed_on_learn = bool(dueling), True
        if description["anchor"] is not None:
            model.anchor = {**description["anchor"], "arrays": _below("anchor", arrays) or weights}
            anchor.check(model.anchor, model)
    return model


def _restore_tensors(model: stable_baselines3.DQN, arrays: Arrays) -> None:
    def tensors(prefix: str) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in _below(prefix, arrays).items()}

    optimizer = model.policy.optimizer
    states = {i: tensors(f"optimizer.{i}") for i, _ in enumerate(model.q_net.parameters())}
    for weight, state in zip(model.q_net.parameters(), states.values(), strict=True):
        if "step" in state:
            state["step"] = state["step"].reshape(())
        if any(name != "step" and value.shape != weight.shape for name, value in state.items()):
            raise ValueError("the optimizer's state does not fit the network")
    if isinstance(model, DQN):  # as `learn` would, but it decides where `step` is put
        fuse_adam(optimizer)
    saved = optimizer.state_dict() | {"state": {i: state for i, state in states.items() if state}}
    try:
        model.q_net.load_state_dict(tensors("q_net"))
        model.q_net_target.load_state_dict(tensors("target") or tensors("q_net"))
        optimizer.load_state_dict(saved)
    except RuntimeError as error:
        raise ValueError(" ".join(str(error).split())) from None


@contextlib.contextmanager
def _own_randomness() -> Iterator[None]:
    """Making a DQN reseeds the global generators, which loading one must not."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002


def _name(role: str, value: Any) -> str:
    if value not in _CLASSES[role]:
        raise _unnamed(f"the {role} {getattr(value, '__name__', value)}")
    return value.__name__


def _class(role: str, name: str) -> Any:
    known = {kind.__name__: kind for kind in _CLASSES[role]}
    return known[checks.choice(role, name, known)]


def _plain_rate(rate: Any) -> Any:
    if isinstance(rate, LinearSchedule):
        return vars(rate)
    if callable(rate):
        raise _unnamed("a learning rate that is a function of your own; LinearSchedule can be")
    return rate


def _number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"{value!r} is not plain data")
    return value.item()


def _unnamed(what: str) -> ValueError:
    return ValueError(f"a run folder holds no code, so it cannot hold {what}. model.save() can")


def _arrays(tensors: dict[str, Any]) -> Arrays:
    return {
        name: value.detach().cpu().numpy() for name, value in tensors.items() if value is not None
    }


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _below(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _equal(one: Arrays, other: Arrays) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)
