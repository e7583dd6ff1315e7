"""Q-networks: DQN, the supervised trainer, and pretraining. Only this package needs torch."""
