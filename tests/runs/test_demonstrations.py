import gymnasium as gym
import minari
import numpy as np
import pytest

import qcade
from qcade import Demonstrations, Episode
from qcade.checks import QcadeWarning
from qcade.evaluation.inspection import inspect_env
from qcade.runs import demonstrations, folders

STEPS = {"observations": [0, 1, 2, 3], "actions": [1, 1, 1], "rewards": [0, 0, 1], "terminated": 1}


@pytest.fixture(autouse=True)
def minari_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


@pytest.mark.parametrize("last", [False, True])
def test_the_last_of_the_flags_tells_how_an_episode_ended(last):
    assert Episode(**{**STEPS, "terminated": [False, False, last]}).terminated is last


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"observations": [0, 1, 2]}, "3 actions need 4 observations"),
        ({"observations": [[0], [1], [2], [3, 4]]}, "observations differ in shape"),
        ({"observations": {"x": [0, 1, 2, 3]}}, "observations must be an array of numbers"),
        ({"actions": [[1], [1], [1]]}, r"actions must have the shape \[steps\]"),
        ({"actions": []}, "a step or more"),
        ({"rewards": [0, 0, 0, 1]}, r"rewards must have the shape \(3,\)"),
        ({"rewards": [0, 0, np.nan]}, "finite"),
        ({"terminated": [False, True]}, "one flag or 3"),
        ({"terminated": [False, True, False]}, "true at step 1"),
        ({"terminated": "False"}, "True or False"),
        ({"terminated": None}, "True or False"),
        ({"q_star": np.zeros((3, 2))}, r"q_star must have the shape \(4, actions\)"),
        ({"q_star": np.full((4, 2), np.nan)}, "q_star must be finite"),
    ],
)
def test_each_fault_of_an_episode_is_named(wrong, cause):
    with pytest.raises(ValueError, match=cause):
        Episode(**{**STEPS, **wrong})


def shown_as(obs, change):
    env = gym.make("qcade/CoinGrid-v0", layout="S.G", obs=obs)
    seen = np.array([env.reset(seed=0)[0], env.step(1)[0], env.step(1)[0]])
    shown = Demonstrations([Episode(change(seen), [1, 1], [-1, 9], True)])
    return shown.observations_for(inspect_env(env)), seen[:-1]


@pytest.mark.parametrize(
    ("obs", "change"),
    [
        ("pixels", lambda seen: seen / 255),
        ("pixels", lambda seen: (seen > 100) * 1.0),
        ("pixels", lambda seen: seen.astype(int) + 256),
        ("pixels", lambda seen: seen.astype(np.int8)),
        ("features", lambda seen: seen * 255),
        ("features", lambda seen: seen * np.nan),
    ],
)
def test_observations_that_the_env_cannot_show_are_refused(obs, change):
    with pytest.raises(ValueError, match="does not fit the env's Box"):
        shown_as(obs, change)


@pytest.mark.parametrize("obs", ["pixels", "features"])
def test_another_dtype_with_the_same_values_is_read(obs):
    np.testing.assert_array_equal(*shown_as(obs, lambda seen: seen.astype(float)), strict=True)


@pytest.mark.parametrize(("obs", "limit"), [("index", None), ("pixels", 7), ("features", -1)])
def test_a_minari_dataset_recovers_its_env(obs, limit, tmp_path):
    (tmp_path / "map.txt").write_text("S.C\n..G")
    env = gym.make("qcade/CoinGrid-v0", limit, layout=tmp_path / "map.txt", obs=obs)
    shown = qcade.record(np.ones(12, int) + (np.arange(12) % 3 == 2), env, 2)
    recovered = shown.to_minari("tests/grid-v0", env).recover_environment()
    assert recovered.unwrapped.mdp.fingerprint == env.unwrapped.mdp.fingerprint
    assert recovered.spec.max_episode_steps == {None: 100, 7: 7, -1: None}[limit]
    read = Demonstrations.from_minari("tests/grid-v0").observations_for(inspect_env(recovered))
    np.testing.assert_array_equal(read, shown.observations_for(inspect_env(env)), strict=True)


