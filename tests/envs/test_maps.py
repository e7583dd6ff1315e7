"""Maps with a legend, exits and wind."""

import gymnasium as gym
import numpy as np
import pytest

import qcade

UP, RIGHT, DOWN, LEFT = range(4)
BOOK = ". . . 1\n. # . -1\nS . . ."
BERKELEY = {"edges": "wall", "slip": 0.2, "step_reward": 0}


def grid(layout, **arguments):
    return gym.make("qcade/CoinGrid-v0", layout=layout, render_mode="ansi", **arguments)


def fingerprint(layout, **arguments):
    return grid(layout, **arguments).unwrapped.mdp.fingerprint


def test_berkeleys_values():
    v = qcade.solve(grid(BOOK, **BERKELEY), 0.9).v
    published = [0.64, 0.74, 0.85, 1, 0.57, 0, 0.57, -1, 0.49, 0.43, 0.48, 0.28]
    assert v.round(2).tolist() == published


def test_russell_and_norvigs_values_from_exits():
    v = qcade.solve(grid(BOOK, **{**BERKELEY, "step_reward": -0.04}), 1).v
    published = [0.812, 0.868, 0.918, 1, 0.762, 0, 0.660, -1, 0.705, 0.655, 0.611, 0.388]
    assert v == pytest.approx(published, abs=0.0005)


def test_the_next_action_in_an_exit_pays_it_and_ends_the_episode():
    env = grid("S C -2.5 G")
    env.reset(seed=0)
    assert [env.step(RIGHT)[1:3] for _ in range(2)] == [(9, False), (-1, False)]
    assert env.step(UP)[1:3] == (-2.5, True)
    env.reset()
    assert env.render().split() == ["@", "C", "-2.5", "G"]
    assert qcade.evaluate([RIGHT] * 8, env).mean_return == 5.5


@pytest.mark.parametrize(
    "layout",
    [
        "_ _ _ +1\n_ # _ −1\nS _ _ _",
        "\n\t.  .  .  1.0\r\n\t.  #  . -1.00\r\n\ts  f  .  .\n  ",
        ",,,1\n,#,,-1\nS,,,\n",
        "\ufeff;;;1,0\n;#;;-1,0\nS;;;",
        "\t\t\t1\n\t#\t\t-1\nS\t\t\t",
        ',,,,,\n,.,.,.,"1,0",\n,.,"#",.,\'-1,\n,S,.,.,.,\n,,,,,',
        "., ., ., 1e0\n., #, ., –1\nS, ., ., .",
        ". . . 1,0\n. # . -1,0\nS . . .",
        [[" ", " ", " ", +1], [" ", "#", " ", -1], ["S", " ", " ", " "]],
        [[None, np.nan, "", np.float32(1)], [".", "#", ".", np.int64(-1)], "S,.,.,."],
    ],
)
def test_the_way_numbers_are_typed_changes_nothing(layout):
    assert fingerprint(layout) == fingerprint(BOOK)


def test_an_empty_row_is_floor_where_floor_has_no_symbol(tmp_path):
    cliff = [[" "] * 3, ["S", " ", 10], [-100] * 3]
    assert fingerprint(cliff) == fingerprint(". . .\nS . 10\n-100 -100 -100")
    (tmp_path / "map.csv").write_text(",,\nS,,10\n-100,-100,-100\n")
    with pytest.warns(qcade.QcadeWarning, match="read as floor"):
        assert fingerprint(tmp_path / "map.csv") == fingerprint(cliff)
    for text in ("S,,10\n,,\n", "S,,10,\n"):
        (tmp_path / "map.csv").write_text(text)
        with pytest.raises(ValueError, match="ends in an empty row or column"):
            grid(tmp_path / "map.csv")


@pytest.mark.parametrize(
    ("layout", "legend", "usual"),
    [
        ("S.x\nX.G", {"x": "hole"}, "S.H\nH.G"),
        ("o..\nSCG", {"C": "hole", "o": "coin"}, "C..\nSHG"),
        ("o..\nScG", "C:hole, o=coin", "C..\nSHG"),
        ("S.x\nX.G", {"x": "hole", "X": "Wall"}, "S.H\n#.G"),
        ("H.█\n..🏁", {"H": "start", "█": "wall", "🏁": "goal"}, "S.#\n..G"),
        ("\n    # G\n    S\n    ", {" ": "floor"}, "#.G\nS.."),
        ("  G\n\nS #\n", {" ": "floor"}, "..G\n...\nS.#"),
        ("001\n203", "{0:floor,1:wall,2:start,3:goal}", "..#\nS.G"),
        (np.array([[0, 1, 10], [0, 0, 0.5]]), {0: "floor", 1: "wall"}, ". # 10\n. . 0.5"),
        ("S lava A\n. . b", {"Lava": "hole", "A": 10, "B": "-1"}, "S H 10\n. . -1"),
    ],
)
def test_a_legend_adds_symbols_or_overrides_them(layout, legend, usual):
    assert fingerprint(layout, legend=legend) == fingerprint(usual)


