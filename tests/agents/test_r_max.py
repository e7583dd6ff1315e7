import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP, RMax
from qcade.agents.tabular import empirical_model
from qcade.benchmarks.leaderboard.references import references_of
from qcade.benchmarks.leaderboard.tasks import TRACKS
from qcade.evaluation.inspection import inspect_env


def world(table, limit=100):
    return gym.make("qcade/MDP-v0", mdp=MDP.from_table(table, 0), max_episode_steps=limit)


def after_a_change(before, after, steps, seed=0):
    agent = RMax(before, seed=seed)
    agent.learn_quietly(steps)
    agent.facts = inspect_env(after)
    agent.learn_quietly(steps)
    return agent


def test_it_scores_on_the_finite_track_with_a_tenth_of_the_steps():
    scores = []
    for task in TRACKS["finite"]:
        best = references_of(task)[bool(task.later)]
        for seed in range(3):
            earned = after_a_change(task.make(), task.make(True), 25_000, seed).greedy_return()
            scores.append((earned - best.zero) / (best.optimum - best.zero))
    assert np.mean(scores) >= 0.97


def test_without_chance_q_becomes_exact():
    env = gym.make("CliffWalking-v1")
    agent = RMax(env, seed=0).learn(5000)
    np.testing.assert_allclose(agent.q[:37], qcade.solve(env).q[:37], atol=1e-5)


def test_its_model_holds_the_mean_of_what_happened():
    outcomes = [(0.5, 0, 1, True), (0.3, 0, 7, True), (0.2, 0, 0, False)]
    agent = RMax(world([[outcomes]], limit=1), gamma=0, seed=0).learn(1024)
    assert agent.q.item() == pytest.approx(agent.episode_returns.mean(), rel=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_it_opens_a_lock_that_random_play_never_would(scale):
    keys = np.random.default_rng(0).integers(2, size=40)
    lock = [[[(1, 0, 0.01 * scale * (s == 0), False)]] * 2 for s in range(40)]
    for state, key in enumerate(keys):
        lock[state][key] = [(1, min(state + 1, 39), scale * (state == 39), False)]
    assert RMax(world(lock), seed=0).learn(10_000).policy.tolist() == keys.tolist()


def test_it_explores_the_first_action_of_an_episode():
    arms = [[(chance, 0, 1, True), (1 - chance, 0, 0, True)] for chance in (0.4, 0.5, 0.3)]
    for agent in RMax.many(world([arms]), 10).learn(20_000):
        assert agent.policy.item() == agent.visits.argmax() == 1


def test_it_swims_up_a_long_river():
    env = gym.make("qcade/RiverSwim-v0", states=15)
    assert all(agent.policy.all() for agent in RMax.many(env, 5).learn(30_000))


@pytest.mark.parametrize(("before", "after"), [(".####", "####."), (".####", ".###.")])
def test_it_finds_a_way_that_opens(before, after):
    def maze(wall):
        return gym.make("qcade/CoinGrid-v0", layout=["....G", wall, "....S"], edges="wall")

    agent = after_a_change(maze(before), maze(after), 20_000)
    assert qcade.evaluate(agent, maze(after)).regret == 0


def test_a_world_that_stays_the_same_is_not_forgotten():
    agent = RMax(gym.make("FrozenLake-v1"), seed=0).learn(500_000)
    np.testing.assert_array_equal(agent.memory["tries"], agent.visits)


def test_a_full_model_keeps_room_for_every_pair(monkeypatch):
    monkeypatch.setattr(empirical_model, "MOST_OUTCOMES", 0)
    anywhere = [[[(0.05, s, reward, False) for s in range(20)] for reward in (1, 2)]] * 20
    agent = RMax(world(anywhere), gamma=0.5, seed=0).learn(5000)
    assert agent.memory["used"].tolist() == [4 * 40, 40]
    np.testing.assert_allclose(agent.q, [[3, 4]] * 20, atol=0.01)


def test_a_model_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(empirical_model, "MOST_PAIRS", 3)
    with pytest.raises(ValueError, match="4 pairs passes the limit"):
        RMax(gym.make("qcade/Mushrooms-v0"))


def test_a_saved_model_with_a_loop_of_links_is_refused(tmp_path):
    agent = RMax(gym.make("qcade/Mushrooms-v0")).learn(100)
    agent.memory["older_of_pair"][1] = 1
    with pytest.raises(ValueError, match="older_of_pair holds a value out of range"):
        qcade.load(qcade.save(agent, tmp_path / "run"))


def test_a_saved_model_leaves_out_its_empty_room(tmp_path):
    agent = RMax(gym.make("qcade/CoinGrid-v0", layout="SG" + "." * 400), seed=0).learn(1000)
    folder = qcade.save(agent, tmp_path / "run")
    held = sum(array.nbytes for array in agent.memory.values())
    assert sum(path.stat().st_size for path in folder.iterdir()) < held / 20
    np.testing.assert_equal(qcade.load(folder).memory, agent.memory)