def test_an_env_that_no_spec_can_hold_is_told_of():
    env = gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_table([[[(1, 0, 1, True)]]]))
    with pytest.warns(QcadeWarning, match="not be able to recover its env"):
        assert qcade.record([0], env, 3).to_minari("tests/own-v0", env).total_steps == 3


def contents(shown):
    fields = ("observations", "actions", "rewards", "terminated", "q_star", "gamma", "level")
    return [[getattr(episode, name) for name in fields] for episode in shown.episodes]


def with_parts():
    env = gym.make("CartPole-v1")
    pair = gym.spaces.Tuple([gym.spaces.Discrete(2), env.observation_space])
    space = gym.spaces.Dict(side=gym.spaces.Discrete(2), pair=pair)
    return gym.wrappers.TransformObservation(
        env, lambda seen: {"side": int(seen[0] > 0), "pair": (1, seen)}, space
    )


@pytest.mark.filterwarnings("ignore:the dataset will not be able to recover")
@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("qcade/CoinGrid-v0"),
        lambda: gym.make("qcade/CoinGrid-v0", 3, obs="pixels"),
        lambda: gym.make_vec("qcade/Platformer-v0", 2, levels=[3, 5], max_episode_steps=20),
        lambda: gym.make("Blackjack-v1"),
        lambda: gym.make("Pendulum-v1", 20),
        with_parts,
    ],
)
def test_a_dataset_comes_back_whole_from_a_folder_and_from_minari(make, tmp_path):
    env = make()
    shown = qcade.record(None, env, steps=50, epsilon=1, labels=not inspect_env(env).no_key)
    shown.episodes += qcade.record(None, env, 1, epsilon=1).episodes  # which has no labels
    shown.to_minari("tests/whole-v0", env)
    saved = Demonstrations.load(shown.save(tmp_path / "shown"))
    for copy in (saved, Demonstrations.from_minari("tests/whole-v0")):
        assert copy.world == shown.world
        np.testing.assert_equal(contents(copy), contents(shown))


def test_demonstrations_are_not_taken_for_a_run(tmp_path):
    Demonstrations([Episode(**STEPS)]).save(tmp_path / "shown")
    with pytest.raises(ValueError, match="holds demonstrations, not a run"):
        qcade.load(tmp_path / "shown")
    with pytest.raises(FileExistsError, match="holds demonstrations"):
        qcade.save(qcade.QLearning(gym.make("FrozenLake-v1")), tmp_path / "shown", overwrite=True)


def test_minari_alone_reads_the_frames_and_the_labels():
    env = gym.make("qcade/Platformer-v0", levels=[7])
    shown = qcade.record(None, env, 1, labels=True, gamma=0.95)
    shown.to_minari("tests/level-v0", env)
    dataset = minari.load_dataset("tests/level-v0")
    [episode], again = dataset, qcade.with_answer_key(dataset.recover_environment(), 0.95)
    played = [again.reset(), *map(again.step, episode.actions)]
    np.testing.assert_array_equal(episode.observations, [step[0] for step in played])
    assert episode.observations.dtype == (np.uint16 if minari.__version__ == "0.5.3" else np.uint8)
    np.testing.assert_array_equal(episode.infos["q_star"], [step[-1]["q_star"] for step in played])
    assert episode.infos["level"].tolist() == [7] * len(played)
    assert dataset.total_steps == len(played) - 1
    on_disk = (dataset.storage.data_path / "main_data.hdf5").stat().st_size
    assert on_disk < episode.observations.nbytes / 28  # 100 MB for 100,000 steps


def test_the_reference_scores_are_random_play_and_the_optimum():
    """Of the four moves from the start, one pays 9 and three fall."""
    env = gym.make("qcade/CoinGrid-v0", 1, layout="SG")
    fall = qcade.evaluate([0, 0], env).mean_return
    dataset = qcade.record(None, env, 1).to_minari("tests/scores-v0", env)
    scores = minari.get_normalized_score(dataset, np.array([(9 + 3 * fall) / 4, 9]))
    np.testing.assert_allclose(scores, [0, 1], atol=1e-12)


