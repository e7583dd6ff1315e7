"""Agents that keep one value for each state and action."""

from qcade.agents.tabular.agent import TabularAgent
from qcade.agents.tabular.dyna import DynaQ
from qcade.agents.tabular.exploration import ConfidenceBonus, EpsilonGreedy, Softmax
from qcade.agents.tabular.monte_carlo import MonteCarlo
from qcade.agents.tabular.one_step import DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from qcade.agents.tabular.population import Population
from qcade.agents.tabular.schedules import Decay
from qcade.agents.tabular.traces import QLambda, SarsaLambda

_KINDS = (QLearning, Sarsa, ExpectedSarsa, DoubleQLearning, SarsaLambda, QLambda, MonteCarlo, DynaQ)
AGENTS: dict[str, type[TabularAgent]] = {kind.name: kind for kind in _KINDS}

__all__ = [
    "AGENTS",
    "ConfidenceBonus",
    "Decay",
    "DoubleQLearning",
    "DynaQ",
    "EpsilonGreedy",
    "ExpectedSarsa",
    "MonteCarlo",
    "Population",
    "QLambda",
    "QLearning",
    "Sarsa",
    "SarsaLambda",
    "Softmax",
    "TabularAgent",
]
