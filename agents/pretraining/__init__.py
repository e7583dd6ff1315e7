"""Supervised learning, and pretraining a Q-network from an answer key, a teacher or a dataset."""
