"""Run folders: JSON and safetensors, so loading one never executes code."""

from qcade.agents.storage.runs import load, save

__all__ = ["load", "save"]
