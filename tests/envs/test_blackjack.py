import itertools

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.evaluation.inspection import inspect_env

RULES = [{"sab": False}, {"sab": False, "natural": True}, {"sab": True, "natural": True}]
STICK_ON_20 = {
    seen: int(seen[0] < 20) for seen in itertools.product(range(4, 22), range(1, 11), (False, True))
}


def optimum(**rules):
    env = gym.make("Blackjack-v1", **rules)
    return qcade.evaluate(qcade.solve(env, 1), env).optimal_return


def test_the_optimum_under_each_rule():
    plain, natural, dealer_natural = optimum(sab=False), 8 / 169, 8 / 169
    assert plain == pytest.approx(-0.04656, abs=5e-6)
    # A natural ties with the dealer's 21. Under `sab`, it ties with a natural only.
    ties = 2 * (plain + natural / 2 - optimum(sab=False, natural=True)) / natural
    assert optimum(sab=True) == pytest.approx(plain + natural * (ties - dealer_natural))


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_real_play_follows_the_model(rules):
    env, rng = gym.make("Blackjack-v1", **rules), np.random.default_rng(0)
    key = inspect_env(env).require_key()
    env.reset(seed=0)
    surprise, natural_surprise = [], []
    for _ in range(6000):
        (observation, _), ended = env.reset(), False
        while not ended:
            assert key.observe(key.state()[None]) == [observation]
            action, is_natural = int(rng.random() < 0.3), sorted(env.unwrapped.player) == [1, 10]
            outcomes = key.mdp.outcomes(key.s, action)
            observation, reward, ended, *_ = env.step(action)
            assert (key.s, reward, ended) in [each[1:] for each in outcomes]
            expected = sum(chance * paid for chance, _, paid, _ in outcomes)
            (natural_surprise if is_natural else surprise).append(reward - expected)
    for each in (surprise, natural_surprise):
        assert abs(np.mean(each)) < 4 * np.std(each) / len(each) ** 0.5


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_policies_go_by_observation(rules):
    env = gym.make("Blackjack-v1", **rules)
    report = qcade.evaluate(STICK_ON_20, env)
    table = np.zeros((32, 11, 2), int)
    table[:20] = 1
    assert report.exact
    assert "upper bound" not in str(report)
    for same in (lambda seen: int(seen[0] < 20), table.ravel()):
        assert qcade.evaluate(same, env).mean_return == pytest.approx(report.mean_return)
    low, high = qcade.evaluate(STICK_ON_20, env, episodes=3000, sample=True).interval
    assert low - 0.02 < report.mean_return < high + 0.02
    assert " against " in str(qcade.explain(STICK_ON_20, env))
    # Sutton and Barto, figure 5.2.
    best, hands = qcade.solve(env, 1), [(12, 3, 0), (12, 4, 0), (18, 8, 1), (18, 9, 1), (21, 1, 1)]
    assert [best.predict(hand)[0] for hand in hands] == [1, 0, 0, 1, 0]


def test_an_agent_learns_it_by_observation_and_is_stored(tmp_path):
    env = gym.make("Blackjack-v1")
    agent = qcade.QLearning(env, gamma=1, seed=0).learn(500_000, evaluate_every=500_000)
    in_parts = qcade.QLearning(env, gamma=1, seed=0).learn(499_999)
    in_parts.step()
    np.testing.assert_array_equal(agent.q, in_parts.q)
    report = qcade.evaluate(agent, env)
    assert agent.q.shape == (704, 2)
    assert 0 < report.regret < 0.02
    assert agent.curve.returns[-1] == pytest.approx(report.mean_return)
    assert qcade.explain(agent, env).decisions
    loaded = qcade.load(qcade.save(agent, tmp_path / "run"))
    assert qcade.evaluate(loaded, env).regret == report.regret
    assert loaded.learn(10).steps == 500_010
    with pytest.raises(ValueError, match="different world"):
        qcade.load(tmp_path / "run", gym.make("Blackjack-v1", sab=False))
