"""The checks of the lab on Q-learning and SARSA."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import qcade
from qcade.labs.checking import Wrong, exercise, expect, numbers
from qcade.tutor.rules import TITLES

_EPISODES, _LEARNING_RATE, _GAMMA, _EPSILON = 300, 0.3, 0.9, 0.4
_DRAWS = 4000

# Action values, epsilon, each action's share of the choices by hand, and a hint.
_CHOICES: list[tuple[list[float], float, list[float], str]] = [
    ([-3, -1, -2, -5], 0.0, [0, 1, 0, 0], "Without exploring, it takes the best action."),
    ([5, 1, 2], 1.0, [1 / 3] * 3, "It explores among all the actions, the best one included."),
    ([1, 2, 4, 3], 0.4, [0.1, 0.1, 0.7, 0.1], "Epsilon is the chance that it explores."),
    ([7, 0, 7, 0], 0.0, [0.5, 0, 0.5, 0], "Break ties at random: argmax takes the first."),
]
_RULES = {
    "q-learning": "Q-learning looks ahead to the best action in the next state.",
    "sarsa": "SARSA looks ahead to the very action that it then takes in the next state.",
}


@exercise
def epsilon_greedy(answer: Callable[..., Any]) -> None:
    rng = np.random.default_rng(0)
    for values, epsilon, shares, hint in _CHOICES:
        case = f"With the values {values} and epsilon {epsilon:g}"
        chosen = [answer(np.array(values, float), epsilon, rng) for _ in range(_DRAWS)]
        actions = np.array([numbers(action, (), case) for action in chosen])
        found = (actions[:, None] == np.arange(len(values))).mean(axis=0)
        if not np.isin(actions, range(len(values))).all():
            raise Wrong(f"{case}, it should return an action's number, from 0 to {len(found) - 1}.")
        if np.abs(found - shares).max() > 0.04:  # five standard errors
            raise Wrong(
                f"{case}, the actions' shares should be {np.round(shares, 2).tolist()}, "
                f"and yours are {found.round(2).tolist()}.\n{hint}"
            )


@exercise
def q_learning(answer: Callable[..., Any]) -> None:
    _check_loop(answer, "q-learning")


@exercise
def sarsa(answer: Callable[..., Any]) -> None:
    _check_loop(answer, "sarsa")


def _check_loop(loop: Callable[..., Any], rule: str) -> None:
    """With values in terminal states, and episodes that end in both ways, each bug shows."""
    world = gym.make("qcade/FourByThree-v0", max_episode_steps=12)
    world.reset(seed=0)
    rng = np.random.default_rng(0)
    q = rng.uniform(-1, 1, (12, 4))
    tutor = qcade.Tutor(world, q, gamma=_GAMMA)
    episodes = _Episodes(tutor, q)
    returns = loop(episodes, q, _EPISODES, _LEARNING_RATE, _GAMMA, _EPSILON, rng)
    if len(episodes.returns) != _EPISODES:
        raise Wrong(f"Asked for {_EPISODES} episodes in `env`, it ended {len(episodes.returns)}.")
    report = tutor.report()
    if report.bugs:
        raise Wrong(f"The tutor found {report.bugs[0]}")
    if episodes.explored < tutor.steps * _EPSILON / 2:
        raise Wrong("It hardly explores. Choose each action by epsilon_greedy.")
    if report.rule != rule:
        seen = TITLES.get(report.rule, "no rule that it knows")
        raise Wrong(f"The tutor sees {seen}. {_RULES[rule]}")
    if report.decay or not np.isclose(report.learning_rate or 0, _LEARNING_RATE):
        raise Wrong(f"Given a learning rate of {_LEARNING_RATE}, the tutor sees this:\n{report}")
    hint = "Return each episode's sum of rewards, with no discount."
    expect(returns, episodes.returns, f"After {_EPISODES} episodes", hint)


class _Episodes(gym.Wrapper):
    """Keeps the returns, counts the actions that are not greedy, and stops a loop that runs on."""

    def __init__(self, env: gym.Env, q: np.ndarray) -> None:
        super().__init__(env)
        self.returns: list[float] = []
        self.explored, self._q, self._earned = 0, q, 0.0
        self._state: int | None = None

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._state, self._earned = result[0], 0.0
        return result

    def step(self, action: Any) -> Any:
        if self._state is None:
            raise Wrong(
                "It takes a step with no episode under way. An episode begins with reset, and is "
                "over once it is terminated or truncated."
            )
        self.explored += self._q[self._state, action] < self._q[self._state].max()
        result = self._state, reward, terminated, truncated, _ = self.env.step(action)
        self._earned += float(reward)
        if terminated or truncated:
            self._state = None
            self.returns.append(self._earned)
        return result
