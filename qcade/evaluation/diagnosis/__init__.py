"""Why a policy falls short: the decisions that cost most, and the likely cause."""

from qcade.evaluation.diagnosis.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
