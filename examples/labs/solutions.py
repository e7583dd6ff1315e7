"""The labs' solutions, for lecturers. In a notebook, `%run solutions.py` fills them in."""

import numpy as np

# Lab 1


def action_values(P, v, gamma):
    q = np.zeros((len(P), len(P[0])))
    for state, action in np.ndindex(q.shape):
        for probability, next_state, reward, terminated in P[state][action]:
            future = 0 if terminated else v[next_state]
            q[state, action] += probability * (reward + gamma * future)
    return q


def value_iteration(P, gamma):
    v = np.zeros(len(P))
    while True:
        old, v = v, action_values(P, v, gamma).max(axis=1)
        if np.abs(v - old).max() <= 1e-6:
            return v


def policy_evaluation(P, policy, gamma):
    v = np.zeros(len(P))
    while True:
        old, v = v, action_values(P, v, gamma)[np.arange(len(P)), policy]
        if np.abs(v - old).max() <= 1e-6:
            return v


# Staying is worth 0.3 / (1 - γ), and the rich patch 0.7 / (1 - γ). A move is as good as staying
# where -1 + γ (0.8 × 0.7 + 0.2 × 0.3) / (1 - γ) = 0.3 / (1 - γ).
tipping_gamma = 1.3 / 1.62

# Lab 2


def epsilon_greedy(values, epsilon, rng):
    if rng.random() < epsilon:
        return rng.integers(len(values))
    return rng.choice(np.flatnonzero(values == values.max()))


def q_learning(env, q, episodes, learning_rate, gamma, epsilon, rng):
    returns = np.zeros(episodes)
    for episode in range(episodes):
        (state, _), done = env.reset(), False
        while not done:
            action = epsilon_greedy(q[state], epsilon, rng)
            next_state, reward, terminated, truncated, _ = env.step(action)
            future = 0 if terminated else q[next_state].max()
            q[state, action] += learning_rate * (reward + gamma * future - q[state, action])
            state, done = next_state, terminated or truncated
            returns[episode] += reward
    return returns


def sarsa(env, q, episodes, learning_rate, gamma, epsilon, rng):
    returns = np.zeros(episodes)
    for episode in range(episodes):
        (state, _), done = env.reset(), False
        action = epsilon_greedy(q[state], epsilon, rng)
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = epsilon_greedy(q[next_state], epsilon, rng)
            future = 0 if terminated else q[next_state, next_action]
            q[state, action] += learning_rate * (reward + gamma * future - q[state, action])
            state, action, done = next_state, next_action, terminated or truncated
            returns[episode] += reward
    return returns


# Lab 3


def make_network(features, actions):
    from torch import nn

    return nn.Sequential(
        nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, actions)
    )


def action_regrets(q_star, actions):
    return q_star.max(axis=1) - q_star[np.arange(len(actions)), actions]


def td_targets(rewards, next_q, terminated, gamma):
    return rewards + gamma * np.where(terminated, 0, next_q.max(axis=1))
