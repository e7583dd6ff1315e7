import hashlib

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

import qcade
from qcade.benchmarks.platformer import blind
from qcade.benchmarks.platformer.answers import check_answer
from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.platformer.rules import RULES
from qcade.envs.scrolling import search
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.state import unpack

NOTHING, RIGHT, RIGHT_JUMP, RUN, RUN_JUMP, JUMP, LEFT = range(7)
FLAT = "S" + "." * 20 + "G\n" + "#" * 22
every_difficulty = pytest.mark.parametrize("difficulty", ["easy", "normal", "hard"])


def game(layout=None, **arguments):
    env = gym.make("qcade/Platformer-v0", layout=layout, **arguments)
    env.reset(seed=0)
    return env


def play(layout, actions):
    """The rewards less the cost of time, the last info, and whether the episode ended."""
    env, rewards = game(layout), []
    for action in actions:
        _, reward, ended, _, info = env.step(action)
        rewards.append(round(reward + 0.01, 9))
        if ended:
            break
    return rewards, info, ended


def places(actions):
    env = game(FLAT)
    return [env.step(action)[4]["x_pos"] for action in actions]


def heights(actions):
    env = game(FLAT)
    frames = [env.step(action)[0][-1] for action in actions]
    return [72 - np.argwhere(frame == 255)[0, 0] for frame in frames]


def test_running_gathers_speed_and_slides_to_a_stop():
    assert places([RIGHT] * 3 + [NOTHING]) == [2, 4, 6, 6]
    assert places([RUN] * 3 + [LEFT] * 3) == [2, 6, 10, 12, 12, 10]


def test_speed_is_kept_in_the_air_but_not_gained():
    assert places([RUN, RUN_JUMP, NOTHING, NOTHING]) == [2, 6, 10, 14]
    assert places([JUMP, RUN, RUN]) == [0, 2, 4]


def test_the_height_of_a_jump_follows_the_button():
    assert heights([JUMP] * 10) == [8, 14, 18, 20, 20, 18, 14, 8, 2, 0]
    assert heights([JUMP] + [NOTHING] * 5) == [8, 10, 10, 8, 4, 0]


def test_the_camera_never_goes_back_so_progress_pays_once():
    rewards, info, _ = play(FLAT, [RIGHT] * 9 + [LEFT] * 20 + [RIGHT] * 6)
    assert (sum(rewards), info["x_pos"]) == (pytest.approx(0.3), 18)


def test_a_coin_pays_once():
    rewards, info, _ = play("SC...G\n######", ([RIGHT] * 6 + [LEFT] * 6) * 3)
    assert (sum(rewards), info["coins"]) == (pytest.approx(0.5 + 0.2), 1)


def test_the_flag_ends_the_episode_and_pays_once():
    env = game("SG\n##")
    steps = [env.step(RIGHT) for _ in range(3)]
    assert [step[1:3] for step in steps] == [(-0.01, False), (9.99, True), (0, True)]
    assert steps[1][4] == {
        "level": -1,
        "x_pos": 4,
        "coins": 0,
        "flag_get": True,
        "is_success": True,
    }


@pytest.mark.parametrize("layout", ["S....G\n##..##", "S..W..G\n#######", "S..U..G\n#######"])
def test_walking_into_a_pit_or_an_enemy_is_death(layout):
    rewards, info, ended = play(layout, [RIGHT] * 30)
    assert (ended, info["is_success"]) == (True, False)
    assert rewards[-1] <= -4.9


@pytest.mark.parametrize(("enemy", "pay", "dies"), [("W", 0.3, False), ("U", -5, True)])
def test_only_walkers_can_be_stomped(enemy, pay, dies):
    # The hero drops down a shaft, and the enemy is below it when it lands.
    rewards, _, ended = play(f"S..\n...\n...\n{enemy}.G\n###", [NOTHING] * 40)
    assert (sum(rewards), ended) == (pay, dies)


@pytest.mark.parametrize("layout", ["S..\nV..\nT..\nT.G\n###", "F..\nS.G\n###"])
def test_plants_rise_and_flyers_dive(layout):
    assert play(layout, [NOTHING] * 20)[2]


