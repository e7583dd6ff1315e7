"""Run folders: JSON and safetensors, so loading one never executes code."""

from qcade.runs.saving import DEEP_AGENTS, SavedRun, facts_of_agent, load, save

__all__ = ["DEEP_AGENTS", "SavedRun", "facts_of_agent", "load", "save"]
