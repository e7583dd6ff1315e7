import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import qcade
from qcade import MDP, ConfidenceBonus, Decay, EpsilonGreedy, QLearning, Sarsa, Softmax
from qcade.agents.registry import tabular_kinds

both_agents = pytest.mark.parametrize("kind", [QLearning, Sarsa])
every_agent = pytest.mark.parametrize("kind", tabular_kinds().values())
every_exploration = pytest.mark.parametrize("rule", [EpsilonGreedy, Softmax, ConfidenceBonus])
GREEDY = EpsilonGreedy(0)


def world(table, limit=100):
    return gym.make("qcade/MDP-v0", mdp=MDP.from_table(table, 0), max_episode_steps=limit)


def regrets(agents, env):
    return np.array([qcade.evaluate(agent, env).regret for agent in agents])


@pytest.mark.parametrize(
    ("env_id", "q_learning", "sarsa"),
    [
        ("qcade/CoinGrid-v0", 0.25, 0.25),
        ("qcade/Mushrooms-v0", 0.01, 0.01),
        ("FrozenLake-v1", 0.02, 0.02),
        ("Taxi-v4", 0.5, 0.5),
        ("CliffWalking-v1", 0, 4),
    ],
)
def test_the_defaults_learn(env_id, q_learning, sarsa):
    env = gym.make(env_id)
    ours = regrets(QLearning.many(env, 20).learn(1_000_000), env)
    assert np.median(ours) <= q_learning
    assert np.median(regrets(Sarsa.many(env, 20).learn(1_000_000), env)) <= sarsa
    if "CoinGrid" in env_id:
        assert (ours == 0).sum() >= 19


@both_agents
@pytest.mark.parametrize("name", ["MushroomForest", "RiverSwim"])
def test_the_defaults_learn_tasks_that_never_end(kind, name):
    env = gym.make(f"qcade/{name}-v0")
    agents = kind.many(env, 20).learn(1_000_000)
    assert regrets(agents, env).max() <= 0.03 * qcade.evaluate(agents[0], env).optimal_return


@pytest.mark.parametrize(
    ("reward", "terminated", "start", "settings", "value"),
    [
        (3, False, 0, {}, 2.25 * 3 / (1 - 0.5)),
        (3, False, 0, {"exploration": EpsilonGreedy(0.1, optimism=1)}, 3 / (1 - 0.5)),
        (3, False, 0, {"exploration": EpsilonGreedy(Decay(0.2, 100_000))}, 0),
        (3, False, 0, {"gamma": 1}, 0),
        (3, False, 1, {}, 1),
        (3, True, 0, {}, 0),
        (-3, False, 0, {}, 0),
    ],
)
def test_an_optimistic_start_comes_once(reward, terminated, start, settings, value, tmp_path):
    env = world([[[(1, 0, reward, terminated)]]])
    agent = QLearning(env, **{"gamma": 0.5, "learning_rate": 0, **settings})
    agent.q[:] = start
    agent = qcade.load(qcade.save(agent.learn(999), tmp_path / "run"))
    assert agent.q.item() == start
    agent.step()
    assert agent.q.item() == agent.learn(0).learn(2000).q.item() == value


@pytest.mark.parametrize("go_on", [lambda agent: agent.learn(1), lambda agent: agent.step()])
def test_an_edit_to_the_lake_counts_at_the_next_step(go_on):
    env = gym.make("FrozenLake-v1")
    agent, lake = QLearning(env, learning_rate=1, seed=0), env.unwrapped
    for reward in (5, 7):
        for outcomes in lake.P[0].values():
            outcomes[:] = [(1.0, 15, reward, True)]
        go_on(agent)
        assert agent.episode_returns[-1] == reward
    lake.initial_state_distrib[[0, 1]] = 0, 1
    go_on(agent)
    assert agent.visits[1].sum() == 1


