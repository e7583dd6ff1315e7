"""Learn a map of your own, and draw what was learned."""

from pathlib import Path

import gymnasium as gym

import qcade

env = gym.make("qcade/CoinGrid-v0", layout=Path(__file__).with_name("maze.txt"), slip=0.1)
agent = qcade.QLearning(env, seed=0).learn(2_000_000)
report = qcade.evaluate(agent, env)
print(report)
qcade.plot_values(agent, env).savefig("values.png")
