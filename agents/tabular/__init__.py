"""Agents that keep one value for each state and action."""

from qcade.agents.tabular.agent import TabularAgent
from qcade.agents.tabular.dyna import DynaQ
from qcade.agents.tabular.exploration import ConfidenceBonus, EpsilonGreedy, Softmax
from qcade.agents.tabular.monte_carlo import MonteCarlo
from qcade.agents.tabular.one_step import DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from qcade.agents.tabular.population import Population
from qcade.agents.tabular.r_max import RMax
from qcade.agents.tabular.schedules import Decay
from qcade.agents.tabular.traces import QLambda, SarsaLambda

__all__ = [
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
    "RMax",
    "Sarsa",
    "SarsaLambda",
    "Softmax",
    "TabularAgent",
]