def test_an_edit_to_the_lake_is_saved(tmp_path):
    env = gym.make("FrozenLake-v1")
    agent = QLearning(env, seed=0).learn(20_000)
    env.unwrapped.P[0] = {action: [(1.0, 15, 9, True)] for action in range(4)}
    assert qcade.load(qcade.save(agent, tmp_path / "run")).learn(500).episode_returns[-1] == 9


def test_a_lake_that_outgrows_the_agent_is_refused():
    env = gym.make("FrozenLake-v1")
    agent, larger = QLearning(env), gym.make("FrozenLake8x8-v1").unwrapped
    env.unwrapped.P, env.unwrapped.initial_state_distrib = larger.P, larger.initial_state_distrib
    with pytest.raises(ValueError, match=r"P has \(64, 4\) states and actions"):
        agent.learn(1)


@both_agents
def test_updates_worked_by_hand(kind):
    env = world([[[(1, 1, 2, False)]], [[(1, 1, 8, True)]]])
    agent = kind(env, gamma=0.5, learning_rate=0.5)
    assert agent.learn(2).q.tolist() == [[1], [4]]
    assert agent.learn(2).q.tolist() == [[1 + 0.5 * (2 + 0.5 * 4 - 1)], [6]]
    assert (agent.episode_returns.tolist(), agent.episode_ends.tolist()) == ([10, 10], [2, 4])


@pytest.mark.parametrize(("kind", "value"), [(QLearning, 4), (Sarsa, 2)])
def test_only_sarsa_counts_its_own_exploring(kind, value):
    env = world([[[(1, 1, 0, False)]] * 2, [[(1, 1, 0, True)], [(1, 1, 4, True)]]])
    agent = kind(env, 1, Decay(1, 1), EpsilonGreedy(1), seed=0).learn(100_000)
    assert agent.q[0] == pytest.approx([value] * 2, abs=0.05)


@every_agent
@pytest.mark.parametrize("stepped", [False, True])
def test_only_termination_stops_the_bootstrap(kind, stepped):
    for ended, value in ((False, 2), (True, 1)):
        env = world([[[(1, 0, 1, ended)]]], limit=1)
        agent = kind(gym.Wrapper(env) if stepped else env, gamma=0.5, learning_rate=1)
        assert agent.learn(300).q[0, 0] == pytest.approx(value)


def test_a_rate_of_one_over_n_gives_the_mean():
    env = world([[[(0.5, 0, 1, True), (0.5, 0, 3, True)]]])
    agent = QLearning(env, learning_rate=Decay(1, 1), seed=0).learn(1000)
    assert agent.q[0, 0] == pytest.approx(agent.episode_returns.mean())


@every_agent
@every_exploration
def test_stepping_a_wrapped_env_learns_what_the_compiled_loop_does(kind, rule):
    env = gym.make("qcade/CoinGrid-v0", layout="S.C\n.HG")
    recorded = gym.wrappers.RecordEpisodeStatistics(env, buffer_length=10_000)
    compiled, stepped = (kind(e, exploration=rule(), seed=1).learn(5000) for e in (env, recorded))
    assert (compiled.compiled, stepped.compiled) == (True, False)
    np.testing.assert_array_equal(compiled.q, stepped.q)
    assert list(recorded.return_queue) == compiled.episode_returns.tolist()


@pytest.mark.parametrize(
    ("exploration", "shares"),
    [
        (EpsilonGreedy(0.3), [0.1, 0.45, 0.45]),
        (Softmax(2), np.exp([0, 1, 1]) / np.exp([0, 1, 1]).sum()),
        (Softmax(0), [0, 0.5, 0.5]),
    ],
)
def test_how_often_each_action_is_tried(exploration, shares):
    agent = QLearning(world([[[(1, 0, 1, True)]] * 3]), 1, 0, exploration, seed=0)
    agent.q[0] = [0, 2, 2]
    np.testing.assert_allclose(agent.learn(100_000).visits[0] / 100_000, shares, atol=0.006)


