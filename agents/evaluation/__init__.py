"""The judge: what a policy earns, and how far that is from the optimum."""

from qcade.agents.evaluation.judge import evaluate
from qcade.agents.evaluation.report import Report

__all__ = ["Report", "evaluate"]
