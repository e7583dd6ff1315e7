"""Run folders and datasets on disk: JSON and safetensors, so loading never executes code."""
