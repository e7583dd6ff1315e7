"""What deep learners store alike. Networks and schedules are stored by name, from short lists."""

import contextlib
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.dqn.policies import CnnPolicy, DQNPolicy, MultiInputPolicy
from torch import nn, optim

from qcade import checks
from qcade.agents.deep import anchor
from qcade.agents.deep.datasets import below
from qcade.agents.deep.learner import QLearner, resuming_seed
from qcade.agents.deep.networks import (
    CombinedScalarExtractor,
    DuelingPolicy,
    Fovea,
    Patches,
    ScalarExtractor,
)
from qcade.agents.deep.optimizer import fuse_adam
from qcade.agents.deep.pqn_policies import PQNCnnPolicy, PQNMultiInputPolicy, PQNPolicy
from qcade.agents.registry import LEARNERS
from qcade.runs.folders import Arrays

_CLASSES: dict[str, tuple[type, ...]] = {
    "policy": (
        DQNPolicy, CnnPolicy, MultiInputPolicy, DuelingPolicy, PQNPolicy, PQNCnnPolicy,
        PQNMultiInputPolicy,
    ),
    "replay_buffer_class": (ReplayBuffer, NStepReplayBuffer, DictReplayBuffer),
    "features_extractor_class": (
        FlattenExtractor, NatureCNN, CombinedExtractor, Fovea, Patches, ScalarExtractor,
        CombinedScalarExtractor,
    ),
    "activation_fn": (nn.ReLU, nn.Tanh, nn.ELU, nn.GELU, nn.LeakyReLU, nn.SiLU, nn.Sigmoid),
    "optimizer_class": (optim.Adam, optim.AdamW, optim.RMSprop, optim.SGD),
}  # fmt: skip
COUNTERS = ("num_timesteps", "_total_timesteps", "_n_updates", "_episode_num")


def describe(
    model: Any, name: str, settings: Sequence[str], counters: Sequence[str], **more: Any
) -> tuple[dict[str, Any], Arrays]:
    if type(model) is not LEARNERS[name].kind:
        raise _unnamed(f"the subclass {type(model).__name__}")
    weights = _arrays(model.q_net.state_dict())
    if odd := [name for name in weights if not name.endswith((".weight", ".bias"))]:
        raise _unnamed(f"a parametrised or added layer ({odd[0]})")
    if model.get_vec_normalize_env() is not None:
        raise ValueError(
            "a run folder cannot hold VecNormalize's statistics. Use model.save(), and save the "
            "VecNormalize beside it"
        )
    description = {
        "name": name,
        "policy": class_name("policy", model.policy_class),
        "network": {
            key: class_name(key, value) if key in _CLASSES else value
            for key, value in model.policy_kwargs.items()
        },
        "settings": {name: getattr(model, name) for name in settings},
        "learning_rate": _plain_rate(model.learning_rate),
        "default_gamma": getattr(model, "default_gamma", None),
        "n_envs": model.n_envs,
        "counters": {name.lstrip("_"): getattr(model, name) for name in counters},
        "exploration_rate": model.exploration_rate,
        "pretraining": getattr(model, "pretraining", None),
        "anchor": None,
        **more,
    }
    arrays = _prefixed("q_net", weights)
    # Whatever equals the network is left out, which makes a fresh pretrained run a third the size.
    if not _equal(target := _arrays(_target(model).state_dict()), weights):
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


def rebuild(
    description: dict[str, Any], arrays: Arrays, envs: Any, counters: Sequence[str], **settings: Any
) -> Any:
    """The model, to learn on `envs`. `settings` are its constructor's."""
    kind, weights = LEARNERS[description["name"]].kind, below("q_net", arrays)
    network, rate = _network(description["network"], weights), description["learning_rate"]
    policy = _class("policy", description["policy"])
    if issubclass(policy, PQNPolicy) != (PQNPolicy in kind.policy_aliases.values()):
        raise ValueError(f"{policy.__name__} is no policy for {description['name']}")
    with _own_randomness():
        rate = _schedule(rate) if isinstance(rate, dict) else rate
        model = kind(policy, envs, policy_kwargs=network, learning_rate=rate, **settings)
    _restore_tensors(model, arrays)
    for name in counters:
        setattr(model, name, checks.integer(name, description["counters"][name.lstrip("_")]))
    model.exploration_rate = checks.probability("exploration_rate", description["exploration_rate"])
    model.pretraining = _pretraining(description["pretraining"])
    if model.seed is not None and model.env is not None:
        model.env.seed(resuming_seed(model))
    if isinstance(model, QLearner):
        model.reseed_on_learn = True
        if description.get("default_gamma") == model.gamma:
            model.default_gamma = model.gamma
        if description["anchor"] is not None:
            model.anchor = {**description["anchor"], "arrays": below("anchor", arrays) or weights}
            anchor.check(model.anchor, model)
    return model


