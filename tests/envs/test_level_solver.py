import copy
import itertools
import pickle

import numpy as np
import pytest

from qcade.benchmarks.platformer.agreement import SETTINGS, largest_difference
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.platformer.rules import RULES
from qcade.envs.scrolling import solver
from qcade.envs.scrolling.physics import advance, start_of
from qcade.envs.scrolling.search import TooLarge, enumerate_level
from qcade.envs.scrolling.solver import optimal_return, solve_level
from qcade.envs.scrolling.state import pack, unpack
from qcade.envs.scrolling.values import q_values
from qcade.mdp import horizon
from qcade.mdp.model import model_of

NOTHING, RIGHT, RIGHT_JUMP, RUN, RUN_JUMP, JUMP, LEFT = range(7)


def drawn(*rows):
    return PlatformerLevels(layout="\n".join(rows)).level(-1)


def pit(width):
    """It has a floor, and is too deep to jump out of."""
    ground = "###" + "." * width + "##"
    return drawn("S" + "." * (width + 3) + "G", *[ground] * 4, "#" * len(ground))


LEVELS = {
    "walkers": lambda: drawn("#######", "...C...", "S.WW..G", "#####.#"),
    "others": lambda: drawn("########", ".....F..", "..V.....", "S.T.U..G", "########"),
    "flat": lambda: drawn("######", "S....G", "######"),
    "pit": lambda: pit(1),
    "cellar": lambda: drawn("...S.G", *["#.####"] * 4, "######"),
    "bait": lambda: drawn("S...G", *["##C##"] * 4, "#####"),
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["walkers", "others"])
def test_every_state_agrees_with_the_general_solver(name, setting):
    assert largest_difference(RULES, LEVELS[name](), *setting) < 2e-5


@pytest.mark.parametrize("setting", [(0, 0.5, 0.5), (0.99, 1, 0), (0.99, 0.3, 1), (1, 0.9, 0.9)])
def test_extreme_settings_agree_with_the_general_solver(setting):
    assert largest_difference(RULES, LEVELS["flat"](), *setting) < 1e-4


def test_a_generated_level_agrees_with_the_general_solver():
    assert (
        largest_difference(RULES, PlatformerLevels(difficulty="hard").level(200), 0.99, 0, 0) < 2e-5
    )


def test_running_to_the_flag_is_worth_what_a_hand_count_says():
    # 14 units take 8 steps (1, then 2 each), and end 5 columns on: 10 + 0.5 - 0.08.
    level = LEVELS["flat"]()
    assert solve_level(RULES, level, 1).q([start_of(RULES, level)])[0, RUN] == pytest.approx(10.42)
    assert optimal_return(RULES, level, 500) == optimal_return(RULES, level, 10**9) == 10.42


@pytest.mark.parametrize("sticky", [0, 0.25])
@pytest.mark.parametrize("name", ["pit", "cellar"])
def test_states_that_risk_a_trap_are_worth_minus_infinity(name, sticky):
    level = LEVELS[name]()
    q = solve_level(RULES, level, 1, 0, sticky).q(enumerate_level(RULES, level).keys)
    assert np.isneginf(q).any()
    assert largest_difference(RULES, level, 1, 0, sticky) < 2e-5
    assert largest_difference(RULES, level, 0.99, 0.1, sticky) < 2e-5


@pytest.mark.parametrize(("slip", "sticky"), [(0.1, 0), (0.1, 0.25), (0, 1)])
def test_a_start_that_may_never_end_is_worth_minus_infinity(slip, sticky):
    level = pit(1)
    assert np.isneginf(solve_level(RULES, level, 1, slip, sticky).q([start_of(RULES, level)])).all()


@pytest.mark.parametrize(("slip", "sticky"), [(0, 0), (0.1, 0), (0.9, 0), (0, 0.25), (0.5, 0.5)])
@pytest.mark.parametrize("name", ["walkers", "bait"])
def test_the_optimum_respects_the_time_limit(name, slip, sticky):
    level = LEVELS[name]()
    mdp = enumerate_level(RULES, level, slip, sticky).mdp
    for limit in (1, 7, 9, 15, 16, 17, 31, 500):
        expected = horizon.optimal_return(model_of(mdp), mdp.start, limit)
        assert optimal_return(RULES, level, limit, slip, sticky) == pytest.approx(
            expected, abs=1e-9
        )


