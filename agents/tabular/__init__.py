"""Agents that keep one value for each state and action."""

from qcade.agents.tabular.agent import AGENTS, QLearning, Sarsa, TabularAgent
from qcade.agents.tabular.exploration import ConfidenceBonus, EpsilonGreedy, Softmax
from qcade.agents.tabular.population import Population
from qcade.agents.tabular.schedules import Decay

__all__ = [
    "AGENTS",
    "ConfidenceBonus",
    "Decay",
    "EpsilonGreedy",
    "Population",
    "QLearning",
    "Sarsa",
    "Softmax",
    "TabularAgent",
]
