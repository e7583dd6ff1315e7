"""The worlds. They know nothing of agents."""
