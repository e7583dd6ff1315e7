import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from stable_baselines3 import DQN

import qcade
from qcade import MDP, threads


class WindyLake(FrozenLakeEnv):
    def step(self, action):
        return super().step(0)


def doubled():
    return gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: 2 * reward)


def test_epsilon_greedy_on_the_cliff_earns_the_published_return():
    env = gym.make("CliffWalking-v1", max_episode_steps=10_000)
    best = qcade.solve(env, gamma=1)
    tied = best.q == best.v[:, None]
    report = qcade.evaluate(0.9 * tied / tied.sum(axis=1, keepdims=True) + 0.1 / 4, env)
    assert report.exact
    assert report.mean_return == pytest.approx(-50.80, abs=0.005)


@pytest.mark.parametrize(
    "env_id", ["qcade/CoinGrid-v0", "qcade/MushroomForest-v0", "FrozenLake-v1"]
)
def test_the_exact_return_is_what_episodes_average_to(env_id):
    env = gym.make(env_id, max_episode_steps=30)
    rng = np.random.default_rng(0)
    policy = rng.dirichlet(np.ones(env.action_space.n), env.observation_space.n)
    recorded = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=2000)
    sampled = qcade.evaluate(policy, recorded, episodes=2000, sample=True)
    assert sampled.mean_return == pytest.approx(np.mean(recorded.return_queue))
    assert sampled.interval[0] < qcade.evaluate(policy, env).mean_return < sampled.interval[1]


def test_the_optimum_may_watch_the_clock():
    # Waiting pays 1 a step, and leaving pays 5 once: best done on the last step.
    mdp = MDP.from_table([[[(1, 0, 1, False)], [(1, 0, 5, True)]]])
    report = qcade.evaluate([0], mdp, max_episode_steps=10)
    assert (report.mean_return, report.optimal_return, report.regret) == (10, 14, 4)


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 300), st.sampled_from([0, 0.1]))
def test_the_optimum_equals_plain_backward_induction(seed, period, limit, ending):
    rng, states = np.random.default_rng(seed), 3 * period

    def outcome(state):  # always into the next group of three
        return (
            0.5,
            (state + 1) % period + period * rng.integers(3),
            rng.normal(),
            rng.random() < ending,
        )

    table = [[[outcome(state), outcome(state)] for _ in range(2)] for state in range(states)]
    v = np.zeros(states)
    for _ in range(limit):
        v = [
            max(sum(p * (r + (0 if end else v[s])) for p, s, r, end in a) for a in row)
            for row in table
        ]
    report = qcade.evaluate([0] * states, MDP.from_table(table, 0), max_episode_steps=limit)
    assert report.optimal_return == pytest.approx(v[0])


def test_the_zero_of_the_score():
    def score(policy, *rewards):
        table = [
            [[(1, 1 - s, reward, False) for reward in [r]] for r in row]
            for s, row in enumerate(rewards)
        ]
        return qcade.evaluate(policy, MDP.from_table(table, 0), max_episode_steps=2).score

    assert score([0, 0], [4, 0], [0, 2]) == 0  # the best constant action, above random's 3
    assert score([1, 1], [4, 0], [0, 2]) == -1
    assert score([0, 1], [4, 0], [0, 2]) == 1
    assert score([1, 1], [4, 0], [2, 0]) == -1  # a constant action is optimal, so random is 0
    assert score([1, 1], [4, 4], [2, 2]) is None


def test_an_env_with_no_limit_is_judged_at_200_steps():
    report = qcade.evaluate(np.zeros(48, int), gym.make("CliffWalking-v1"))
    assert report.mean_return == -200
    assert "cut at 200 steps" in str(report)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (doubled, "TransformReward"),
        (WindyLake, "its own step"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger"),
    ],
)
def test_a_table_speaks_only_when_it_is_the_whole_truth(make, cause):
    env = make()
    with pytest.raises(ValueError, match=cause):
        qcade.solve(env)
    report = qcade.evaluate(np.zeros(env.observation_space.n, int), env, episodes=5)
    assert (report.exact, report.regret) == (False, None)
    assert not qcade.QLearning(env).compiled


def test_a_wrapped_env_is_sampled_through_its_wrapper():
    report = qcade.evaluate(qcade.solve(gym.make("FrozenLake-v1")), doubled())
    assert report.interval[0] < 2 * 0.7402 < report.interval[1]


@pytest.mark.parametrize("obs", ["index", "features", "pixels"])
def test_a_network_is_judged_exactly(obs):
    env = gym.make("qcade/CoinGrid-v0", obs=obs, layout="S.C\n..G", max_episode_steps=20)
    model = DQN("CnnPolicy" if obs == "pixels" else "MlpPolicy", env, buffer_size=1, seed=0)
    report = qcade.evaluate(model, env)
    assert report.exact
    assert report.mean_return == qcade.evaluate(model, env, sample=True, episodes=1).mean_return


def test_an_agent_that_takes_no_batches():
    class Plain:
        def predict(self, observation, deterministic=False):
            return (1 if observation == 0 else 0), None

    report = qcade.evaluate(Plain(), gym.make("qcade/Mushrooms-v0"))
    assert (report.exact, report.regret) == (True, 0)


def test_a_limit_too_short_for_the_goal_is_reported():
    env = gym.make("qcade/CoinGrid-v0", layout="S....G", max_episode_steps=4)
    with pytest.warns(qcade.QcadeWarning, match="goal is at least 5 steps away"):
        assert "too short" in str(qcade.evaluate(np.ones(6, int), env))


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (np.zeros(15, int), r"shape \(16,\)"),
        (np.full(16, 4), "from 0 to 3"),
        (np.zeros(16), "integers"),
        (np.ones((4, 16)), r"transposed.*not \(16, 4\)"),
        (np.full((16, 4), np.nan), "NaN"),
    ],
)
def test_a_bad_policy_is_refused(policy, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.evaluate(policy, gym.make("FrozenLake-v1"))


@pytest.mark.parametrize("period", [1, 2])
def test_a_table_that_is_shared_among_cores_agrees_with_plain_matrices(period, monkeypatch):
    rng, states, limit = np.random.default_rng(0), 120_000, 31
    rows = np.repeat(np.arange(states), 4)

    def moves():
        after = rng.integers(states // period, size=len(rows)) * period + (rows + 1) % period
        return sparse.csr_array((np.full(len(rows), 0.25), (rows, after)), shape=(states, states))

    P, R = [moves(), moves()], rng.normal(size=(states, 2))
    policy, (own, best) = rng.dirichlet([1, 1], states), np.zeros((2, states))
    for _ in range(limit):
        own = (policy * (R + np.column_stack([p @ own for p in P]))).sum(axis=1)
        best = (R + np.column_stack([p @ best for p in P])).max(axis=1)

    def figures(cores):
        monkeypatch.setattr(threads, "cores", lambda: cores)
        report = qcade.evaluate(policy, MDP.from_arrays(P, R, start=0), limit)
        return report.mean_return, report.optimal_return

    assert figures(1) == figures(3) == pytest.approx((own[0], best[0]), rel=1e-10)
