"""What every registered id must do, in each of its observation kinds."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3 import DQN
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from qcade.envs.registration import SUMMARIES

IDS = list(SUMMARIES)
FINITE = {"CoinGrid": {"slip": 0.3}, "Mushrooms": {}, "MushroomForest": {}, "MDP": {}}
CASES = [
    pytest.param(f"qcade/{name}-v0", {**arguments, "obs": obs}, id=f"{name}-{obs}")
    for name, arguments in FINITE.items()
    for obs in ("index", "features", "pixels")
]
CASES += [  # they share the env above, and only their tables and looks are their own
    pytest.param(f"qcade/{name}-v0", {"obs": obs}, id=f"{name}-{obs}")
    for name, obs in (
        ("CoinMaze", "index"),
        ("FourByThree", "features"),
        ("WindyGrid", "pixels"),
        ("DynaMaze", "index"),
        ("MaximisationBias", "index"),
        ("RiverSwim", "features"),
    )
]
CASES += [
    pytest.param("qcade/Platformer-v0", arguments, id=f"Platformer-{arguments['obs']}")
    for arguments in (
        {"obs": "gray", "slip": 0.2},
        {"obs": "local", "levels": [5, 6], "look": "varied"},
        {"obs": "rgb", "levels": [7, 300, 9], "difficulty": "hard"},
        {"obs": "tiles", "levels": "validation"},
        {"obs": "index", "layout": "S.C...G\n###.###", "slip": 0.1},
    )
]
CASES += [
    pytest.param("qcade/Overworld-v0", arguments, id=f"Overworld-{arguments['obs']}")
    for arguments in (
        {"obs": "local", "slip": 0.2},
        {"obs": "rgb", "levels": [7, 300, 9], "sticky": 0.25},
    )
]
every_case = pytest.mark.parametrize(("env_id", "arguments"), CASES)
every_id = pytest.mark.parametrize("env_id", IDS)


@pytest.fixture(autouse=True)
def _no_screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def play(env, steps=60):
    trace = []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        observation, *rest = env.step(action)
        trace.append((np.asarray(observation).tobytes(), *rest))
        if rest[1] or rest[2]:
            env.reset()
    return trace


def test_the_cases_cover_every_id():
    assert {case.values[0] for case in CASES} == set(IDS)


@every_case
def test_both_checkers_pass_without_a_warning(env_id, arguments):
    check_env(gym.make(env_id, **arguments).unwrapped)
    sb3_check_env(gym.make(env_id, **arguments))


@every_case
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_with_the_episode(env_id, arguments, clone):
    env = gym.make(env_id, render_mode="rgb_array", **arguments)
    env.reset(seed=3)
    play(env, 7)
    picture = env.render()
    twin = clone(env)
    assert np.array_equal(twin.render(), picture)
    assert play(twin) == play(env)


def chance_env(name, vector):
    arguments = {"slip": 0.5, **({"obs": "tiles"} if name == "Platformer" else {})}
    env_id = f"qcade/{name}-v0"
    return gym.make_vec(env_id, 2, **arguments) if vector else gym.make(env_id, **arguments)


def wander(env, reset=True):
    if reset:
        env.reset()
    action = np.ones(env.action_space.shape, int)
    return b"".join(np.asarray(env.step(action)[0]).tobytes() for _ in range(40))


@pytest.mark.parametrize("name", ["CoinGrid", "Platformer"])
@pytest.mark.parametrize("vector", [False, True])
class TestSeedingAsInGymnasium:
    def test_copies_differ_until_the_env_has_drawn(self, name, vector):
        env = chance_env(name, vector)
        copies = [copy.deepcopy(env) for _ in range(2)]
        copies += [pickle.loads(pickle.dumps(env)) for _ in range(2)]
        assert len({wander(each) for each in copies}) == 4
        env.reset()
        assert wander(copy.deepcopy(env), reset=False) == wander(env, reset=False)

    def test_the_seed_of_an_unseeded_run_repeats_it(self, name, vector):
        env = chance_env(name, vector)
        first = wander(env)
        env.reset(seed=env.np_random_seed)
        assert wander(env, reset=False) == first

    def test_an_assigned_generator_decides_the_episodes(self, name, vector):
        env, runs = chance_env(name, vector), []
        for seed in (1, 2, 1):
            env.np_random = np.random.default_rng(seed)
            runs.append(wander(env))
        assert runs[0] == runs[2] != runs[1]


@every_case
def test_a_seed_gives_the_same_episode_after_any_history(env_id, arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=5)
    first = play(env)
    play(env, 13)
    env.reset(seed=5)
    assert play(env) == first


@every_case
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_vector_env_equals_single_envs(env_id, arguments, mode):
    arguments = {**arguments, "max_episode_steps": 19}
    native = gym.make_vec(env_id, 5, autoreset_mode=mode, **arguments)
    singles = gym.make_vec(env_id, 5, "sync", {"autoreset_mode": mode}, **arguments)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert native.autoreset_mode is mode
    assert native.observation_space == singles.observation_space
    np.testing.assert_equal(native.reset(seed=11), singles.reset(seed=11))
    for actions in np.random.default_rng(0).integers(native.single_action_space.n, size=(80, 5)):
        *ours, our_info = native.step(actions)
        *theirs, their_info = singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        ended = ours[2] | ours[3]
        assert our_info.keys() == their_info.keys()
        for i in np.flatnonzero(ended) if mode is AutoresetMode.SAME_STEP else []:
            np.testing.assert_equal(our_info["final_obs"][i], their_info["final_obs"][i])
            for key, values in their_info["final_info"].items():
                assert our_info["final_info"][key][i] == values[i]
        for key in our_info.keys() - {"final_obs", "final_info"}:
            np.testing.assert_equal(our_info[key], their_info[key])
        if mode is AutoresetMode.DISABLED and ended.any():
            observations = [e.reset(options={"reset_mask": ended})[0] for e in (native, singles)]
            np.testing.assert_equal(*observations)


@every_id
def test_vector_results_are_fresh_and_copies_go_on(env_id):
    envs = gym.make_vec(env_id, 3)
    envs.reset(seed=0)
    first = envs.step([1, 1, 1])
    kept, twin = copy.deepcopy(first), pickle.loads(pickle.dumps(envs))
    for _ in range(9):
        np.testing.assert_equal(envs.step([1, 0, 1]), twin.step([1, 0, 1]))
    np.testing.assert_equal(first, kept)


@every_id
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_async_vector_env(env_id):
    workers, native = gym.make_vec(env_id, 2, "async"), gym.make_vec(env_id, 2)
    np.testing.assert_equal(workers.reset(seed=1)[0], native.reset(seed=1)[0])
    for _ in range(20):
        np.testing.assert_equal(workers.step([1, 0])[:4], native.step([1, 0])[:4])
    workers.close()


@every_id
def test_record_video(env_id, tmp_path):
    env = gym.make(env_id, render_mode="rgb_array", max_episode_steps=5)
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    env.reset(seed=0)
    play(env, 4)
    env.close()
    assert (tmp_path / "videos" / "rl-video-episode-0.mp4").stat().st_size > 1000


@every_case
def test_stock_dqn_trains(env_id, arguments):
    env = gym.make(env_id, **arguments)
    policy = "CnnPolicy" if arguments["obs"] in ("pixels", "gray", "rgb") else "MlpPolicy"
    model = DQN(policy, env, buffer_size=100, learning_starts=20, batch_size=4, seed=0)
    before = [parameter.clone() for parameter in model.q_net.parameters()]
    model.learn(40)
    assert not all(
        map(
            np.array_equal,
            (p.detach() for p in before),
            (p.detach() for p in model.q_net.parameters()),
        )
    )
    action, _ = model.predict(env.reset(seed=0)[0])
    assert env.step(action)[0] in env.observation_space


@every_id
def test_no_threshold_is_above_the_optimum(env_id):
    assert gym.spec(env_id).reward_threshold is None


@every_id
@pytest.mark.parametrize("action", [-1, 99, 1.0, "1", None, np.array([0, 1])])
def test_a_bad_action_is_refused(env_id, action):
    env = gym.make(env_id)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action must be an integer from 0 to"):
        env.step(action)


@every_id
@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([0, -1, 0], "not -1 at position 1"),
        ([0, 0, 99], "not 99 at position 2"),
        ([0.0, 1.0, 0.0], "must be integers"),
        ([0, 1], r"shape \(3,\)"),
    ],
)
def test_a_bad_batch_is_refused_and_changes_nothing(env_id, actions, cause):
    envs = gym.make_vec(env_id, 3)
    envs.reset(seed=0)
    twin = copy.deepcopy(envs)
    with pytest.raises(ValueError, match=cause):
        envs.step(np.array(actions))
    np.testing.assert_equal(envs.step([1, 1, 1]), twin.step([1, 1, 1]))


@every_id
def test_a_step_needs_a_reset(env_id):
    with pytest.raises(gym.error.ResetNeeded):
        gym.make(env_id).step(0)
    with pytest.raises(gym.error.ResetNeeded):
        gym.make_vec(env_id, 2).step([0, 0])


@every_id
def test_misspelt_arguments_are_refused(env_id):
    for make in (gym.make, gym.make_vec):
        with pytest.raises(TypeError, match="unexpected keyword argument 'render_mod'. Did you"):
            make(env_id, render_mod="ansi")
        with pytest.raises(ValueError, match="unknown obs 'indx'. Did you mean 'index'"):
            make(env_id, obs="indx")


@pytest.mark.parametrize("name", FINITE)
@pytest.mark.parametrize("obs", ["features", "pixels"])
def test_observations_tell_the_visited_states_apart(name, obs):
    plain, seen = gym.make_vec(f"qcade/{name}-v0", 50), {}
    shown = gym.make_vec(f"qcade/{name}-v0", 50, obs=obs)
    plain.reset(seed=0), shown.reset(seed=0)
    for actions in np.random.default_rng(0).integers(plain.single_action_space.n, size=(60, 50)):
        for state, view in zip(plain.step(actions)[0], shown.step(actions)[0], strict=True):
            assert seen.setdefault(view.tobytes(), state) == state
    assert len(seen) > 1
