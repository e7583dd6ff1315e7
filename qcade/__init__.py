"""Reinforcement-learning worlds with an answer key.

Importing qcade only registers its Gymnasium ids. The public names load on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from qcade.registration import register as _register

if TYPE_CHECKING:
    from qcade.agents.deep.adapter import VecEnvAdapter
    from qcade.agents.deep.dqn import DQN
    from qcade.agents.deep.pretraining import pretrain
    from qcade.agents.deep.trainer import fit
    from qcade.agents.demonstrations import Demonstrations, Episode, record
    from qcade.agents.diagnosis import Explanation, explain
    from qcade.agents.evaluation import Report, evaluate
    from qcade.agents.planning import Solution, solve
    from qcade.agents.storage import load, save
    from qcade.agents.tabular import (
        ConfidenceBonus,
        Decay,
        DoubleQLearning,
        DynaQ,
        EpsilonGreedy,
        ExpectedSarsa,
        MonteCarlo,
        QLambda,
        QLearning,
        Sarsa,
        SarsaLambda,
        Softmax,
    )
    from qcade.envs.checks import QcadeWarning
    from qcade.envs.mdp import MDP
    from qcade.plots import plot_curves, plot_errors, plot_values

__version__ = "0.1.0"

_MODULES = {
    "agents.deep.dqn": ["DQN"],
    "agents.deep.adapter": ["VecEnvAdapter"],
    "agents.deep.pretraining": ["pretrain"],
    "agents.deep.trainer": ["fit"],
    "agents.demonstrations": ["Demonstrations", "Episode", "record"],
    "agents.diagnosis": ["explain", "Explanation"],
    "plots": ["plot_curves", "plot_errors", "plot_values"],
    "envs.mdp": ["MDP"],
    "envs.checks": ["QcadeWarning"],
    "agents.planning": ["solve", "Solution"],
    "agents.evaluation": ["evaluate", "Report"],
    "agents.storage": ["save", "load"],
    "agents.tabular": [
        "QLearning",
        "Sarsa",
        "DoubleQLearning",
        "DynaQ",
        "ExpectedSarsa",
        "MonteCarlo",
        "QLambda",
        "SarsaLambda",
        "EpsilonGreedy",
        "Softmax",
        "ConfidenceBonus",
        "Decay",
    ],
}

__all__ = [
    "DQN",
    "MDP",
    "ConfidenceBonus",
    "Decay",
    "Demonstrations",
    "DoubleQLearning",
    "DynaQ",
    "Episode",
    "EpsilonGreedy",
    "ExpectedSarsa",
    "Explanation",
    "MonteCarlo",
    "QLambda",
    "QLearning",
    "QcadeWarning",
    "Report",
    "Sarsa",
    "SarsaLambda",
    "Softmax",
    "Solution",
    "VecEnvAdapter",
    "evaluate",
    "explain",
    "fit",
    "load",
    "plot_curves",
    "plot_errors",
    "plot_values",
    "pretrain",
    "record",
    "save",
    "solve",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"qcade.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'qcade' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_register()