def test_being_cut_off_can_beat_the_flag():
    """A tunnel holds 28 coins, which pay more than the flag, and has no way out."""
    level = drawn("S" + "." * 30 + "G", *["##." + "#" * 29] * 4, "##" + "C" * 28 + "##", "#" * 32)
    mdp = enumerate_level(RULES, level).mdp
    expected = horizon.optimal_return(model_of(mdp), mdp.start, 100)
    assert optimal_return(RULES, level, 100) == pytest.approx(expected, abs=1e-9)
    assert expected > optimal_return(RULES, level, 5000) + 2 > 12


def test_sticky_actions_repeat_the_last_executed_one():
    level = LEVELS["flat"]()
    enumeration, start = enumerate_level(RULES, level, 0.07, 0.25), start_of(RULES, level)
    assert enumeration.mdp.start[enumeration.index(start, NOTHING)] == 1
    chances = np.zeros(7)
    for chance, after, _, _ in enumeration.mdp.outcomes(enumeration.index(start, JUMP), RUN):
        executed = enumeration.previous(after)
        assert enumeration.keys[after] == advance(RULES, level, start, executed)[0]
        chances[executed] += chance
    expected = np.full(7, 0.75 * 0.01)
    expected[JUMP] += 0.25
    expected[RUN] += 0.75 * 0.93
    assert chances == pytest.approx(expected)


def test_a_batch_may_lie_in_many_levels():
    levels = [LEVELS[name]() for name in ("walkers", "others", "flat")]
    solved = [solve_level(RULES, level, 0.9, 0.1, 0.25) for level in levels]
    cases = list(itertools.product(range(3), range(7)))
    keys = [advance(RULES, levels[i], start_of(RULES, levels[i]), action)[0] for i, action in cases]
    q = q_values([solved[i] for i, _ in cases], keys, [action for _, action in cases])
    assert q.dtype == np.float32
    for row, key, (i, action) in zip(q, keys, cases, strict=True):
        assert (row == solved[i].q([key], action)[0]).all()


def test_copies_outlive_the_original():
    level = LEVELS["flat"]()
    solved, keys = solve_level(RULES, level, 0.9), enumerate_level(RULES, level).keys
    expected = solved.q(keys)
    copies = [copy.deepcopy(solved), pickle.loads(pickle.dumps(solved))]
    for array in solved._arrays:
        array[:] = 0
    assert all((each.q(keys) == expected).all() for each in copies)


def test_what_is_not_a_state_of_the_level_is_refused():
    level = LEVELS["flat"]()
    solved, start = solve_level(RULES, level, 0.9), start_of(RULES, level)
    for key in (0, -1, 2**63 - 1, pack(unpack(start)._replace(camera=900))):
        with pytest.raises(ValueError, match="at position 1, is not a state of its level"):
            solved.q([start, key])
    with pytest.raises(ValueError, match="previous_actions"):
        solved.q([start], 7)
    with pytest.raises(ValueError, match="keys must be integers"):
        solved.q([float(start)])
    with pytest.raises(ValueError, match="got 2 levels for 3 states"):
        q_values([solved] * 2, [start] * 3)
    assert solved.q([]).shape == (0, 7)


def test_the_longest_level_is_solved():
    level = drawn("S" + "." * 998 + "G", "#" * 1000)
    # 2,996 units take 1,499 steps, and end 999 columns on.
    assert optimal_return(RULES, level, 2000) == pytest.approx(10 + 99.9 - 14.99, abs=1e-12)


def test_too_many_coins_are_refused():
    level = drawn(*["..CCCCCC.."] * 4, "S.CCCCCC.G", "#" * 10)
    with pytest.raises(TooLarge, match="fewer coins"):
        solve_level(RULES, level, 0.99, sticky=0.25)


def test_values_that_do_not_settle_are_refused(monkeypatch):
    """Random keys all but never find the leaps that lead up this tower."""
    monkeypatch.setattr(solver, "_MOST_CALLS", 1)
    ledges = ["...#", "...#", "#..#", "...#", "...#", "..##", "...#", "...#", "#..#", "...#"]
    level = drawn("...G", *ledges, "S..#", "####")
    with pytest.raises(TooLarge, match="do not settle"):
        solve_level(RULES, level, 1, slip=1)
