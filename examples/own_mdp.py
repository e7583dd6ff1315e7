"""When to repair a machine: an MDP of your own, solved and then learned."""

import gymnasium as gym

import qcade

# The states are good, worn and broken. The actions are to run it and to repair it.
P = [
    [[0.8, 0.2, 0.0], [0.0, 0.6, 0.4], [0.0, 0.0, 1.0]],
    [[1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 0.0, 0.0]],
]
R = [[10, -5], [6, -5], [0, -40]]
env = gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_arrays(P, R, start=0), max_episode_steps=200)

print(qcade.solve(env, gamma=0.95))
report = qcade.evaluate(qcade.ExpectedSarsa(env, gamma=0.95, seed=0).learn(200_000), env)
print(report)
