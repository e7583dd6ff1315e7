"""What the deep agents learn, and how soon: `python -m qcade.benchmarks.deep`."""
