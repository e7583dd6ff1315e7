import sys

import gymnasium as gym
import numpy as np
import pytest

import qcade

UP, RIGHT, DOWN, LEFT = range(4)
MAP = "S.#G\n.HC.\n...."


def grid(layout=MAP, **arguments):
    return gym.make("qcade/CoinGrid-v0", layout=layout, render_mode="ansi", **arguments)


def walk(actions, layout=MAP, **arguments):
    """The rewards, whether the episode ended, and the last frame."""
    env = grid(layout, **arguments)
    env.reset(seed=0)
    steps = [env.step(action) for action in actions]
    return [step[1] for step in steps], steps[-1][2], env.render().replace(" ", "").split()


def test_a_wall_leaves_you_in_place():
    assert walk([RIGHT, RIGHT]) == ([-1, -1], False, ["S@#G", ".HC.", "...."])


@pytest.mark.parametrize("way", [[RIGHT, UP], [RIGHT, DOWN]])
def test_a_fall_leads_to_the_bottom_left(way):
    assert walk(way) == ([-1, -11], False, ["S.#G", ".HC.", "@..."])


def test_a_coin_pays_once_and_is_kept_after_a_fall():
    way = [LEFT, RIGHT, RIGHT, UP, LEFT, RIGHT, RIGHT, UP, RIGHT, UP]
    rewards = [-11, -1, -1, 9, -11, -1, -1, -1, -1, 9]
    assert walk(way) == (rewards, True, ["S.#@", ".H..", "...."])


def test_a_fall_leads_to_the_first_start_where_the_corner_is_not_floor():
    assert walk([RIGHT, UP], "S.G\n#..")[2] == ["@.G", "#.."]


def test_edges_and_falls_can_change():
    assert walk([UP], edges="wall") == ([-1], False, ["@.#G", ".HC.", "...."])
    assert walk([UP], falls="end", fall_reward=-3, step_reward=0)[:2] == ([-3], True)


def test_a_slip_goes_to_either_side():
    outcomes = grid("...\n.S.\n..G", slip=0.2).unwrapped.P[4][UP]
    assert {state: chance for chance, state, *_ in outcomes} == {1: 0.8, 3: 0.1, 5: 0.1}


def test_episodes_start_on_floor_that_reaches_a_goal():
    start = grid(".#C.G", edges="wall").unwrapped.initial_state_distrib
    assert np.flatnonzero(start).tolist() == [3]
    start = grid(".G#.").unwrapped.initial_state_distrib  # a fall frees the cell behind the wall
    assert np.flatnonzero(start).tolist() == [0, 3]


def test_the_default_coin_is_off_the_shortest_way_and_worth_it():
    def optimum(**arguments):
        env = gym.make("qcade/CoinGrid-v0", **arguments)
        return qcade.evaluate(qcade.solve(env, gamma=1), env).mean_return

    assert optimum(coin_reward=0) + 1 < optimum() < optimum(coin_reward=0) + 9


def test_a_rotated_map_has_the_rotated_values():
    cells = np.array([list(row) for row in ["S..H.", ".#...", "..C.G"]])
    values = [
        qcade.solve(grid(layout, slip=0.2, falls="end"), tolerance=1e-10).v.reshape(
            2, *layout.shape
        )
        for layout in (cells, np.rot90(cells))
    ]
    np.testing.assert_allclose(np.rot90(values[0], axes=(1, 2)), values[1], atol=1e-9)


def test_frozen_lake_maps_load():
    desc = gym.make("FrozenLake-v1").unwrapped.desc
    assert grid(desc).unwrapped.world.rows == ["S...", ".H.H", "...H", "H..G"]


