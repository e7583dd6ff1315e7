"""The plots and the viewer, by what they draw."""

import itertools
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

import qcade
from qcade.evaluation.inspection import inspect_env
from qcade.viewer import pen
from qcade.viewer.deep import ViewerCallback
from qcade.viewer.pacing import pacer_for
from qcade.viewer.screen import Moment, Screen
from qcade.viewer.tabular import equation

# How the three kinds of dichromat see linear RGB (Machado, Oliveira and Fernandes, 2009).
DICHROMATS = [
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]


def test_values_and_arrows_lie_on_the_map():
    env = gym.make("CliffWalking-v1")
    axes = qcade.plot_values(qcade.solve(env, 1), env).axes[0]
    values, arrows = axes.images[0].get_array(), axes.collections[0]
    assert (values[3, 0], values[2, 11], values.mask[3, 1:].all()) == (-13, -1, True)
    assert (arrows.U[-1], arrows.V[-1]) == pytest.approx((0, 1))  # up, from the start


def test_errors_frame_the_worse_actions():
    env = gym.make("FrozenLake-v1")
    q = qcade.solve(env, 0.99).q.copy()
    q[4, 2] += 1
    axes = qcade.plot_errors(q, env, gamma=0.99).axes[0]
    assert axes.images[0].get_array()[1, 0] == pytest.approx(1)
    assert axes.collections[1].get_offsets().tolist() == [[0, 1]]


def test_a_policy_without_values_is_plotted_by_its_exact_ones():
    env = gym.make_vec("qcade/CoinGrid-v0", 2, layout="S.G")
    axes = qcade.plot_values(lambda state: [1, 3, 0][state], env, gamma=0.5).axes[0]
    assert axes.images[0].get_array()[0, :2].tolist() == pytest.approx([-2, -2])  # to and fro
    np.testing.assert_allclose(axes.collections[0].U, [1, -1])
    axes = qcade.plot_errors([1, 3, 0], env, gamma=0.5).axes[0]
    assert axes.images[0].get_array()[0, :2].tolist() == pytest.approx([3.5 + 2, 9 + 2])
    assert axes.collections[1].get_offsets().tolist() == [[1, 0]]


@pytest.fixture
def moments(monkeypatch):
    drawn, draw = [], Screen.draw
    monkeypatch.setattr(Screen, "draw", lambda *a: drawn.append(a[1]) or draw(*a))
    return drawn


@pytest.mark.parametrize("make", [gym.make, gym.make_vec, make_vec_env])
def test_a_function_is_watched_with_its_exact_values(make, moments, tmp_path):
    qcade.watch(
        lambda s: {36: 0, 35: 2}.get(s, 1), make("CliffWalking-v1"), gif=f"{tmp_path}/a.gif"
    )
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 1 + 13
    assert moments[0].values[0] == pytest.approx(-(1 - 0.99**13) / 0.01)
    assert (moments[0].lines, moments[-1].title) == (["It chooses: up"], "step 13, return -13")


@pytest.mark.parametrize("render_mode", [None, "human", "rgb_array_list"])
def test_any_env_is_watched_in_any_render_mode(render_mode, tmp_path):
    env = gym.make("CartPole-v1", 3, render_mode=render_mode)
    qcade.watch(lambda _: 0, env, gif=tmp_path / "a.gif", plain=True)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.size == (600, 400)
    assert env.render_mode == render_mode


def test_a_stack_of_frames_is_watched_beside_the_key(moments, tmp_path):
    arguments = {"levels": [400, 401], "obs": "tiles", "max_episode_steps": 2}
    envs = VecFrameStack(make_vec_env(lambda: gym.make("qcade/Platformer-v0", **arguments)), 2)
    qcade.watch(qcade.DQN("MlpPolicy", envs, buffer_size=10), envs, 3, tmp_path / "a.gif")
    twin = qcade.with_answer_key(gym.make("qcade/Platformer-v0", **arguments))
    np.testing.assert_array_equal(moments[0].exact, twin.reset(seed=3)[1]["q_star"])
    assert moments[0].values.shape == (7,)


def test_curves_have_a_band_and_keep_their_labels_as_text():
    env = gym.make("qcade/CoinGrid-v0")
    agents = qcade.Sarsa.many(env, 10).learn(20_000, evaluate_every=5000)
    figure = qcade.plot_curves({r"$\oops$": agents}, env)
    exact = figure.axes[1]
    assert exact.lines[0].get_ydata() == pytest.approx(
        np.mean([a.curve.returns for a in agents], 0)
    )
    assert (len(exact.collections), exact.lines[1].get_ydata()[0]) == (1, pytest.approx(9.04))
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_each_wedge_has_its_actions_colour():
    env = gym.make("FrozenLake-v1")
    screen, q = Screen(inspect_env(env), 0.99), np.zeros((16, 4))
    q[0, 1] = 1  # down, where left is best
    picture = screen.draw(Moment("", None, None, q=q))
    (left, top), unit = screen.panel.corners[0], screen.panel.unit

    def at(across, down):
        return picture[top + int(down * unit), left + int(across * unit)].tolist()

    assert (at(0.25, 0.9), at(0.25, 0.1)) == (pen.RAMP[255].tolist(), pen.RAMP[0].tolist())
    assert at(0.5, 0.01) == list(pygame.Color(pen.WRONG)[:3])


@pytest.mark.parametrize("batched", [False, True])
def test_a_network_is_watched_in_its_game_with_the_score(batched, tmp_path):
    env = gym.make("qcade/Platformer-v0", levels=[400])
    model = qcade.DQN("CnnPolicy", env.unwrapped.make_vec(2, 500, "SameStep") if batched else env)
    pacer = pacer_for(inspect_env(env), 0.99, 64, tmp_path, "")
    model.learn(64, ViewerCallback(pacer, SimpleNamespace(best=None, checks=[])))
    score_bar = pacer.look().picture[:22]
    assert np.ptp(score_bar[:, 376:, 0]) > 100  # the count of steps is written there


def test_the_equation_has_its_numbers():
    env = gym.make("qcade/CoinGrid-v0", layout="SG")
    agent = qcade.QLearning(env, 0.9, 0.5, qcade.EpsilonGreedy(0))
    agent.q[0] = [-4, -5, -5, -5]
    lines = equation(agent, agent.step(), ("up", "right", "down", "left"))
    assert lines[0] == "s = row 0, column 0;  a = up;  r = -11"
    assert lines[2].strip() == "= (-4) + 0.5 × [-11 + 0.9 × (-4) - (-4)]  =  -9.3"


@pytest.mark.parametrize("eyes", DICHROMATS)
def test_the_colour_blind_can_read_the_viewer(eyes):
    def seen(colours):
        return ((np.array(colours) / 255) ** 2.2 @ np.transpose(eyes)).clip(0, 1) ** (1 / 2.2)

    assert (np.diff(seen(pen.RAMP[::16]) @ [0.21, 0.72, 0.07]) > 0.02).all()
    marks = seen([pygame.Color(c)[:3] for c in (pen.OWN, pen.EXACT, pen.INK, pen.PANEL)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(marks, 2)) > 0.4
