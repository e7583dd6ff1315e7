"""Worlds small enough to be one table, and the two envs that run any of them."""
