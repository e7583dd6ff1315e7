import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.envs.scrolling import scenery, tiles
from qcade.envs.scrolling.glyphs import WALLS
from qcade.envs.scrolling.levels import SETS
from qcade.envs.scrolling.looks import GRAY, RGB
from qcade.envs.scrolling.physics import RUN

GAMES = pytest.mark.parametrize("env_id", ["qcade/Platformer-v0", "qcade/Overworld-v0"])
OVERWORLD = "qcade/Overworld-v0"
FLAT = ["M" + "-" * 58 + "F", "X" * 60]


def started(env_id=OVERWORLD, **arguments):
    env = gym.make(env_id, **arguments).unwrapped
    env.reset(seed=0)
    return env


def first_frame(env_id=OVERWORLD, **arguments):
    return gym.make(env_id, **arguments).reset(seed=0)[0]


def looks_of(env_id, numbers, channels=GRAY):
    return started(env_id, look="varied").games.looks.of(numbers, channels)


@GAMES
def test_a_look_changes_the_pixels_and_nothing_else(env_id):
    envs = [started(env_id, look=look, levels=[400], slip=0.1) for look in ("plain", "varied", 7)]
    for action in np.random.default_rng(0).integers(7, size=40):
        steps = [env.step(action) for env in envs]
        assert steps[0][1:] == steps[1][1:] == steps[2][1:]
        assert len({step[0].tobytes() for step in steps}) == 3
        assert len({env.state().tobytes() for env in envs}) == 1


@GAMES
def test_a_level_has_the_look_of_its_number(env_id):
    varied, fixed = (first_frame(env_id, levels=[9], look=look) for look in ("varied", 9))
    np.testing.assert_array_equal(varied, fixed)


def test_the_defaults():
    assert started().arguments["look"] == "varied"
    assert started("qcade/Platformer-v0").arguments["look"] == "plain"


def test_the_sets_share_no_combination_of_ground_land_and_creatures():
    combinations = [
        {
            (look["variants"][tiles.GROUND], look["layers"][-1], look["variants"][tiles.WALKER])
            for look in looks_of(OVERWORLD, numbers[:5000])[:, 0]
        }
        for numbers in SETS.values()
    ]
    assert [len(each) for each in combinations] == [18, 18, 108]  # of 8 × 6 × 3
    assert len(set.union(*combinations)) == 144


def test_a_level_from_text_has_a_test_look():
    varied = first_frame(layout=FLAT)
    number = started(layout=FLAT).games.looks.fixed
    assert number in SETS["test"]
    np.testing.assert_array_equal(varied, first_frame(layout=FLAT, look=number))


@GAMES
def test_in_gray_the_terrain_and_the_creatures_stand_out_in_every_look(env_id):
    size = started(env_id).games.glyphs.size
    looks = looks_of(env_id, range(3000))[:, 0]
    pixels = looks["pixels"][:, : 15 * size**2].reshape(len(looks), 15, -1).astype(int)
    backdrop = np.hstack([looks["sky"], looks["layer_shades"]]).astype(int)
    terrain = pixels[:, WALLS].reshape(len(looks), -1)
    assert abs(terrain[:, :, None] - backdrop[:, None]).min() >= 28
    assert 16 < min(backdrop.min(), terrain.min()) < max(backdrop.max(), terrain.max()) < 240
    for kind in (tiles.WALKER, tiles.URCHIN, tiles.FLYER, tiles.PLANT):
        dark, light = (
            ((pixels[:, kind] > 0) & (pixels[:, kind] < 16)).sum(1),
            (pixels[:, kind] > 240).sum(1),
        )
        assert min(dark.min(), light.min()) >= 2
        assert ((light > dark) == (kind == tiles.WALKER)).all()


def test_gray_is_the_brightness_of_the_colours():
    for level in range(400, 410):
        gray, colour = (first_frame(levels=[level], obs=obs) for obs in ("local", "rgb"))
        assert abs(colour @ (0.299, 0.587, 0.114) - gray[-1]).max() < 2.5


@pytest.mark.parametrize("number", [400, 401, 402])
def test_the_backdrop_is_three_layers_that_scroll_at_their_own_pace(number):
    env = started(layout=FLAT, look=number)
    frame = [env.step(RUN)[0][-1] for _ in range(20)][-1]
    [[look]] = looks_of(OVERWORLD, [number])
    left = (3 * 3 + 1 + 19 * 2) * 4 // 3 - 12  # the margin, a step at a walk, and the rest at a run
    y, x = np.mgrid[4:24, 16:64]  # clear of the gauges, the wall, the hero and the ground
    y += 18 * 4 - 24
    expected = (int(look["sky"][0]) * (79 - y) + int(look["sky"][1]) * y) // 79
    for depth, slowness in enumerate((8, 4, 2)):
        mask = scenery.layer(look["layers"][depth], 4)
        across = (x + left // slowness + 4 * int(look["shifts"][depth])) % 128
        covers = mask[np.minimum(y + 4 * int(look["lifts"][depth]), 79), across]
        expected[covers] = look["layer_shades"][depth]
    np.testing.assert_array_equal(frame[4:24, 16:], expected)


@GAMES
@pytest.mark.parametrize(("count", "obs"), [(3, "local"), (300, "local"), (3, "rgb")])
def test_stored_states_are_drawn_as_they_were_seen(env_id, count, obs):
    envs = gym.make_vec(env_id, count, look="varied", obs=obs, max_episode_steps=5)
    single = started(env_id, look="varied", obs=obs)
    envs.reset(seed=0)
    for _ in range(8):
        seen = envs.step(np.full(count, RUN))[0]
        np.testing.assert_array_equal(single.observe(envs.unwrapped.state()), seen)


def test_the_window_has_the_looks_colours():
    for level in (400, 401, 402):
        picture = started(levels=[level]).picture()
        ground = looks_of(OVERWORLD, [level], RGB)[0]["shades"][:, tiles.GROUND, scenery.MIDDLE]
        assert (picture == ground).all(axis=-1).sum() > 500


@pytest.mark.parametrize("look", ["varied", 3])
def test_a_run_keeps_its_look(look, tmp_path):
    env = gym.make("qcade/Platformer-v0", obs="local", look=look, levels=[400, 401])
    model = qcade.pretrain(qcade.DQN("CnnPolicy", env, seed=0), updates=1, progress=False)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"))
    assert loaded.env.get_attr("arguments")[0]["look"] == look
    before, after = (each._anchor or each._prepare() or each._anchor for each in (model, loaded))
    numbers = np.arange(0, 2000, 100)
    np.testing.assert_array_equal(*(a._parts[0].observations(numbers) for a in (before, after)))


@pytest.mark.parametrize("look", ["vareid", -1, 1.5, True, [1]])
def test_a_bad_look_is_refused(look):
    with pytest.raises(ValueError, match="look.*varied"):
        gym.make(OVERWORLD, look=look)
