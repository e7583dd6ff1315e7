import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qcade
from qcade import MDP, EpsilonGreedy, QLearning, Sarsa

pytestmark = pytest.mark.filterwarnings("ignore::qcade.QcadeWarning")

SPOILED = {
    "reward never found": ("FrozenLake8x8-v1", {}, {}, 300),
    "actions hardly tried": ("qcade/Mushrooms-v0", {}, {"exploration": EpsilonGreedy(0)}, 200_000),
    "gamma": ("qcade/Mushrooms-v0", {}, {"gamma": 0.5}, 200_000),
    "learning rate": ("FrozenLake-v1", {}, {"learning_rate": 0.9}, 500_000),
    "greedy loop": ("FrozenLake-v1", {"is_slippery": False}, {"gamma": 1}, 500_000),
}


@pytest.mark.parametrize("cause", SPOILED)
@pytest.mark.parametrize("bare", [False, True])
def test_a_spoiled_run_gets_its_cause(cause, bare):
    env_id, arguments, spoiling, steps = SPOILED[cause]
    env = gym.make(env_id, **arguments)
    agents = QLearning.many(env, 10, **spoiling).learn(steps)
    causes = [qcade.explain(a.q if bare else a, env, a.gamma).cause for a in agents]
    # A seed may be lucky and solve the world, or be spoiled in a second way too.
    assert causes.count(cause) >= max(5, 0.8 * sum(map(bool, causes))), causes


@pytest.mark.parametrize(
    "env_id", ["qcade/CoinGrid-v0", "qcade/Mushrooms-v0", "FrozenLake-v1", "Taxi-v4"]
)
def test_a_healthy_run_gets_none(env_id):
    env = gym.make(env_id)
    assert qcade.explain(QLearning(env, seed=0).learn(1_000_000), env).cause is None


def test_sarsa_on_the_cliff_is_told_of_its_exploring():
    env = gym.make("CliffWalking-v1")
    agent = Sarsa(env, exploration=EpsilonGreedy(0.1), seed=0).learn(500_000)
    assert qcade.explain(agent, env).cause == "exploration"


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 60), st.sampled_from([0, 0.2]), st.integers(1, 3))
def test_the_parts_add_up_to_the_regret(seed, limit, noise, period):
    rng, states = np.random.default_rng(seed), np.arange(6)
    P = rng.random((3, 6, 6)) ** 4 * ((states - states[:, None] - 1) % period == 0)
    terminal = [5] if seed % 2 else []
    R = rng.normal(size=(6, 3))
    R[terminal] = 0
    mdp = MDP.from_arrays(P / P.sum(axis=2, keepdims=True), R, 0, terminal)
    env = gym.make("qcade/MDP-v0", limit, mdp=mdp.with_noise(noise))
    q = rng.random((6, 3))
    parts = qcade.explain(q, env).parts
    assert parts.min() >= 0
    assert parts.sum() == pytest.approx(qcade.evaluate(q.argmax(axis=1), env).regret, abs=1e-9)


