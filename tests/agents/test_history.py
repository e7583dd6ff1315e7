"""The episode history of a long run."""

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.agents.tabular import history


def learner(wrap=False):
    env = gym.make("qcade/MaximisationBias-v0")
    return qcade.QLearning(gym.Wrapper(env) if wrap else env, seed=0)


def assert_blocks_of(whole, agent):
    last = np.cumsum(agent.episode_counts) - 1
    assert last[-1] + 1 == agent.episodes == len(whole.episode_returns)
    np.testing.assert_array_equal(agent.episode_ends, whole.episode_ends[last])
    totals = np.cumsum(agent.episode_returns * agent.episode_counts)
    np.testing.assert_allclose(totals, np.cumsum(whole.episode_returns)[last], atol=1e-9)


def test_two_million_episodes_are_whole_and_more_take_no_more_room():
    mdp = qcade.MDP.from_table([[[(1, 0, 3, True)]]], 0)
    agent = qcade.QLearning(gym.make("qcade/MDP-v0", mdp=mdp)).learn(2_000_000)
    np.testing.assert_array_equal(agent.episode_ends, np.arange(1, 2_000_001))
    agent.learn(7_000_003)
    assert sum(array.nbytes for array in agent.history) == 32_000_000
    assert agent.episode_ends[[0, 1, -2, -1]].tolist() == [8, 16, 9_000_000, 9_000_003]
    assert agent.episode_counts[[0, -1]].tolist() == [8, 3]
    assert (agent.episode_returns == 3).all()


@pytest.mark.parametrize("wrap", [False, True])
def test_blocks_hold_the_means_of_their_episodes(wrap, monkeypatch):
    whole = learner(wrap).learn(5003)
    monkeypatch.setattr(history, "MOST_ENTRIES", 100)
    agent = learner(wrap).learn(5003)
    assert 50 < len(agent.episode_ends) <= 100
    assert_blocks_of(whole, agent)


def test_resuming_within_a_block_is_exact(monkeypatch, tmp_path):
    monkeypatch.setattr(history, "MOST_ENTRIES", 100)
    resumed = qcade.load(qcade.save(learner().learn(1237), tmp_path / "run"))
    assert resumed.episode_counts[-1] < resumed.episode_counts[0]
    resumed.learn(3000).step()
    straight = learner().learn(4238)
    for name in ("q", "episode_returns", "episode_ends", "episode_counts"):
        np.testing.assert_array_equal(getattr(resumed, name), getattr(straight, name))


def test_a_longer_history_opens_whole_and_goes_on_in_blocks(monkeypatch, tmp_path):
    saved, whole = learner().learn(1237), learner().learn(1300)
    qcade.save(saved, tmp_path / "run")
    monkeypatch.setattr(history, "MOST_ENTRIES", 100)
    agent = qcade.load(tmp_path / "run")
    np.testing.assert_array_equal(agent.episode_returns, saved.episode_returns)
    assert len(agent.learn(63).episode_ends) <= 100
    assert_blocks_of(whole, agent)
