import gymnasium as gym
import pytest
from PIL import Image

from qcade import solve, sweeps
from qcade.evaluation.inspection import inspect_env
from qcade.viewer.sweep_screen import SweepScreen
from qcade.viewer.sweeps import SweepPlayer


@pytest.fixture
def player():
    env = gym.make("qcade/CoinGrid-v0", layout="S..G", edges="wall", goal_reward=0)
    screen = SweepScreen(inspect_env(env), "value_iteration", solve(env, 1))
    return SweepPlayer(sweeps(env, 1), screen)


def test_the_keys_step_both_ways_and_stop_at_the_ends(player):
    numbers = []
    for key in ["left", "right", "right", "left", *["right"] * 4, "left"]:
        player.press(key)
        player.tick()
        numbers.append(player.sweep.number)
    assert numbers == [0, 1, 2, 1, 2, 3, 4, 4, 3]


def test_space_plays_to_the_last_sweep(player):
    player.press("space")
    for _ in range(100):
        player.tick()
    assert (player.sweep.number, player.paused) == (4, True)


def test_a_sweep_is_measured_against_the_answer_key(player):
    player.press("right")
    assert player.screen.summary(player.sweep) == (
        "largest change 1;  largest error 2;  the greedy actions are optimal in 1 of 3 states"
    )


@pytest.mark.parametrize(
    ("line", "frames"),
    [
        ("CliffWalking-v1 --gamma 1", 16),  # the far corner is 14 steps from the goal
        ("Mushrooms --gamma 0 --method policy_iteration", 3),
        ("Mushrooms --gamma 0 --method policy_iteration --evaluation-sweeps 1", 4),
    ],
)
def test_the_sweeps_are_saved_as_a_gif(qcade, line, frames):
    assert qcade(f"solve {line} --watch --gif a.gif").status == 0
    with Image.open("a.gif") as gif:
        assert gif.n_frames == frames


@pytest.mark.parametrize(
    ("options", "cause"), [("", "is for --watch"), ("--watch", "for the method policy_iteration")]
)
def test_evaluation_sweeps_are_for_watching_policy_iteration(qcade, options, cause):
    assert cause in qcade(f"solve Mushrooms --evaluation-sweeps 2 {options}").err
