"""The plots and the viewer, by what they draw."""

import base64
import io
import itertools
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pygame
import pytest
from matplotlib import pyplot as plt
from PIL import Image
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

import qcade
from qcade.evaluation.inspection import inspect_env
from qcade.viewer import charts, notebook, pen
from qcade.viewer.deep import ViewerCallback
from qcade.viewer.pacing import pacer_for
from qcade.viewer.screen import Moment, Screen
from qcade.viewer.tabular import TabularView, equation

# How the three kinds of dichromat see linear RGB (Machado, Oliveira and Fernandes, 2009).
DICHROMATS = [
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]


@pytest.fixture(autouse=True)
def _no_figures_left():
    plt.close("all")
    yield
    plt.close("all")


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
    model = qcade.DQN("MlpPolicy", envs, buffer_size=10, gamma=0.99)
    qcade.watch(model, envs, 3, tmp_path / "a.gif")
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


def corridor(**arguments):
    return gym.make("qcade/CoinGrid-v0", layout="S . 5\n. . -1", edges="wall", **arguments)


@pytest.mark.parametrize(
    "form", [np.array, list, lambda v: v.reshape(2, 3), lambda v: dict(enumerate(v))]
)
def test_state_values_are_plotted_as_they_are(form):
    v = np.array([0.0, 0, 1, 0, 0, 0])  # as after one sweep: whole numbers, but no actions
    given = form(v)
    axes = qcade.plot_values(given, corridor()).axes[0]
    assert axes.images[0].get_array().ravel().tolist() == v.tolist()
    assert {"+5", "-1"} <= {text.get_text() for text in axes.texts}
    axes = qcade.plot_errors(given, corridor(), gamma=1).axes[0]
    assert axes.images[0].get_array().ravel().tolist() == pytest.approx([3, 4, 4, 2, 3, 1])


def test_state_values_get_arrows_one_step_ahead_and_a_sweep_shows_its_own():
    axes = qcade.plot_values([3.0, 4, 5, 2, 3.5, -1], corridor(), gamma=1).axes[0]
    np.testing.assert_allclose(axes.collections[0].U, [1, 1, 1, 0], atol=1e-9)
    sweep = list(qcade.sweeps(corridor(), 1))[1]
    values = qcade.plot_values(sweep, corridor()).axes[0].images[0].get_array()
    assert values.ravel().tolist() == [-1, -1, 5, -1, -1, -1]


def test_states_that_were_never_visited_are_not_plotted_as_the_best():
    agent = qcade.QLearning(corridor(), seed=0)
    agent.step()
    for given in (agent, agent.q):
        values = qcade.plot_values(given, corridor()).axes[0].images[0].get_array()
        assert np.flatnonzero(~values.mask).tolist() == [0]


def test_plots_go_into_the_users_axes_or_into_pyplot():
    figure, places = plt.subplots(1, 3)
    env = gym.make("qcade/CoinGrid-v0")
    layers = places[:2]
    assert qcade.plot_values(qcade.solve(env), env, ax=layers) is layers
    assert [axes.get_title()[0] for axes in layers] == ["0", "1"]
    assert qcade.plot_curves([1, 2, 4], env, ax=places[2]) is places[2]
    assert [line.get_ydata()[-1] for line in places[2].lines] == [4, pytest.approx(9.04)]
    assert plt.get_fignums() == [figure.number]
    assert qcade.plot_curves([1, 2]) is plt.gcf()


def test_saved_plots_do_not_pile_up():
    for _ in range(12):
        qcade.plot_curves([1, 2]).saved = True
    assert len(plt.get_fignums()) == 11


@pytest.mark.parametrize(
    ("returns", "x", "y"),
    [
        (np.array([[1, 2, 3], [3, 4, 7]]), [1, 2, 3], [2, 3, 5]),
        ({"seeds": [[1, 2, 3], [3, 4]]}, [1, 2], [2, 3]),
        ([np.float32(1), np.float32(5)], [1, 2], [1, 5]),
        (np.arange(1000), np.arange(2, 1001, 2), np.arange(0.5, 1000, 2)),
    ],
)
def test_plain_returns_are_plotted_by_episode(returns, x, y):
    [line] = qcade.plot_curves(returns).axes[0].lines
    np.testing.assert_array_equal(line.get_data(), [x, y])


@pytest.mark.parametrize("returns", [[], {}, "12", [1, np.nan], [["a"]], 3, np.ones((2, 2, 2))])
def test_what_is_no_returns_is_refused(returns):
    with pytest.raises(ValueError, match="returns"):
        qcade.plot_curves(returns)


def cell_of(screen, picture, row, column):
    (left, top), unit = screen.panel.corners[0], screen.panel.unit
    return picture[top + row * unit :][:unit, left + column * unit :][:, :unit]


def colours_in(pixels):
    return {*map(tuple, pixels.reshape(-1, 3).tolist())}


