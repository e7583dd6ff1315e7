import pickle
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qcade
from qcade.agents.deep.replay import FrameReplay


@given(
    st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 4), st.integers(1, 40),
    st.sampled_from([0.02, 0.5]), st.sampled_from(["stack", "still", "colour"]),
)  # fmt: skip
def test_it_returns_what_a_plain_list_would(seed, envs, n_steps, length, ending, kind):
    rng, space = np.random.default_rng(seed), gym.spaces.Box(0, 255, (3, 2, 2), np.uint8)
    replay = FrameReplay(
        length * envs, space, gym.spaces.Discrete(9), "cpu", envs, n_steps=n_steps, gamma=0.5
    )

    def frames(count):
        return rng.integers(1 if kind == "still" else 256, size=(envs, count, 2, 2), dtype=np.uint8)

    seen, log = frames(1).repeat(3, axis=1), []
    for _ in range(rng.integers(1, 150)):
        after = frames(3) if kind == "colour" else np.concatenate([seen[:, 1:], frames(1)], axis=1)
        done, cut = rng.random(envs) < ending, rng.random(envs) < 0.5
        log.append((seen, after, rng.integers(9, size=envs), rng.integers(9, size=envs), done, cut))
        replay.add(*log[-1][:5], [{"TimeLimit.truncated": flag} for flag in cut])
        seen = np.where(done[:, None, None, None], frames(1).repeat(3, axis=1), after)

    for first in range(max(len(log) - length, 0), len(log)):
        for env in range(envs):
            last = first
            while last - first + 1 < n_steps and last + 1 < len(log) and not log[last][4][env]:
                last += 1
            expected = (
                log[first][0][env], log[first][2][env], log[last][1][env],
                log[last][4][env] and not log[last][5][env],
                sum(0.5 ** (t - first) * log[t][3][env] for t in range(first, last + 1)),
                0.5 ** (last - first + 1),
            )  # fmt: skip
            sample = replay._get_samples(np.array([first % length * envs + env]))
            for got, wanted in zip(sample, expected, strict=True):
                np.testing.assert_array_equal(got[0].numpy().squeeze(), wanted)


def test_a_return_never_crosses_a_reset_between_two_calls_to_learn():
    replay = FrameReplay(
        9, gym.spaces.Discrete(9), gym.spaces.Discrete(2), "cpu", n_steps=3, gamma=1
    )
    for state in (0, 1, 5):
        replay.add(*(np.array([value]) for value in (state, state + 1, 0, 1, False)), [{}])
    sample = replay._get_samples(np.array([0]))
    assert (sample.rewards.item(), sample.next_observations.item()) == (2, 2)


def test_each_frame_is_stored_once():
    envs = gym.make_vec("qcade/Platformer-v0", 8)
    model = qcade.DQN("CnnPolicy", envs, buffer_size=4000, learning_starts=10**6, seed=0).learn(
        10_000
    )
    assert model.replay_buffer.nbytes / 4000 == pytest.approx(84 * 84, rel=0.14)


def test_a_saved_replay_holds_what_was_stored_and_no_more(tmp_path):
    model = qcade.DQN("CnnPolicy", "qcade/Platformer-v0", buffer_size=2000, train_freq=32, seed=0)
    model.learn(300)
    model.save_replay_buffer(path := tmp_path / "replay.pkl")
    assert path.stat().st_size < 400 * 84 * 84
    before = model.replay_buffer
    model.load_replay_buffer(path)
    after = model.learn(300).replay_buffer
    np.testing.assert_array_equal(after.next_observations[:320], before.next_observations[:320])
    assert (after.size(), pickle.loads(pickle.dumps(after)).nbytes) == (640, before.nbytes)


def test_edited_rewards_are_sampled():
    replay = qcade.DQN("MlpPolicy", "CartPole-v1").learn(20).replay_buffer
    replay.rewards *= 3
    assert (replay.sample(9).rewards == 3).all()


def test_a_replay_that_would_outgrow_memory_is_refused_before_training(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2e9, available=2e9))
    with pytest.raises(ValueError, match="200,000 steps would take 4.6 GB"):  # 3 × 84 × 84 × 1.08
        qcade.DQN("CnnPolicy", gym.make("qcade/Platformer-v0", obs="rgb"), buffer_size=200_000)
    noise = gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    unstacked = gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda _: noise.sample(), noise
    )
    model = qcade.DQN("CnnPolicy", unstacked, buffer_size=100_000)
    with pytest.raises(ValueError, match="Lower buffer_size"):
        model.learn(100)
    assert model._n_updates == 0