def test_a_text_frame():
    env = game(".C.\nS.G\n###", render_mode="ansi")
    assert env.render().split()[-3:] == ["...C..........", "..@.G.........", "#" * 14]


def test_the_stack_holds_the_last_four_frames():
    env = game()
    stacks = [env.step(RUN_JUMP)[0] for _ in range(6)]
    np.testing.assert_array_equal(stacks[-1], [stack[-1] for stack in stacks[-4:]])
    assert (stacks[-1].shape, stacks[-1].dtype) == ((4, 84, 84), np.uint8)


def test_whatever_matters_has_a_gray_of_its_own():
    def grays(thing, below="#"):
        return set(np.unique(game(f"S...{thing}...........G\n####{below}############").reset()[0]))

    own = [grays(thing) - grays(".") for thing in "CWUFB"] + [grays("V", "T") - grays(".", "T")]
    assert len(set.union(*own)) == sum(map(len, own)) == 6


def test_state_can_be_saved_and_restored():
    env, other = (game(slip=0.3).unwrapped for _ in range(2))
    shown = [env.step(RIGHT_JUMP) for _ in range(5)][-1]
    snapshot = env.get_state()
    expected = [env.step(RUN) for _ in range(30)]
    other.reset(options={"level": 5})
    for each in (env, other):
        np.testing.assert_equal(each.set_state(snapshot), (shown[0], shown[4]))
        np.testing.assert_equal([each.step(RUN) for _ in range(30)], expected)
    with pytest.raises(ValueError, match="these arguments"):
        game(difficulty="hard").unwrapped.set_state(snapshot)


def test_the_table_is_the_game():
    env = game(levels=[201], obs="tiles").unwrapped
    for action in np.random.default_rng(0).choice(7, 3000, p=[0.1, 0.2, 0.2, 0.15, 0.2, 0.05, 0.1]):
        [expected] = env.P[env.s][action]
        _, reward, ended, *_ = env.step(action)
        assert expected == (1, env.s, reward, ended)
        if ended:
            env.reset()


def test_no_loop_pays():
    level = PlatformerLevels([202]).enumeration
    best = qcade.solve(level.mdp, gamma=1)  # which refuses a loop that pays
    text = PlatformerLevels().text(202)
    most = 10 + 0.1 * len(text.split()[0]) + 0.5 * text.count("C") + 0.3 * text.count("W")
    assert best.v.max() < most
    assert unpack(level.keys[level.mdp.start.argmax()]).phase == 0


@every_difficulty
def test_the_answer_replays_to_the_flag(difficulty):
    answers = [check_answer(number, difficulty) for number in range(200, 205)]
    assert all(answer.replays for answer in answers)
    assert difficulty != "hard" or sum(answer.needs_a_pause for answer in answers) >= 3


@every_difficulty
def test_every_level_can_be_cleared(difficulty):
    levels = PlatformerLevels(difficulty=difficulty)
    assert [
        n for n in SETS["train"][:500] if search.dead_end(RULES, levels.level(n)) is not None
    ] == []


@pytest.mark.parametrize(("difficulty", "most"), [("easy", 0.2), ("normal", 0.02)])
def test_seeing_matters(difficulty, most):
    tiles = PlatformerLevels(difficulty=difficulty).stacked(SETS["validation"])
    shares = (
        blind.best_constant(RULES, tiles),
        blind.best_pattern(RULES, tiles, 200)[0],
        blind.best_random(RULES, tiles, 1),
    )
    assert max(shares) <= most


@every_difficulty
def test_the_sets_share_no_level(difficulty):
    levels = PlatformerLevels(difficulty=difficulty)
    assert len({levels.level(number).tobytes() for number in range(2000)}) == 2000


def test_a_number_always_gives_the_same_level():
    """If this changes, so must the version of the id."""
    numbers = (0, 199, 200, 400, 2**40)
    text = "".join(
        PlatformerLevels(difficulty=d).text(n) for d in ("easy", "normal", "hard") for n in numbers
    )
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "e57947ce77c137b8"


def test_resets_meet_each_level_of_a_set_before_any_repeats():
    env = game(levels="test")
    assert sorted(env.reset()[1]["level"] for _ in range(200)) == list(range(200))
    assert min(game().reset(seed=seed)[1]["level"] for seed in range(20)) >= 400


