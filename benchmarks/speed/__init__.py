"""Times qcade beside its peers: `python -m qcade.benchmarks.speed`."""