def test_an_unvisited_cell_has_no_colour_of_the_ramp():
    screen = Screen(inspect_env(corridor()), 0.99)
    q, visits = np.zeros((6, 4)), np.zeros((6, 4), int)
    q[0], visits[0] = [-1, -2, -3, -4], 1
    picture = screen.draw(Moment("", None, None, q=q, visits=visits))
    assert colours_in(cell_of(screen, picture, 0, 1)[:-1, :-1]) == {pen.UNTRIED, pen.HATCH}
    assert tuple(pen.RAMP[255]) in colours_in(cell_of(screen, picture, 0, 0))


def test_the_panel_and_the_lit_wedge_are_those_of_the_formula(monkeypatch, tmp_path):
    agent = qcade.QLearning(corridor(), exploration=qcade.EpsilonGreedy(0))
    agent.q[0, 1] = 9  # so it goes right
    pacer = pacer_for(agent.facts, agent.gamma, 1, tmp_path, "")
    TabularView(agent, pacer, 1).run(None)
    bars = []
    monkeypatch.setattr(charts, "bars", lambda *arguments: bars.extend(arguments[3:5]))
    start = cell_of(pacer.screen, pacer.screen.draw(pacer.look()), 0, 0)
    np.testing.assert_array_equal(bars, [agent.q[0], pacer.screen.exact.q[0]])
    lit, half = tuple(pygame.Color(pen.OWN)[:3]), len(start) // 2
    assert lit in colours_in(start[:, half + 5 :]) - colours_in(start[:, : half - 5])


def test_the_robot_keeps_to_a_corner_where_there_are_numbers():
    screen, q = Screen(inspect_env(corridor()), 0.99), np.full((6, 4), -12.5)
    without, there = (screen.draw(Moment("", state, None, q=q)) for state in (None, 1))
    changed = np.argwhere(cell_of(screen, without != there, 0, 1).any(axis=2))
    assert 0 < changed.max() < 0.3 * screen.panel.unit


def test_bars_share_a_zero_and_a_scale():
    surface = pygame.Surface((340, 200))
    own, exact = np.array([2.0, -2.0]), np.array([4.0, 1.0])
    charts.bars(pen.Pen(surface), surface.get_rect(), ["a", "b"], own, exact)
    pixels = pygame.surfarray.array3d(surface)[80:216]

    def extent(colour, y):
        return np.flatnonzero((pixels[:, y] == pygame.Color(colour)[:3]).all(axis=1))[[0, -1]]

    zero = extent(pen.INK, 21)[0]
    ends = [extent(pen.OWN, 30)[1], extent(pen.EXACT, 45)[1], extent(pen.OWN, 66)[0]]
    assert (np.array(ends) - zero) / (ends[0] - zero) == pytest.approx([1, 2, -1], abs=0.05)


def test_one_deep_dip_leaves_room_for_the_rest_of_the_curve():
    axis = charts.ReturnAxis(-1100, 9)
    assert axis.depth_of(0) - axis.depth_of(8) > 0.2  # under 0.01 on a linear axis
    assert axis.value_at(axis.depth_of(-20)) == pytest.approx(-20)


@pytest.fixture
def cell(monkeypatch):
    """The animations that a notebook's cell shows."""
    shown = []

    def display(bundle, raw):
        data = base64.b64decode(bundle["text/html"].split('"')[1].partition(",")[2])
        shown.append(Image.open(io.BytesIO(data)))

    kernel = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=True))
    monkeypatch.setitem(sys.modules, "IPython", kernel)
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(pygame, "Window", None)
    return shown


def test_a_notebook_shows_an_episode_once(cell):
    assert qcade.watch(qcade.solve(corridor()), corridor()) is None
    assert [gif.n_frames for gif in cell] == [1 + 3]


def test_a_notebook_shows_sweeps_once(cell):
    qcade.watch(sweeps := qcade.sweeps(corridor(), gamma=1))
    assert [gif.n_frames for gif in cell] == [len([*qcade.sweeps(corridor(), gamma=1)])]
    with pytest.raises(ValueError, match="Call `sweeps` again"):
        qcade.watch(sweeps)


def test_a_notebook_shows_learning_that_changes_nothing(cell):
    agent = qcade.QLearning(corridor(), seed=0)
    qcade.watch(agent, learn=12)
    assert [gif.n_frames for gif in cell] == [1 + 12]
    twin = qcade.QLearning(corridor(), seed=0)
    twin.learn_quietly(12)
    np.testing.assert_array_equal(agent.q, twin.q)
    with pytest.raises(ValueError, match="the env that it was made with"):
        qcade.watch(agent, corridor(slip=0.5), learn=12)


@pytest.mark.parametrize(("most_bytes", "most_frames"), [(10**6, 100), (2000, 30)])
def test_a_long_animation_is_thinned_and_keeps_its_end(cell, most_bytes, most_frames, monkeypatch):
    monkeypatch.setattr(notebook, "MOST_BYTES", most_bytes)
    order = np.arange(400).reshape(20, 20, 1).repeat(3, axis=2)
    notebook.show_inline(((order < count) * np.uint8(255) for count in range(400)), 6)
    [gif] = cell
    assert most_frames // 4 <= gif.n_frames <= most_frames
    gif.seek(gif.n_frames - 1)
    assert np.count_nonzero(np.array(gif.convert("L"))) == 399