def test_a_generated_level_survives_being_written_as_text(tmp_path):
    text = PlatformerLevels().text(203)
    saved = "\ufeff" + "\r\n".join(", ".join(row.lower()) for row in text.split())
    (tmp_path / "a.level").write_bytes(saved.encode())
    np.testing.assert_array_equal(
        PlatformerLevels(layout=tmp_path / "a.level").drawn, PlatformerLevels().level(203)
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"layout": "S.xG\n####"}, "line 1, column 3: unknown symbol 'x'"),
        ({"layout": "S..G\n###"}, "line 2, column 4: ragged row"),
        ({"layout": "...G\n####"}, "no start"),
        ({"layout": "S...\n####"}, "no flag"),
        ({"layout": "S.SG\n####"}, "line 1, column 3: a second start"),
        ({"layout": "G..S\n####"}, "line 1, column 1: the flag must stand to the right"),
        ({"layout": "S.VG\n####"}, "line 1, column 3: a plant needs a pipe"),
        ({"layout": "..#.\n..#.\n..#.\nS.#G\n####"}, "column 2: the flag cannot be reached"),
        ({"layout": "S" + "." * 12 + "G\n#" + "." * 12 + "#"}, "the flag cannot be reached"),
        ({"layout": "..\n" * 13 + "SG\n##"}, "at most 14 rows"),
        ({"layout": "S" + "." * 1000 + "G"}, "at most 1,000 columns"),
        ({"layout": "CCCCC\n" * 7 + "S...G\n#####"}, "more than 32 coins and enemies"),
        ({"layout": FLAT, "levels": "test"}, "takes no levels"),
        ({"levels": "tset"}, "Did you mean 'test'"),
        ({"levels": []}, "at least one"),
        ({"levels": [-1]}, "a level must be"),
        ({"difficulty": "medium"}, "Choose from: easy, normal, hard"),
        ({"slip": 2}, "slip"),
        ({"obs": "index"}, "Choose one level"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        game(**arguments)


@pytest.mark.slow
def test_a_level_too_large_to_solve_can_be_played():
    env = game("\n".join([".." + "C" * 30 + "."] * 4 + ["S" + "." * 31 + "G", "#" * 33]))
    assert sum(env.step(RIGHT_JUMP)[1] for _ in range(30)) > 3
    with pytest.raises(ValueError, match="more than 5,000,000 states.*still be played"):
        qcade.solve(env)


def test_stock_ppo_trains_with_no_wrapper():
    model = PPO("CnnPolicy", gym.make("qcade/Platformer-v0"), n_steps=16, batch_size=16, n_epochs=1)
    before = model.policy.parameters_to_vector()
    assert (model.learn(16).policy.parameters_to_vector() != before).any()


@pytest.mark.parametrize("obs", ["gray", "rgb", "tiles"])
def test_a_batch_that_is_drawn_across_cores_equals_small_ones(obs):
    many, few = (gym.make_vec("qcade/Platformer-v0", count, obs=obs) for count in (300, 10))
    seen = many.reset(seed=0)[0], few.reset(seed=290)[0]
    for action in np.random.default_rng(0).integers(1, 5, size=30):
        np.testing.assert_array_equal(seen[0][290:], seen[1])
        seen = many.step(np.full(300, action))[0], few.step(np.full(10, action))[0]


def test_the_local_view_is_cut_from_the_gray_frames():
    whole, local = (
        gym.make("qcade/Platformer-v0", obs=obs, levels=[200, 201]).unwrapped
        for obs in ("gray", "local")
    )
    whole.reset(seed=0), local.reset(seed=0)
    for action in np.random.default_rng(0).integers(1, 7, size=150):
        (frames, _, ended, *_), (cuts, *_) = whole.step(action), local.step(action)
        for frame, cut, key in zip(frames, cuts, whole.state()[1:-1], strict=True):
            state = unpack(key)
            # The hero stands 6 pixels from the left and 20 from the top.
            padded = np.pad(frame.astype(int), 48, constant_values=-1)
            expected = padded[48 + 2 * state.y - 20 :, 48 + 2 * state.offset - 6 :][:48, :48]
            np.testing.assert_array_equal(cut[expected >= 0], expected[expected >= 0])
        if ended:
            whole.reset(), local.reset()
