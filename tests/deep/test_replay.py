import gymnasium as gym
import numpy as np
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
