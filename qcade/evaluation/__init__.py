"""The judge: what a policy earns, and how far that is from the optimum."""

from qcade.evaluation.evaluator import evaluate
from qcade.evaluation.report import Report

__all__ = ["Report", "evaluate"]
