"""SARSA against Q-learning on the cliff: one earns more while learning, the other ends better."""

import gymnasium as gym

import qcade

env = gym.make("CliffWalking-v1")
settings = {"gamma": 1, "learning_rate": 0.1, "exploration": qcade.EpsilonGreedy(0.1)}
groups = {
    name: kind.many(env, 30, **settings).learn(40_000, evaluate_every=1000)
    for name, kind in (("SARSA", qcade.Sarsa), ("Q-learning", qcade.QLearning))
}
for name, (agent, *_) in groups.items():
    report = qcade.evaluate(agent, env)
    earned = agent.episode_returns[-500:].mean()
    print(f"{name}: {earned:.0f} an episode while learning, and {report.mean_return:.0f} after")
qcade.plot_curves(groups, env).savefig("cliff.png")
