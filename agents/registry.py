"""The learners by name. A new algorithm is one file, and one line here."""

import pkgutil
import sys
import warnings
from types import ModuleType
from typing import Any, NamedTuple

from qcade import checks

_TABULAR, _DQNS = "qcade.runs.tabular", "qcade.runs.dqn"
_HIGH_FOR_A_NETWORK = 0.05  # a learning rate fifty times the usual


class Learner(NamedTuple):
    """Names to import, since the networks bring in torch."""

    entry_point: str  # its class
    stored_by: str = _TABULAR  # a module, perhaps its own, with `describe` and `load`
    factory: str | None = None  # of a network: `make(env, device=, **settings)`

    @property
    def tabular(self) -> bool:
        """Whether it is a `TabularAgent`. Any other follows SB3's conventions."""
        return self.factory is None

    @property
    def kind(self) -> Any:
        return pkgutil.resolve_name(self.entry_point)

    @property
    def storage(self) -> ModuleType:
        return pkgutil.resolve_name(self.stored_by)

    def make(self, env: Any, **settings: Any) -> Any:
        return pkgutil.resolve_name(self.factory or self.entry_point)(env, **settings)


LEARNERS = {
    "q-learning": Learner("qcade.agents.tabular:QLearning"),
    "sarsa": Learner("qcade.agents.tabular:Sarsa"),
    "expected-sarsa": Learner("qcade.agents.tabular:ExpectedSarsa"),
    "double-q": Learner("qcade.agents.tabular:DoubleQLearning"),
    "sarsa-lambda": Learner("qcade.agents.tabular:SarsaLambda"),
    "q-lambda": Learner("qcade.agents.tabular:QLambda"),
    "monte-carlo": Learner("qcade.agents.tabular:MonteCarlo"),
    "dyna-q": Learner("qcade.agents.tabular:DynaQ"),
    "r-max": Learner("qcade.agents.tabular:RMax"),
    "pqn": Learner("qcade.agents.deep.pqn:PQN", "qcade.runs.pqn", "qcade.agents.deep.models:pqn"),
    "dqn": Learner("qcade.agents.deep.dqn:DQN", _DQNS, "qcade.agents.deep.models:dqn"),
    "sb3-dqn": Learner("stable_baselines3:DQN", _DQNS, "qcade.agents.deep.models:stock_dqn"),
}


def learner_named(name: Any) -> Learner:
    return LEARNERS[checks.choice("agent", name, LEARNERS)]


def name_of(agent: Any) -> str:
    """That of its class, or of the nearest base class that is listed."""
    imported = {
        learner.kind: name
        for name, learner in LEARNERS.items()
        if learner.entry_point.partition(":")[0] in sys.modules
    }
    for kind in type(agent).__mro__:
        if kind in imported:
            return imported[kind]
    raise TypeError(f"qcade saves its tabular agents, PQN and DQNs, not a {type(agent).__name__}")


def tabular_kinds() -> dict[str, Any]:
    return {name: learner.kind for name, learner in LEARNERS.items() if learner.tabular}


def with_constants(settings: dict[str, Any], tabular: bool) -> dict[str, Any]:
    """The textbook's `alpha` and `epsilon`, replaced by the settings that hold each constant.

    As on the command line, a tabular agent's `exploration` is text here.
    """
    rest, own = dict(settings), dict[str, dict[str, Any]]()
    if "alpha" in rest:
        alpha = checks.probability("alpha", rest.pop("alpha"))
        own["alpha"] = {"learning_rate": alpha}
        if not tabular and alpha >= _HIGH_FOR_A_NETWORK:
            advice = f"alpha {alpha:g} suits a tabular agent. A network needs about 0.001"
            warnings.warn(advice, checks.QcadeWarning, stacklevel=1)
    if "epsilon" in rest:
        epsilon = checks.probability("epsilon", rest.pop("epsilon"))
        ends = dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), epsilon)
        own["epsilon"] = {"exploration": f"epsilon-greedy={epsilon}"} if tabular else ends
        if rest.get("exploration") == "epsilon-greedy":  # it only names the rule
            del rest["exploration"]
    for name, meant in own.items():
        if both := meant.keys() & rest.keys():
            raise ValueError(f"give {name} or {min(both).replace('_', '-')}, not both")
        rest |= meant
    return rest
