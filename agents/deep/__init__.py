"""Q-networks and DQN."""
