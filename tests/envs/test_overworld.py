import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.benchmarks.platformer import blind
from qcade.benchmarks.platformer.agreement import largest_difference
from qcade.envs.layout import OutOfReach
from qcade.envs.layout_files import id_for
from qcade.envs.overworld.levels import OverworldLevels
from qcade.envs.overworld.rules import RULES
from qcade.envs.scrolling import tiles
from qcade.envs.scrolling.graph import graph_of
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.looks import GRAYS
from qcade.envs.scrolling.physics import JUMP, NOTHING, RIGHT, RUN, RUN_JUMP
from qcade.envs.scrolling.search import dead_end
from qcade.envs.scrolling.state import unpack
from qcade.evaluation.optimal import OptimalPolicy

ID = "qcade/Overworld-v0"
FLAT = ["M" + "-" * 28 + "F", "X" * 30]
BUSY = ["----oo----Y---", "---%%%--------", "-------G------", "M--g-o---Tt-yF", "XXXXXX--XttXXX"]


def start(layout, **arguments):
    env = gym.make(ID, layout=layout, **arguments).unwrapped
    env.reset(seed=0)
    return env


def heights(env, actions):
    """Above where the hero began, in thirds of a tile."""

    def y():
        return unpack(env.state()[-2]).y

    ground = y()
    return [env.step(action) and ground - y() for action in actions]


def read(*rows):
    return OverworldLevels(layout=rows).text(-1).splitlines()[-len(rows) :]


def test_a_jump_is_four_tiles_and_five_at_a_run():
    assert heights(start(FLAT), [JUMP] * 12) == [3, 7, 10, 12, 13, 13, 12, 10, 7, 4, 1, 0]
    assert heights(start(FLAT), [RUN] + [RUN_JUMP] * 6) == [0, 5, 9, 12, 14, 15, 15]


def test_a_wall_of_five_and_a_gap_of_eight_are_the_limits():
    def wall(height):
        return ["------X--"] * (height - 1) + ["M-----X-F", "X" * 9]

    def gap(width):
        return ["XXX" + "-" * width + "XXX"]

    for passable, too_much, column in ((wall(5), wall(6), 6), (gap(8), gap(9), 12)):
        assert start(passable).steps_to_goal
        with pytest.raises(OutOfReach, match="cannot be reached") as refusal:
            start(too_much)
        assert refusal.value.column == column


def test_a_platform_holds_only_from_above():
    env = start(["%%---", "-----", "M---F", "XXXXX"])
    assert heights(env, [JUMP] * 8 + [NOTHING] * 3) == [3, 7, 10, 12, 13, 13, 12, 10, 9, 9, 9]
    assert heights(start(["M-%-F", "XXXXX"]), [RIGHT] * 9) == [0] * 9


def test_a_column_of_coins_pays_once():
    env = start(["--o---", "--o---", "M-o--F", "XXXXXX"])
    infos = [env.step(action)[-1] for action in [RIGHT] * 6 + [JUMP] * 8]
    assert [infos[i]["coins"] for i in (3, 4, -1)] == [0, 1, 1]


@pytest.mark.parametrize(("enemy", "stomps"), [("g", 1), ("G", 1), ("y", 0), ("Y", 0)])
def test_which_enemies_can_be_stomped(enemy, stomps):
    env = start([f"M----{enemy}----F", "X" * 11])
    steps = round((10 + 10 * 0.1 + 0.1 * stomps - env.optimal_return(-1, 500)) / 0.001)
    assert 15 <= steps < 50  # the rest is the flag, ten columns of progress, and the stomp


def test_a_crowded_level_has_few_more_states_than_an_empty_one():
    crowded = ["--" + "o" * 28] * 6 + ["M---" + "g" * 24 + "-F", "X" * 30]
    sizes = [len(graph_of(RULES, start(rows).world.drawn, 10**6).keys) for rows in (FLAT, crowded)]
    assert sizes[1] < 30 * sizes[0]  # five marks for the coins, times six for the walkers


@pytest.mark.parametrize(("gamma", "slip"), [(1, 0), (0.95, 0.1)])
def test_the_level_solver_agrees_with_the_whole_mdp(gamma, slip):
    assert largest_difference(RULES, start(BUSY).world.drawn, gamma, slip, 0) < 2e-5


def test_the_best_policy_earns_the_stated_return():
    env = gym.make(ID, levels=[200])
    best = OptimalPolicy(env, 1)
    report = qcade.evaluate(best, env)
    assert (report.success_rate, report.regret) == (1, pytest.approx(0, abs=1e-9))
    assert report.mean_return == pytest.approx(best.start_value(), abs=1e-4)


@pytest.mark.parametrize(("columns", "limit"), [(None, 2000), (30, 500), (200, 1000), (900, 2500)])
def test_the_time_limit_grows_and_dying_never_beats_waiting(columns, limit):
    arguments = {"layout": ["-" * columns, "X" * columns]} if columns else {"levels": [3]}
    env, envs = gym.make(ID, **arguments), gym.make_vec(ID, 2, **arguments)
    report = qcade.evaluate(lambda _: NOTHING, env)
    assert env.spec.max_episode_steps == envs.max_episode_steps == report.max_episode_steps == limit
    assert report.mean_return == pytest.approx(-limit / 1000)
    assert report.mean_return > RULES.death_reward + RULES.step_reward