@pytest.mark.parametrize(
    "text",
    [
        "s.#g\n.hc.\n....",
        "\ufeffS.#G\r\n.HC.\r\n....\r\n",
        "S.#G\r.HC.\r....",
        "\n\n   S . # G  \n\n\t. H C .\n F F F F\n\n",
        "S,.,#,G\n.,H,C,.\n.,.,.,.\n,,,\n",
        "S; .; #; G;\n.; H; C; .;\n.; .; .; .;",
        'S\t.\t#\tG\n"."\t"H"\t"C"\t"."\n.\t.\t.\t.',
    ],
)
def test_the_way_a_map_is_typed_changes_nothing(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    expected = grid().unwrapped.mdp.fingerprint
    for layout in (text, text.splitlines(), tmp_path / "map.txt"):
        assert grid(layout).unwrapped.mdp.fingerprint == expected


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ("S.\n\n. x\n.G", "line 3, column 3: unknown symbol 'x'"),
        ("S,.,.\n.,,G", "line 2, column 3: empty cell"),
        ("S..\n.G", "line 2, column 3: ragged row"),
        ("#####\n#S G#\n#####", "line 2, .*ragged row.* Spaces only separate cells"),
        ("S..\n...", "line 2, column 4: .* no goal"),
        ("S#G", "line 1, column 1: no goal can be reached"),
        ("..G\n#..", "line 2, column 1: nowhere to land"),
        (" \n", "empty"),
        ("maps/mine.txt", "pass a pathlib.Path"),
        ("S" + "C" * 40 + "G", "40 coins.* the limit is 20,000,000"),
        (7, "layout must be text"),
    ],
)
def test_a_bad_map_is_refused(layout, cause):
    with pytest.raises(ValueError, match=cause):
        grid(layout)


@pytest.mark.parametrize(("layout", "column"), [("G  S", 2), ("#S #\n# G#", 3)])
def test_gaps_in_a_map_with_no_floor_only_separate_and_are_pointed_out(layout, column):
    with pytest.warns(qcade.QcadeWarning, match=f"line 1, column {column}: .* write . for floor"):
        mdp = grid(layout).unwrapped.mdp
    assert mdp.fingerprint == grid(layout.replace(" ", "")).unwrapped.mdp.fingerprint


@pytest.mark.parametrize(
    "arguments", [{"slip": 1.5}, {"coin_reward": float("nan")}, {"edges": "walls"}, {"slip": "0"}]
)
def test_a_bad_argument_is_refused_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        grid(**arguments)


@pytest.mark.parametrize(
    ("layout", "given", "limit"),
    [(MAP, None, 100), ("S" + "." * 199 + "G", None, 800), (MAP, 150, 150), (MAP, 7, 7)],
)
def test_the_limit_grows_with_the_map_unless_it_is_given(layout, given, limit):
    arguments = {"layout": layout, **({"max_episode_steps": given} if given else {})}
    env, envs = grid(**arguments), gym.make_vec("qcade/CoinGrid-v0", 1, **arguments)
    for each, action in ((env, LEFT), (gym.make(env.spec), LEFT), (envs, [LEFT])):
        each.reset(seed=0)
        assert [bool(each.step(action)[3]) for _ in range(limit)] == [False] * (limit - 1) + [True]


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_no_maps_limit_passes_to_the_next_env(mode):
    grid("S" + "." * 199 + "G", max_episode_steps=5)
    envs = gym.make_vec("qcade/CoinGrid-v0", 1, mode, layout=MAP)
    envs.reset(seed=0)
    assert [bool(envs.step([LEFT])[3][0]) for _ in range(100)] == [False] * 99 + [True]
    assert grid(max_episode_steps=-1).spec.max_episode_steps is None
    assert gym.make("qcade/MDP-v0", world="CoinGrid").spec.max_episode_steps is None


def test_a_large_map_builds_no_object_per_state():
    grid().reset()
    before = sys.getallocatedblocks()
    env = grid(["." * 499 + "G"] * 500)
    env.reset(seed=0)
    assert env.unwrapped.P[0][RIGHT] == [(1, 1, -1, False)]
    assert sys.getallocatedblocks() - before < 10_000
