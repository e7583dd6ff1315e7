"""What users stored with a release must open in every later one. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import qcade
from qcade.benchmarks.leaderboard import files, standings
from qcade.benchmarks.leaderboard.store import Store
from qcade.envs.registration import SUMMARIES

STORED = Path(__file__).parent / "stored"
FINGERPRINTS = json.loads((STORED / "fingerprints.json").read_text())


@pytest.mark.parametrize("run", sorted(STORED.glob("*/run-*")), ids=lambda run: run.name)
def test_a_run_opens_and_goes_on(run):
    """Each had found the best policy for Mushrooms, which is to move and then pick."""
    agent = qcade.load(run)
    assert agent.predict(np.array([0, 1]), deterministic=True)[0].tolist() == [1, 0]
    if hasattr(agent, "q"):
        fresh = type(agent)(
            gym.make("qcade/Mushrooms-v0"), 0.99, agent.learning_rate, agent.exploration, agent.seed
        )
        np.testing.assert_allclose(agent.learn(1000).q, fresh.learn(agent.steps).q)
    else:
        assert agent.learn(50).num_timesteps >= 50


def test_a_pretrained_network_for_pixels_gives_its_values_and_goes_on():
    model = qcade.load(STORED / "1" / "pretrained-pixels", device="cpu")
    values = model.q_net(torch.arange(2 * 64 * 64).reshape(1, 2, 64, 64) % 256)
    saved_with = [5.3233, 5.2249, 5.0567, 5.8986, 5.1969, 5.4283, 5.8393]
    assert values[0].tolist() == pytest.approx(saved_with, abs=1e-3)
    assert model.anchor["kind"] == "sample"
    assert model.learn(16).num_timesteps == 16


def test_a_leaderboard_with_each_seeds_returns_opens():
    board = standings.read(STORED / "1" / "leaderboard-0.2.0.json")
    assert "seeds: 1.000, 0.000" in files.as_markdown(board)


def test_demonstrations_open():
    [episode] = qcade.Demonstrations.load(STORED / "1" / "demonstrations").episodes
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([1, 1], [9, 9])  # on "SCG"


def test_labelled_frames_open():
    folder = STORED / "2" / "demonstrations"
    [episode] = qcade.Demonstrations.load(folder).episodes
    env = gym.make("qcade/CoinGrid-v0", layout="SCG", obs="pixels")
    assert episode.observations.shape == (3, *env.observation_space.shape)
    assert (episode.gamma, episode.level, episode.terminated) == (0.5, 0, True)
    np.testing.assert_allclose(episode.q_star[:2, 1], [9 + 9 / 2, 9], atol=1e-5)


def test_frames_in_one_stream_open():
    """They are those of the folder above, as the first format held them."""
    first, second = (
        qcade.Demonstrations.load(STORED / name).episodes[0].observations
        for name in ("1/demonstrations-pixels", "2/demonstrations")
    )
    np.testing.assert_array_equal(first, second, strict=True)


def test_a_leaderboard_opens(tmp_path):
    folder = shutil.copytree(STORED / "1" / "leaderboard", tmp_path / "board")
    board = standings.read(folder / "leaderboard.json")
    assert "| sarsa | 0 |" in files.as_markdown(board)
    assert "<polyline" in files.page(board)
    [result] = Store(folder).get([FINGERPRINTS["a leaderboard's key"]]).values()
    assert result["returns"][-1] == pytest.approx(67.875)


@pytest.mark.parametrize("env_id", SUMMARIES)
def test_a_change_of_dynamics_needs_a_new_version(env_id):
    arguments = {
        "qcade/Platformer-v0": {"levels": [0]},
        "qcade/Overworld-v0": {"layout": ["---o%%--G--", "M--g---Tt-F", "XXXXX-XttXX"]},
    }.get(env_id, {})
    assert gym.make(env_id, **arguments).unwrapped.mdp.fingerprint == FINGERPRINTS[env_id]
