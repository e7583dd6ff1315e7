"""Which settings suit an env, as plain data. They are tuned on training and validation levels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Budget(NamedTuple):
    steps: int = 150_000  # of a network's learning
    num_envs: int = 1  # that it learns on at once


IN_METADATA = "qcade.settings"  # where an env that hides another passes on its settings
_USUAL_BUDGETS = {"pqn": Budget(1_000_000, 32)}


@dataclass(frozen=True)
class Settings:
    finite: bool = False  # whether those for a finite env apply, even with no answer key
    agent: str = "q-learning"  # what `qcade train` takes unless told
    solve_gamma: float = 0.99  # what `qcade solve` does
    budgets: Mapping[str, Budget] = field(default_factory=dict)  # by the learner's name
    dqn: Mapping[str, Any] = field(default_factory=dict)  # arguments, where the usual do not suit
    pqn: Mapping[str, Any] = field(default_factory=dict)
    # Of the env, where the command line makes it for a network and is not told otherwise.
    network_arguments: Mapping[str, Any] = field(default_factory=dict)
    networks: Mapping[str, Any] = field(default_factory=dict)  # `policy_kwargs` by policy name
    label_noise: float = 0.0  # the chance of a random action under which pretraining solves it
    # Pretraining raises a default γ to this: under noise a short-sighted teacher stands still.
    least_label_gamma: float = 0.0
    label_temperature: float | None = None  # by default, the usual gap between action values
    # A worse action is taught as only this bad, or the fear of it would keep a network standing.
    most_label_regret: float = math.inf
    # Of the squared error in a state's mean value, and in the rest, beside the ranking loss.
    error_weights: tuple[float, float] = (10.0, 10.0)
    # Changes to the env's arguments that `qcade pretrain` teaches in turn, unless one is given.
    variants: Sequence[Mapping[str, Any]] = ()
    pretraining_updates: int = 16_000  # on a stream of levels
    pool_bytes: int = 500_000_000  # of the newest observations, from which it draws its batches
    pixel_noise: float = 0.0  # the share of a frame's pixels that pretraining may set at random
    episode_steps: int | None = None  # what a good episode takes at most, where that is known

    def budget(self, learner: str) -> Budget:
        return {**_USUAL_BUDGETS, **self.budgets}.get(learner, Budget())