def test_an_export_that_fails_leaves_its_name_free(monkeypatch):
    env = gym.make("qcade/CoinGrid-v0")
    shown = qcade.record(None, env, 1)
    with monkeypatch.context() as patch:
        patch.setattr("qcade.runs.minari_datasets._put", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shown.to_minari("tests/again-v0", env)
    assert shown.to_minari("tests/again-v0", env).total_episodes == 1


def test_many_frames_are_learned_from_without_unpacking_them_all(monkeypatch):
    env = gym.make("qcade/CoinGrid-v0", 10, obs="pixels")
    shown = qcade.record(None, env, steps=30, epsilon=1)
    frames = np.concatenate([episode.observations[:-1] for episode in shown.episodes])
    monkeypatch.setattr(demonstrations, "_MOST_UNPACKED", 0)
    rows = shown.observations_for(inspect_env(env))
    assert sum(map(len, rows.streams)) < frames.nbytes / 5
    np.testing.assert_array_equal(rows.take([29, 0, 11], axis=0), frames[[29, 0, 11]], strict=True)


@pytest.mark.parametrize("name", ["sizes", "observed", "lengths"])
def test_a_folder_whose_lengths_are_wrong_is_refused(name, tmp_path):
    qcade.record(None, gym.make("qcade/CoinGrid-v0", obs="pixels"), 2).save(tmp_path / "shown")
    manifest, arrays = folders.read(tmp_path / "shown", folders.DEMONSTRATIONS)
    arrays[name] = arrays[name] + 1
    folders.write(tmp_path / "shown", manifest, arrays, True, folders.DEMONSTRATIONS)
    with pytest.raises(ValueError, match="is damaged"):
        Demonstrations.load(tmp_path / "shown")


OFFLINE = {
    "observations": [0, 1, 0, 4, 0, 1],
    "actions": [1, 1, 2, 2, 1, 3],
    "rewards": [1, 2, 3, 4, 5, 6],
    "terminals": [0, 1, 0, 0, 0, 0],
    "timeouts": [0, 0, 0, 1, 0, 0],
}


def outline(shown):
    return [(e.observations.tolist(), e.rewards.tolist(), e.terminated) for e in shown.episodes]


def test_offline_arrays_keep_each_step_and_gain_none(tmp_path):
    shown, env = Demonstrations.from_arrays(**OFFLINE), gym.make("qcade/CoinGrid-v0")
    with pytest.warns(QcadeWarning, match="2 episodes that were cut lack it"):
        assert shown.to_minari("tests/offline-v0", env).total_steps == 6
    saved = Demonstrations.load(shown.save(tmp_path / "shown"))
    expected = [([0, 1], [1, 2], True), ([0, 4], [3, 4], False), ([0, 1], [5, 6], False)]
    for copy in (shown, saved, Demonstrations.from_minari("tests/offline-v0")):
        assert outline(copy) == expected
        assert copy.observations_for(inspect_env(env)).tolist() == OFFLINE["observations"]


def test_next_observations_close_episodes_and_show_cuts_without_a_flag():
    arrays = {**OFFLINE, "timeouts": None, "next_observations": [1, 2, 4, 8, 1, 0]}
    assert outline(Demonstrations.from_arrays(**arrays)) == [
        ([0, 1, 2], [1, 2], True), ([0, 4, 8], [3, 4], False), ([0, 1, 0], [5, 6], False),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"actions": [1] * 5}, r"6 observations need actions of shape \(6,\)"),
        ({"terminals": [[0]] * 6}, "need terminals of shape"),
        ({"timeouts": [2] * 6}, "timeouts must be True or False"),
        ({"next_observations": [0] * 7}, "next_observations must have the shape"),
    ],
)
def test_each_fault_of_offline_arrays_is_named(wrong, cause):
    with pytest.raises(ValueError, match=cause):
        Demonstrations.from_arrays(**{**OFFLINE, **wrong})
