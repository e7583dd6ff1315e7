"""What is taught: the Q-network of a DQN or a PQN, or any torch module."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from qcade import checks
from qcade.agents.deep.adapter import VecEnvAdapter
from qcade.agents.deep.learner import QLearner
from qcade.agents.deep.q_function import QFunction
from qcade.evaluation.inspection import EnvFacts, inspect_env, training_facts
from qcade.evaluation.networks import is_module, module_inputs

Anchoring = Callable[[], dict[str, Any] | None]

_FINE_EPSILON, _STOCK_RATE = 0.05, 1e-5
# On levels, the longer a network was taught, the more it has to lose by large steps.
_LEVELS_RATE, _LEVELS_RATE_TIMES_EXAMPLES = 5e-5, 21.0
_ANCHOR_WEIGHT, _HALF_LIFE, _LEVELS_HALF_LIFE = 1.0, 125, 2000  # in updates


class Student:
    """A torch module, which is shown observations as `evaluate` shows them."""

    mixed_precision = True

    def __init__(
        self, module: nn.Module, facts: EnvFacts, envs: VecEnv | None, gamma: float, seed: int
    ) -> None:
        weights = [weight for weight in module.parameters() if weight.requires_grad]
        if not weights:
            raise ValueError("the module has no weights that learn")
        self.module = self.network = module
        self.facts, self.envs, self.gamma, self.seed = facts, envs, gamma, seed
        self.space, self.device = facts.env.observation_space, weights[0].device
        self._dtype = weights[0].dtype

    def inputs(self, observations: Tensor) -> Tensor:
        """What `network` takes for a batch of observations."""
        if isinstance(self.space, spaces.Discrete):
            return module_inputs(self.module, self.space, observations.cpu().numpy())
        return observations.to(self._dtype)

    def values(self, observations: Tensor) -> np.ndarray:
        if self.network.training:
            self.network.eval()
        with torch.no_grad():
            return self.network(self.inputs(observations)).float().cpu().numpy()

    def twin(self) -> "Student":
        """With weights of its own, so that it can play while this one learns."""
        twin = copy.copy(self)
        twin.module = twin.network = copy.deepcopy(self.module)
        return twin

    def start_near(self, observations: Tensor, labels: np.ndarray) -> None:
        """Starting at the labels' level saves a long climb to it."""
        self.network.eval()
        values, last = self.values(observations), [*self.module.modules()][-1]
        if values.shape != labels.shape:
            raise ValueError(
                f"the module gave the shape {values.shape}, not action values {labels.shape}"
            )
        if isinstance(last, nn.Linear) and last.bias is not None and last.bias.requires_grad:
            last.bias.detach().add_(float(labels.mean() - values.mean()))

    def make_ready(self, record: dict[str, Any], anchoring: Anchoring) -> None:
        """To be evaluated, to be saved or to go on learning."""
        self.module.eval().zero_grad()
        self.module.pretraining = record  # type: ignore[assignment]


class ModelStudent(Student):
    """An SB3 algorithm with a `q_net`."""

    def __init__(self, model: Any) -> None:
        if model.env is None:
            raise ValueError("pretrain needs the model's env")
        seed = int(np.random.randint(2**31)) if model.seed is None else model.seed  # noqa: NPY002
        facts, gamma = training_facts(model), model.gamma
        if gamma == getattr(model, "default_gamma", None) and not facts.tabular:
            gamma = max(gamma, facts.settings.least_label_gamma)
        super().__init__(model.q_net, facts, model.env, gamma, seed)
        self.model, self.space = model, model.observation_space
        self.mixed_precision = getattr(model, "mixed_precision", True)
        self.network = QFunction(model.q_net, self.mixed_precision)

    def inputs(self, observations: Tensor) -> Tensor:
        return observations

    def twin(self) -> Student:
        twin = copy.copy(self)
        twin.module = copy.deepcopy(self.model.q_net)
        twin.network = QFunction(twin.module, self.mixed_precision)
        return twin

    def make_ready(self, record: dict[str, Any], anchoring: Anchoring) -> None:
        """SB3 would act at random, bootstrap from an untrained target, and take too large steps."""
        model, inner = self.model, self.facts.solvable
        model.pretraining, model.trained_on = record, inner and inner.arguments
        model.gamma = self.gamma  # under another, learning would pull every value away
        model.policy.set_training_mode(False)
        model.q_net.zero_grad()
        model.policy.optimizer.state.clear()
        epsilon = min(model.exploration_final_eps, _FINE_EPSILON)
        model.exploration_initial_eps = model.exploration_final_eps = epsilon
        model.exploration_rate = epsilon
        if isinstance(model, stable_baselines3.DQN):
            model.q_net_target.load_state_dict(model.q_net.state_dict())
            fraction = model.exploration_fraction
            model.exploration_schedule = LinearSchedule(epsilon, epsilon, fraction)
        on_levels = inner is not None and not inner.tabular
        if not isinstance(model, QLearner):  # with no anchor, only small steps are safe
            model.learning_starts = 0
            model.learning_rate = min(model.lr_schedule(1), _STOCK_RATE)
        else:
            model.anchor = self._anchor(anchoring(), record["teacher"], on_levels)
            if on_levels:
                taught = record["updates"] * record["batch_size"]
                gentle = _LEVELS_RATE_TIMES_EXAMPLES / taught if taught else math.inf
                model.learning_rate = min(model.lr_schedule(1), _LEVELS_RATE, gentle)
        model._setup_lr_schedule()

    def _anchor(
        self, held: dict[str, Any] | None, teacher: str, on_levels: bool
    ) -> dict[str, Any] | None:
        half_life = _LEVELS_HALF_LIFE if on_levels else _HALF_LIFE
        return held and {
            **held,
            "weight": _ANCHOR_WEIGHT,
            # A teacher that may be wrong has to let go, or the network could never do better.
            "half_life": None if teacher == "answer key" else half_life,
            "since": self.model._n_updates,
        }


def student_of(model: Any, env: Any, gamma: float | None, seed: int | None) -> Student:
    student: Student
    if isinstance(model, stable_baselines3.DQN | QLearner):
        if not (env is None and gamma is None and seed is None):
            raise ValueError("env, gamma and seed are for a torch module. A model has its own")
        student = ModelStudent(model)
    elif is_module(model):
        if env is None:
            raise ValueError("a torch module has no env of its own. Give it as env=")
        facts = inspect_env(env)
        gamma = 0.99 if gamma is None else gamma
        envs = VecEnvAdapter(env, idle_steps=True) if isinstance(env, VectorEnv) else env
        student = Student(
            model, facts, envs if isinstance(envs, VecEnv) else None,
            checks.probability("gamma", gamma), checks.integer("seed", seed or 0),
        )  # fmt: skip
    else:
        raise TypeError(
            f"pretrain takes a PQN, a DQN or a torch module, not {type(model).__name__}"
        )
    if isinstance(student.space, spaces.Dict | spaces.Tuple):
        raise ValueError(
            f"pretrain needs observations that are one array, not a {type(student.space).__name__}"
        )
    actions = student.facts.env.action_space
    if not isinstance(actions, spaces.Discrete):
        raise ValueError(f"pretrain needs Discrete actions, not {actions}")
    return student
