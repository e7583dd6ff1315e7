import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import Demonstrations, Episode
from qcade.checks import QcadeWarning
from qcade.evaluation.inspection import inspect_env

STEPS = {"observations": [0, 1, 2, 3], "actions": [1, 1, 1], "rewards": [0, 0, 1], "terminated": 1}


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
def test_a_minari_dataset_recovers_its_env(obs, limit, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    (tmp_path / "map.txt").write_text("S.C\n..G")
    env = gym.make("qcade/CoinGrid-v0", limit, layout=tmp_path / "map.txt", obs=obs)
    shown = qcade.record(np.ones(12, int) + (np.arange(12) % 3 == 2), env, 2)
    recovered = shown.to_minari("tests/grid-v0", env).recover_environment()
    assert recovered.unwrapped.mdp.fingerprint == env.unwrapped.mdp.fingerprint
    assert recovered.spec.max_episode_steps == {None: 100, 7: 7, -1: None}[limit]
    read = Demonstrations.from_minari("tests/grid-v0").observations_for(inspect_env(recovered))
    np.testing.assert_array_equal(read, shown.observations_for(inspect_env(env)), strict=True)


def test_an_env_that_no_spec_can_hold_is_told_of(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_table([[[(1, 0, 1, True)]]]))
    with pytest.warns(QcadeWarning, match="not be able to recover its env"):
        assert qcade.record([0], env, 3).to_minari("tests/own-v0", env).total_steps == 3
