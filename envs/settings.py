"""Which settings suit an env, as plain data. They are tuned on training and validation levels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Settings:
    agent: str = "q-learning"  # what `qcade train` takes unless told
    solve_gamma: float = 0.99  # what `qcade solve` does
    steps: int = 150_000  # of a network's learning
    num_envs: int = 1  # that a network learns on at once
    dqn: Mapping[str, Any] = field(default_factory=dict)  # arguments, where the usual do not suit
    pqn: Mapping[str, Any] = field(default_factory=dict)  # likewise, with `num_envs` and `steps`
    # Of the env, where the command line makes it for a network and is not told otherwise.
    network_arguments: Mapping[str, Any] = field(default_factory=dict)
    networks: Mapping[str, Any] = field(default_factory=dict)  # `policy_kwargs` by policy name
    label_noise: float = 0.0  # the chance of a random action under which pretraining solves it
    label_temperature: float | None = None  # by default, the usual gap between action values
    # Of the squared error in a state's mean value, and in the rest, beside the ranking loss.
    error_weights: tuple[float, float] = (10.0, 10.0)
    episode_steps: int | None = None  # what a good episode takes at most, where that is known
