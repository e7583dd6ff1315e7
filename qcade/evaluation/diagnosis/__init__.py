"""Why a policy falls short: the decisions that cost most, and the likely cause."""
