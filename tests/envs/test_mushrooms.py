import gymnasium as gym
import pytest

import qcade

PICK, MOVE = 0, 1


@pytest.mark.parametrize(("shift", "first_action"), [(-0.001, PICK), (0.001, MOVE)])
def test_patience_flips_the_best_policy(shift, first_action):
    best = qcade.solve(gym.make("qcade/Mushrooms-v0"), gamma=1.3 / 1.62 + shift)
    assert best.policy.tolist() == [first_action, PICK]


def test_moving_then_picking_earns_what_a_hand_calculation_gives():
    # Moving takes 1.25 tries, at a cost of 1 each, and leaves 98.75 picks.
    report = qcade.evaluate([MOVE, PICK], gym.make("qcade/Mushrooms-v0"))
    assert report.mean_return == pytest.approx(-1.25 + 98.75 * 0.7)


def test_a_forest_patch_is_picked_bare():
    env = gym.make("qcade/MushroomForest-v0", patches=3, regrow_chance=0, move_chance=1)
    env.reset(seed=0)
    rewards = [env.step(action)[1] for action in (0, 0, 2, 0, 1, 0, 1, 0)]
    assert rewards == [1, 0, -0.1, 1, -0.1, 0, -0.1, 1]


def test_a_forest_patch_regrows_by_its_own_chance():
    env = gym.make("qcade/MushroomForest-v0", patches=2, regrow_chance=[0.25, 0.9])
    assert qcade.evaluate([PICK] * 8, env).mean_return == pytest.approx(1 + 99 * 0.25)


def test_a_forest_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="patches must be a whole number from 2 to 12"):
        gym.make("qcade/MushroomForest-v0", patches=40)
