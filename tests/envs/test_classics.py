import gymnasium as gym
import numpy as np
import pytest

import qcade


def test_russell_and_norvigs_values():
    v = qcade.solve(gym.make("qcade/FourByThree-v0"), gamma=1).v
    published = [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]
    assert v[[0, 1, 2, 4, 6, 8, 9, 10, 11]] == pytest.approx(published, abs=0.0005)


def test_the_wind_takes_fifteen_steps():
    env = gym.make("qcade/WindyGrid-v0")
    assert qcade.evaluate(qcade.solve(env, 1), env).mean_return == -15
    assert env.unwrapped.P[3 * 10 + 6][1] == [(1, 1 * 10 + 7, -1, False)]


def test_the_dyna_maze_takes_fourteen_steps():
    env = gym.make("qcade/DynaMaze-v0")
    assert qcade.solve(env, 0.95).v[env.reset()[0]] == pytest.approx(0.95**13)


def test_going_left_is_worth_a_tenth_less():
    q = qcade.solve(gym.make("qcade/MaximisationBias-v0"), 1).q
    assert q[0] == pytest.approx([-0.1] * 5 + [0] * 5)


def test_always_swimming_right_does_not_set_the_zero_of_the_score():
    env = gym.make("qcade/RiverSwim-v0")
    assert qcade.evaluate([1] * 6, env).score > 0.999
    assert qcade.evaluate([0] * 6, env).score == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_maze_without_loops_is_a_tree_with_its_coins(seed):
    env = gym.make("qcade/CoinMaze-v0", seed=seed, size=11, coins=3, loops=0)
    text = "".join(env.unwrapped.world.rows)
    assert [text.count(symbol) for symbol in "SGC"] == [1, 1, 3]
    assert len(text) - text.count("#") == 36 + 35  # the rooms, and a door for all but one
    assert np.isfinite(qcade.solve(env, 1).v).all()  # a goal is in reach of every room


def test_a_run_rebuilds_its_maze(tmp_path):
    env = gym.make("qcade/CoinMaze-v0", seed=np.int64(7), size=5)
    loaded = qcade.load(qcade.save(qcade.QLearning(env), tmp_path / "run"))
    assert loaded.env.unwrapped.world.rows == env.unwrapped.world.rows
    assert env.unwrapped.world.rows != gym.make(env.spec.id, size=5).unwrapped.world.rows


@pytest.mark.parametrize(
    ("arguments", "cause"), [({"size": 8}, "must be odd"), ({"size": 999, "coins": 30}, "limit")]
)
def test_a_maze_that_cannot_be_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make("qcade/CoinMaze-v0", **arguments)
