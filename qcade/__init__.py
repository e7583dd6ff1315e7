"""Reinforcement-learning worlds with an answer key.

Importing qcade only registers its Gymnasium ids. The public names load on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from qcade.envs.registration import register as _register

if TYPE_CHECKING:
    from qcade.agents.deep.adapter import VecEnvAdapter
    from qcade.agents.deep.dqn import DQN
    from qcade.agents.pretraining.pretrain import pretrain
    from qcade.agents.pretraining.supervised import fit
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
    from qcade.checks import QcadeWarning
    from qcade.evaluation import Report, evaluate
    from qcade.evaluation.diagnosis import Explanation, explain
    from qcade.mdp import Solution, solve
    from qcade.mdp.core import MDP
    from qcade.plots import plot_curves, plot_errors, plot_values
    from qcade.runs import load, save
    from qcade.runs.demonstrations import Demonstrations, Episode, record

__version__ = "0.1.0"

_MODULES = {
    "agents.deep.dqn": ["DQN"],
    "agents.deep.adapter": ["VecEnvAdapter"],
    "agents.pretraining.pretrain": ["pretrain"],
    "agents.pretraining.supervised": ["fit"],
    "runs.demonstrations": ["Demonstrations", "Episode", "record"],
    "evaluation.diagnosis": ["explain", "Explanation"],
    "plots": ["plot_curves", "plot_errors", "plot_values"],
    "mdp.core": ["MDP"],
    "checks": ["QcadeWarning"],
    "mdp": ["solve", "Solution"],
    "evaluation": ["evaluate", "Report"],
    "runs": ["save", "load"],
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