@pytest.mark.parametrize(
    ("layout", "arguments", "cause"),
    [
        ("...1\n.#.-1\nS...", {}, "line 1, cell 1: .* needs spaces, commas"),
        (". . 1\nS x .", {}, "line 2, cell 2: unknown symbol 'x'"),
        (". . 1\n\nS .", {}, "line 3, cell 3: ragged row"),
        ("S;1,000", {}, "cell 2: 1,000 may mean 1000 or 1.000"),
        ("S 1e999", {}, "finite"),
        ("S # 1", {}, "line 1, cell 1: no goal can be reached"),
        ("maps/mine2.txt", {}, "pass a pathlib.Path"),
        ("S.E", {}, "unknown symbol 'E'"),
        ("SaG", {"legend": {"lava": "hole"}}, "unknown symbol 'a'.* lava hole"),
        ("SxG", {"legend": {"x": "lava"}}, "meaning 'lava'.* floor, wall, hole"),
        ("SxG", {"legend": {"hole": "x"}}, "symbol first"),
        ("SxG", {"legend": {"x": ["hole"]}}, "legend"),
        ("SxG", {"legend": "x"}, "legend must give"),
        ("S,G", {"legend": {",": "floor"}}, "separates cells"),
        ("S.s\n..G", {"legend": {"s": "hole"}}, "both s and S"),
        ("S.G", {"wind": [0, 1]}, "each of the map's 3 columns"),
        ("S.G", {"wind": 1}, "each of the map's 3 columns"),
        ("S.G", {"wind": [0, 0.5, 0]}, "wind must be a whole number"),
    ],
)
def test_a_bad_map_legend_or_wind_is_refused(layout, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        grid(layout, **arguments)


@pytest.mark.parametrize("edges", ["wall", "fall"])
def test_the_windy_gridworld_as_a_map_takes_fifteen_steps(edges):
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    env = grid(rows, wind="0 0 0 1 1 1 2 2 1 0", goal_reward=0, edges=edges)
    assert qcade.evaluate(qcade.solve(env, 1), env).mean_return == -15


def test_walls_stop_the_wind_and_it_carries_over_holes():
    P = grid("..#G\n.H..\n....\nS..#", wind=[0, 2, 3, -9]).unwrapped.P

    def move(row, column, action):
        [(_, state, reward, _)] = P[4 * row + column][action]
        return *divmod(state, 4), reward

    assert move(3, 1, UP) == (0, 1, -1)  # over the hole
    assert move(2, 1, DOWN) == (3, 0, -11)  # into it
    assert move(3, 2, UP) == (1, 2, -1)  # under the wall
    assert move(3, 2, RIGHT) == (1, 2, -1)  # the wall stops the move, but not the wind
    assert move(3, 1, DOWN) == (2, 1, -1)  # held back from the edge
    assert move(0, 1, LEFT) == (0, 0, -1)  # never blown off it
    assert move(0, 1, UP) == (3, 0, -11)
    assert move(1, 3, UP) == (2, 3, -1)


def test_the_time_limit_leaves_room_for_the_best_exit():
    env = grid(["-1 S " + ". " * 150 + "1000", "-1 " * 153], edges="wall")
    assert qcade.evaluate(qcade.solve(env, 1), env).mean_return == 1000 - 151


def test_a_run_rebuilds_its_legend_exits_and_wind(tmp_path):
    arguments = {"legend": {"C": "hole", "o": "coin"}, "wind": np.array([0, 1, -1])}
    env = grid("o . 0.1234567891\nS C -1e-7", **arguments)
    loaded = qcade.load(qcade.save(qcade.QLearning(env), tmp_path / "run")).env.unwrapped
    assert loaded.mdp.fingerprint == env.unwrapped.mdp.fingerprint
    assert loaded.world.wind == (0, 1, -1)


def test_exits_and_wind_are_in_the_picture():
    def picture(layout, **arguments):
        return grid(layout, **arguments).unwrapped.world.scene.picture(0).tobytes()

    pictures = [picture(f"S . {pay}") for pay in (1, 2, -1)]
    pictures += [picture("S . 1", wind=[0, strength, 0]) for strength in (1, 2, -1)]
    assert len({*pictures}) == 6
