"""An agent of your own is `learn` and `predict`. From this folder, enter it with

qcade leaderboard --task CliffWalking --agent own_agent.py q-learning --steps 20000 --seeds 10
"""

import gymnasium as gym
import numpy as np

import qcade


class Optimist:
    """Q-learning that never explores at random, but starts out expecting too much."""

    def __init__(self, env: gym.Env, seed: int, hope: float = 10) -> None:
        self.env, self.gamma = env, 0.99
        self.q = np.full((env.observation_space.n, env.action_space.n), float(hope))
        self.state, _ = env.reset(seed=seed)

    def learn(self, steps: int) -> None:
        for _ in range(steps):
            action = self.q[self.state].argmax()
            after, reward, terminated, truncated, _ = self.env.step(action)
            target = reward + (0 if terminated else self.gamma * self.q[after].max())
            self.q[self.state, action] += 0.5 * (target - self.q[self.state, action])
            self.state = self.env.reset()[0] if terminated or truncated else after

    def predict(self, observation: int, deterministic: bool = True) -> tuple[int, None]:
        return self.q[observation].argmax(axis=-1), None


if __name__ == "__main__":
    env = gym.make("qcade/CoinGrid-v0")
    agent = Optimist(env, seed=0, hope=20)
    agent.learn(50_000)
    report = qcade.evaluate(agent, env)
    print(report, qcade.explain(agent, env), sep="\n")
