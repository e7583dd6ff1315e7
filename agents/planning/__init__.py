"""Exact answers for a known table: the optimum, and the worth of any policy."""

from qcade.agents.planning.solver import Solution, solve

__all__ = ["Solution", "solve"]