def test_a_students_dict_names_the_decision_that_skips_the_coin():
    env = gym.make("qcade/CoinGrid-v0", layout="CSG")
    explanation = qcade.explain({(1, 1): 9.0}, env)
    assert explanation.decisions == [(8, 1, "row 0, column 1, 0 of 1 coins taken", "right", "left")]
    assert "right, where left is better" in str(explanation)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (np.zeros((3, 2)), r"shape \(2, 2\)"),
        ([[np.nan, 0], [0, 0]], "NaN"),
        ({-1: [0, 0]}, "entry for -1"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.explain(table, gym.make("qcade/Mushrooms-v0"))


def test_the_step_that_loses_a_level():
    class Runner:
        def predict(self, observation, deterministic):
            return 3, None

    env = gym.make("qcade/Platformer-v0", layout="S.......G\n####..###", render_mode="rgb_array")
    explanation = qcade.explain(Runner(), env)
    assert explanation.cause == "level lost"
    assert explanation.regret == pytest.approx(qcade.evaluate(Runner(), env).regret)
    assert explanation.decisions[0].cost > 10  # the flag
    env.reset(seed=0)
    for _ in range(explanation.parts.argmax()):
        env.step(3)
    np.testing.assert_array_equal(explanation.frame, env.render())


def test_a_map_without_a_goal_is_named():
    env = gym.make("FrozenLake-v1", desc=["SF", "FH"])
    assert "the map has none" in qcade.explain(np.zeros((4, 4)), env).advice


def test_gamma_is_read_off_a_table_only_where_it_shows():
    env = gym.make("qcade/CoinGrid-v0")
    assert "for gamma=0.5 earns" in qcade.explain(qcade.solve(env, 0.5).q, env).advice
    assert qcade.explain([[1, -1], [1, -1]], gym.make("qcade/Mushrooms-v0")).cause != "gamma"


@pytest.mark.parametrize("exploration", [EpsilonGreedy(), EpsilonGreedy(0.1)])
@pytest.mark.parametrize("learning_rate", [None, 0.1, 0.5])
def test_a_plain_table_from_sarsa_is_not_told_to_explore_more(exploration, learning_rate):
    env = gym.make("CliffWalking-v1")
    agents = Sarsa.many(env, 5, exploration=exploration, learning_rate=learning_rate).learn(200_000)
    causes = {qcade.explain(agent.q, env, 0.99).cause for agent in agents}
    assert causes <= {"unknown", "greedy loop"}


@pytest.mark.parametrize(
    "env_id", ["CliffWalking-v1", "FrozenLake-v1", "qcade/CoinGrid-v0", "Taxi-v4"]
)
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_noise_gets_no_cause_but_what_can_be_seen(env_id, draw):
    env = gym.make(env_id)
    shape = env.observation_space.n, env.action_space.n
    tables = [getattr(np.random.default_rng(seed), draw)(shape) for seed in range(6)]
    tables += [(3 * q).round() for q in tables]  # in which many entries are alike
    assert {qcade.explain(q, env).cause for q in tables} <= {"unknown", "greedy loop"}


@pytest.mark.parametrize(
    ("desc", "limit", "why"),
    [(["SFH", "FHF", "HFG"], 100, "no way leads"), (["SFH", "FFH", "HHG"], 100, "no way leads"),
     (["SFFFFFG"], 5, "6 steps away, and the time limit is 5")],
)  # fmt: skip
def test_a_goal_out_of_reach_is_named(desc, limit, why):
    env = gym.make("FrozenLake-v1", limit, desc=desc)
    with pytest.warns(qcade.QcadeWarning) as warned:
        agent = QLearning(env, seed=0).learn(1000)
    assert not any("more steps" in str(warning.message) for warning in warned)
    explanation = qcade.explain(agent, env)
    assert explanation.cause == "no goal in reach"
    assert why in explanation.advice


@pytest.mark.parametrize(
    ("layout", "limit", "advice"),
    [
        ("0 . S -5", 3, None),
        ("1 . S -5", 3, None),
        ("1 . S -5", 2, "the nearest is 3 steps away"),
        ("1 # S -5", 50, "no way leads to one"),
        ("G # S . 0", 50, None),
    ],
)
def test_exits_are_goals_and_those_that_pay_come_first(layout, limit, advice):
    env = gym.make("qcade/CoinGrid-v0", layout=layout, edges="wall", max_episode_steps=limit)
    explanation = qcade.explain(qcade.solve(env), env)
    assert (explanation.cause == "no goal in reach") == bool(advice)
    assert (advice or "") in explanation.advice


def test_a_reward_behind_an_untried_action_is_put_down_to_exploring():
    """State 0 can stop for 1, or walk on through 1 and 2 to a 5. It never took the last step."""
    stop, walk = [(1.0, 3, 1.0, True)], [[(1.0, 1, 0.0, False)], [(1.0, 2, 0.0, False)]]
    # A poor gamble in state 0 has shown it a 5, so no reward is new to it.
    P = [[stop, walk[0], [(0.1, 3, 5.0, True), (0.9, 3, -1.0, True)]]]
    P += [[[(1.0, 3, -1.0, True)], walk[1], [(1.0, 3, -1.0, True)]]]
    P += [[[(1.0, 3, 0.5, True)], [(1.0, 3, 5.0, True)], [(1.0, 3, -1.0, True)]], None]
    env = gym.make("qcade/MDP-v0", mdp=MDP.from_table(P, 0))
    q = np.array([[1, 0.405, -0.4], [-1, 0.45, -1], [0.5, 0, -1], [0, 0, 0]])  # at γ = 0.9
    explanation = qcade.explain(q, env, 0.9)
    assert explanation.decisions[0][:2] == (4, 0)
    assert explanation.cause == "actions hardly tried"
    assert "further along" in explanation.advice
    q[0, 1], q[1, 1], q[2, 1] = 0.9, 4.5, 5  # all are tried and fit, but for the one in state 0
    assert "further along" not in qcade.explain(q, env, 0.9).advice


@pytest.mark.parametrize("spoil", ["gamma", "lag"])
@pytest.mark.parametrize(
    ("env_id", "arguments"), [("qcade/FourByThree-v0", {}), ("qcade/CoinGrid-v0", {"slip": 0.1})]
)
def test_a_table_with_no_noise_is_not_told_to_lower_its_learning_rate(env_id, arguments, spoil):
    """Exact values at a low γ, or after only three sweeps. A little jitter hides their γ."""
    env = gym.make(env_id, **arguments)
    if spoil == "gamma":
        q = qcade.solve(env, 0.7).q
    else:
        q = next(each.q for each in qcade.sweeps(env, 0.99) if each.number == 3)
    q = q + np.random.default_rng(0).normal(0, 0.01, q.shape) * (q != 0)
    assert qcade.explain(q, env).cause not in (None, "learning rate")


def test_action_noise_gets_the_same_diagnosis_as_when_it_is_written_out():
    noisy = gym.make("qcade/CoinGrid-v0").unwrapped.mdp.with_noise(0.1)
    env, spelled = (
        gym.make("qcade/MDP-v0", 100, mdp=each)
        for each in (noisy, MDP.from_table(noisy.P, noisy.start))
    )
    agent = QLearning(env, learning_rate=0.9, exploration=EpsilonGreedy(0.3), seed=0)
    assert qcade.explain(agent.learn(500_000), env).cause == "learning rate"
    for q, cause in (agent.q, "learning rate"), (qcade.solve(env, 0.5).q, "gamma"):
        found = qcade.explain(q, env)
        assert (found.cause, found.advice) == (cause, qcade.explain(q, spelled).advice)