@every_exploration
def test_each_rule_explores_less_later_and_learns(rule):
    env = gym.make("qcade/CoinGrid-v0")
    agents = QLearning.many(env, 5, exploration=rule()).learn(1_000_000)
    assert np.median(regrets(agents, env)) <= 0.25
    returns = agents[0].episode_returns
    assert returns[2000:3000].mean() < returns[-1000:].mean()


def test_a_confidence_bonus_swims_up_the_river():
    env = gym.make("qcade/RiverSwim-v0")

    def swimmers(exploration):
        agents = QLearning.many(env, 20, gamma=0.95, exploration=exploration).learn(100_000)
        return sum(agent.policy.all() for agent in agents)

    assert qcade.solve(env, 0.95).policy.all()
    assert swimmers(EpsilonGreedy(0.1)) <= 5
    assert swimmers(ConfidenceBonus(3000)) >= 18


def test_ties_are_broken_at_random_so_every_seed_crosses_the_lake():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    assert not regrets(QLearning.many(env, 30, exploration=GREEDY).learn(50_000), env).any()


def test_a_run_that_finds_no_reward_says_what_to_change():
    env = gym.make("FrozenLake8x8-v1")
    with pytest.warns(qcade.QcadeWarning, match="never found a positive reward.*more steps"):
        QLearning(env, seed=0).learn(50)


@every_agent
def test_many_seeds_and_many_calls_change_nothing(kind):
    env = gym.make("qcade/CoinGrid-v0", slip=0.2)
    together = kind.many(env, [4, 9]).learn(20_000, evaluate_every=5000)
    alone = kind(env, seed=9).learn(7001).learn(12_999)
    np.testing.assert_array_equal(together.q[1], alone.q)
    assert not np.array_equal(*together.q)
    assert together[1].curve.steps.tolist() == [5000, 10_000, 15_000, 20_000]
    assert together[1].curve.returns[-1] == qcade.evaluate(alone, env).mean_return


def test_blackjack_tuples():
    env = gym.make("Blackjack-v1")
    agent = QLearning(env, gamma=1, seed=0).learn(30_000)
    stick, hit = 0, 1
    assert agent.predict([(20, 10, 0), (8, 10, 0)])[0].tolist() == [stick, hit]
    assert qcade.evaluate(agent, env).mean_return > -0.25  # random play earns about -0.4


def test_spaces_that_do_not_start_at_zero():
    env = gym.make("qcade/Mushrooms-v0")
    env = gym.wrappers.TransformObservation(env, lambda s: s - 5, gym.spaces.Discrete(2, start=-5))
    env = gym.wrappers.TransformAction(env, lambda a: a - 3, gym.spaces.Discrete(2, start=3))
    agent = QLearning(env, gamma=0.5, seed=0).learn(20_000)
    assert agent.predict(np.array([-5, -4]))[0].tolist() == [3, 3]


def test_sb3_evaluate_policy_accepts_them():
    agent = QLearning(gym.make("CliffWalking-v1"), seed=0).learn(100_000)
    assert evaluate_policy(agent, Monitor(gym.make("CliffWalking-v1")), 3) == (-13, 0)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda env: QLearning(env, gamma=2), "gamma"),
        (lambda env: QLearning(env, learning_rate=-1), "learning_rate"),
        (lambda env: QLearning(env, exploration=0.1), "must be an EpsilonGreedy"),
        (lambda env: EpsilonGreedy(1.5), "epsilon"),
        (lambda env: QLearning(env).learn(-1), "steps"),
        (lambda env: QLearning(env).predict(-1), "does not fit"),
        (lambda env: QLearning(gym.make("CartPole-v1")), "discrete observations"),
        (lambda env: Sarsa(gym.wrappers.TransformReward(env, lambda _: np.nan)).learn(1), "finite"),
    ],
)
def test_bad_input_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make(gym.make("FrozenLake-v1"))


def test_a_large_table_of_ones_own_is_checked_before_a_single_step():
    agent = qcade.QLearning(gym.make("qcade/CoinMaze-v0", size=101))
    agent.q = np.full_like(agent.q, np.nan)
    with pytest.raises(ValueError, match="q must be finite"):
        agent.step()
