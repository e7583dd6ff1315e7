import gymnasium as gym
import numpy as np
import pytest

import qcade  # noqa: F401

RUN = 3


@pytest.mark.parametrize("name", ["Platformer", "Overworld"])
def test_a_death_leads_back_to_a_moment_shortly_before_it(name):
    key = gym.make(f"qcade/{name}-v0", levels=[400, 401, 402], look="plain").unwrapped
    envs = key.for_practice(key.make_vec(3, 200, "NextStep"), np.random.default_rng(0))
    envs.reset(seed=0, options={"level": [400, 401, 402]})
    histories, ended, second_chances = [[], [], []], np.zeros(3, bool), 0
    for actions in np.random.default_rng(0).choice([RUN, RUN, RUN + 1], (150, 3)):
        frames, _, terminated, _, info = envs.step(actions)
        assert not info["is_success"].any()
        states = envs.unwrapped.state()
        np.testing.assert_array_equal(frames, key.observe(states))
        for i, history in enumerate(histories):
            if ended[i]:
                then = history.index(states[i].tolist())
                assert then == 0 or 10 <= len(history) - then < 30
                del history[then:]
                second_chances += 1
            history.append(states[i].tolist())
        ended = terminated
    assert second_chances >= 6


def test_copies_of_a_level_get_training_looks_of_their_own():
    key = gym.make("qcade/Overworld-v0").unwrapped
    envs = key.for_practice(key.make_vec(8, 200, "NextStep"), np.random.default_rng(0))
    frames, _ = envs.reset(seed=0, options={"level": 400})
    assert len({frame.tobytes() for frame in frames}) == 8
    assert len({tuple(state) for state in envs.unwrapped.state()}) == 1