def with_classes(named: Any) -> dict[str, Any]:
    """Stored settings, with classes in place of their names."""
    if not isinstance(named, Mapping):
        raise ValueError("the settings of the network and its replay must be given by name")
    return {key: _class(key, v) if key in _CLASSES and v else v for key, v in named.items()}


def _network(stored: Any, weights: Arrays) -> dict[str, Any]:
    """Its `policy_kwargs`, checked before a damaged width can take all memory."""
    network = with_classes(stored)
    extractor = with_classes(network.get("features_extractor_kwargs") or {})
    widths = [*(network.get("net_arch") or []), *extractor.values()]
    shapes = [array.shape[0] for array in weights.values() if array.ndim > 1]
    if any(type(w) is not bool and widths.count(w) > shapes.count(w) for w in widths):
        raise ValueError("the network's description does not fit its weights")
    return network


def _schedule(stored: dict[str, Any]) -> LinearSchedule:
    for name, value in stored.items():
        checks.number(f"the learning rate's {name}", value, 0)
    return LinearSchedule(**stored)


def _pretraining(record: Any) -> dict[str, Any] | None:
    """What the pictures are drawn from is checked now, and not after hours of learning."""
    if record is not None:
        checks.integer("the updates of pretraining", record["updates"])
        for loss in record["loss"]:
            checks.number("a loss in pretraining", loss)
    return record


def _target(model: Any) -> nn.Module:
    return getattr(model, "q_net_target", model.q_net)


def _restore_tensors(model: Any, arrays: Arrays) -> None:
    def tensors(prefix: str) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in below(prefix, arrays).items()}

    optimizer = model.policy.optimizer
    states = {i: tensors(f"optimizer.{i}") for i, _ in enumerate(model.q_net.parameters())}
    for weight, state in zip(model.q_net.parameters(), states.values(), strict=True):
        if "step" in state:
            if state["step"].numel() != 1:
                raise ValueError("the optimizer's state does not fit the network")
            state["step"] = state["step"].reshape(())
        if any(name != "step" and value.shape != weight.shape for name, value in state.items()):
            raise ValueError("the optimizer's state does not fit the network")
    if isinstance(model, QLearner):  # as `learn` would, but it decides where `step` is put
        fuse_adam(optimizer)
    saved = optimizer.state_dict() | {"state": {i: state for i, state in states.items() if state}}
    try:
        model.q_net.load_state_dict(tensors("q_net"))
        _target(model).load_state_dict(tensors("target") or tensors("q_net"))
        optimizer.load_state_dict(saved)
    except RuntimeError as error:
        raise ValueError(" ".join(str(error).split())) from None


@contextlib.contextmanager
def _own_randomness() -> Iterator[None]:
    """Making a model reseeds the global generators, which loading one must not."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002


def class_name(role: str, value: Any) -> str:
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
        raise _unnamed(
            "your own learning-rate function", "Use SB3's LinearSchedule, or model.save()"
        )
    return rate


def _number(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"{value!r} is not plain data")
    return value.item()


def _unnamed(what: str, advice: str = "Use model.save() instead") -> ValueError:
    return ValueError(f"a run folder holds no code, so it cannot hold {what}. {advice}")


def _arrays(tensors: dict[str, Any]) -> Arrays:
    return {
        name: value.detach().cpu().numpy() for name, value in tensors.items() if value is not None
    }


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _equal(one: Arrays, other: Arrays) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)