def test_the_view_follows_the_hero():
    rows = ["-----S--------", *["-" * 14] * 3, "M------------F", "XXXXXXXX--XXXX"]
    first, frame = start(rows, look="plain").reset()[0]
    np.testing.assert_array_equal(first, frame)
    assert (frame[24:28, 12:15] == 255).all()
    assert (frame[8:12, 32:36] == GRAYS[tiles.BRICK]).all()  # five tiles on, and four up
    ground = frame[28:, 12:] == GRAYS[tiles.GROUND]
    assert ground.all(axis=0).tolist() == [True] * 32 + [False] * 8 + [True] * 12
    assert (frame[0, :8] // 255).sum() == 4
    env = start(rows)
    before, after = [env.step(action)[0] for action in (RUN, RUN_JUMP)]
    np.testing.assert_array_equal(before[1], after[0])
    assert (after[1, :4, :8] == 255).all()  # top speed, and a jump's first step


def test_generated_levels_can_be_finished_and_come_back_from_text():
    world = OverworldLevels()
    assert [n for n in SETS["train"][:60] if dead_end(RULES, world.level(n)) is not None] == []
    text = world.text(400)
    assert OverworldLevels(layout=text).text(-1) == text


def test_the_sets_share_no_length():
    world = OverworldLevels()
    lengths = [{len(world.level(n)) - 18 for n in numbers[:200]} for numbers in SETS.values()]
    assert sum(map(len, lengths)) == len(every := set.union(*lengths))
    assert 150 <= min(every) < 350 < max(every) <= 400


def test_blind_play_fails():
    levels = OverworldLevels().stacked(SETS["validation"])
    assert blind.best_constant(RULES, levels) <= 0.01


def test_each_symbol_is_read():
    ground = "X" * 26
    assert read("-X#SCULD?@Q!Bb*12|%<>[]to-", "-" * 26, "M" + "-" * 24 + "F", ground)[0] == (
        "-XSSSSSSSSSSSSS---%ttttto-"
    )
    assert read("M--gkrE--GKR--y--F", ground[:18])[0] == "M--gggg--GGG--y--F"
    assert read("---TT--tt-", "M--TT--TtF", ground[:10])[:2] == ["---Tt--Tt-", "M--tt--ttF"]


def test_enemies_in_the_air_fall_or_have_wings():
    rows = read("---g--E--y----", "-" * 14, "M----------Y-F", "XXXXXXXXX-XXXX")
    assert rows[:3] == ["------G-------", "-----------Y--", "M--g---------F"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["-g----", "-XXXX-"], ["-M--F-", "-XXXX-"]),  # missing, with an enemy in the way
        (["------", "XXXXXX", "XMXXFX"], ["-M--F-", "XXXXXX", "XXXXXX"]),  # buried
        (["M----F", "------", "--XXXX"], ["-----F", "--M---", "--XXXX"]),  # over a pit
        (["X----"] * 10 + ["XXXXX"], ["X----"] * 9 + ["XM--F", "XXXXX"]),  # a wall at the left
    ],
)
def test_starts_and_flags(rows, expected):
    assert read(*rows) == expected


def test_files_are_read_as_they_are_saved(tmp_path):
    path = tmp_path / "level.txt"
    path.write_bytes(b"\xef\xbb\xbf--\r\n---o  \r\n------\r\nXXXXXX\r\n\r\n")
    assert id_for(path) == ID
    assert OverworldLevels(layout=path).text(-1).split()[-3:] == ["---o--", "M----F", "XXXXXX"]
    path.write_text("S - -\n- - G")
    assert id_for(path) == "qcade/CoinGrid-v0"


@pytest.mark.parametrize(
    ("layout", "problem"),
    [
        ("", "is empty"),
        ("----\n--s-\nXXXX", "line 2, column 3: unknown symbol 's'"),
        ("----\n----", "no ground"),
        ("F--M\nXXXX", "to the right of the start"),
        ("-X-\n" * 17, "at most 16 rows"),
        ("X" * 1001, "at most 1,000 columns"),
    ],
)
def test_bad_text_is_refused(layout, problem):
    with pytest.raises(ValueError, match=problem):
        start(layout)


@pytest.mark.parametrize("action", [NOTHING, RUN, RUN_JUMP])
def test_explain_shares_out_the_regret_without_the_levels_whole_mdp(action):
    """Level 104 has too many states for one."""
    env = gym.make(ID, levels=[104], look="plain")
    explanation = qcade.explain(lambda _: action, env)
    regret = qcade.evaluate(lambda _: action, env).regret
    assert explanation.cause == "level lost"
    assert explanation.parts.min() >= 0
    assert explanation.parts.sum() == pytest.approx(regret, abs=0.01)


def test_a_key_labels_episodes_under_any_look():
    key = qcade.AnswerKey(gym.make(ID, layout=FLAT, look="plain"))
    [episode] = qcade.record(key, gym.make(ID, layout=FLAT, look=3), episodes=1).episodes
    assert episode.terminated
    assert episode.rewards.sum() > 10


@pytest.mark.parametrize("env_id", [ID, "qcade/Platformer-v0"])
def test_episodes_on_a_layout_are_recorded_with_no_level(env_id, tmp_path):
    env = gym.make(env_id, layout=FLAT if env_id == ID else ["S....G", "######"])
    qcade.record(lambda _: RUN, env, episodes=40, progress=False).save(tmp_path / "shown")
    episodes = qcade.Demonstrations.load(tmp_path / "shown").episodes
    assert [(each.level, each.terminated) for each in episodes] == [(None, True)] * 40
