"""Checks the generated levels: `python -m qcade.benchmarks.platformer`."""
