"""The answer key in a loop of one's own."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

import qcade

LEVEL = "...C.....\nS...W...G\n###.#####"
GAME = "qcade/Platformer-v0"


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("qcade/CoinGrid-v0", {"slip": 0.1, "obs": "pixels"}),
        ("FrozenLake-v1", {}),
        (GAME, {"layout": LEVEL}),
        (GAME, {"layout": LEVEL, "slip": 0.1, "sticky": 0.25, "obs": "index"}),
    ],
)
def test_labels_are_the_solvers_now_and_later(env_id, arguments):
    env = qcade.with_answer_key(gym.make(env_id, **arguments), gamma=0.9)
    exact, key = qcade.solve(env, 0.9).q, qcade.AnswerKey(env, 0.9)
    env.action_space.seed(0)
    _, info = env.reset(seed=0)
    states, labels = [], []
    for _ in range(200):
        before, action = exact[env.unwrapped.s], env.action_space.sample()
        np.testing.assert_allclose(info["q_star"], before, atol=1e-4)
        states.append(key.state())
        labels.append(key.q())
        _, _, terminated, truncated, info = env.step(action)
        assert info["action_regret"] == pytest.approx(before.max() - before[action], abs=1e-4)
        if terminated or truncated:
            _, info = env.reset()
    later = qcade.AnswerKey(gym.make(env_id, **arguments), 0.9)
    np.testing.assert_array_equal(
        later.q(np.reshape(states, (20, 10, -1))).reshape(200, -1), labels
    )


def test_sticky_actions_follow_their_model():
    env = gym.make(GAME, 60, layout=LEVEL, sticky=0.4, slip=0.1, obs="index")
    best = qcade.solve(env)
    exact, played = qcade.evaluate(best, env), qcade.evaluate(best, env, episodes=4000, sample=True)
    assert played.interval[0] < exact.mean_return < played.interval[1]
    assert (
        exact.optimal_return
        < qcade.evaluate(lambda _: 0, gym.make(GAME, 60, layout=LEVEL)).optimal_return
    )


def test_an_action_that_always_sticks_is_the_first_which_is_nothing():
    env = gym.make(GAME, layout=LEVEL, sticky=1)
    _, start = env.reset(seed=0)
    assert [env.step(3)[4]["x_pos"] for _ in range(3)] == [start["x_pos"]] * 3


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_env_is_labelled_as_its_single_envs_are(mode):
    arguments = {"levels": [400, 401, 402], "obs": "tiles", "sticky": 0.25, "max_episode_steps": 9}
    envs = qcade.with_answer_key(gym.make_vec(GAME, 2, autoreset_mode=mode, **arguments))
    singles = gym.vector.SyncVectorEnv(
        [lambda: qcade.with_answer_key(gym.make(GAME, **arguments))] * 2, autoreset_mode=mode
    )
    np.testing.assert_array_equal(
        envs.reset(seed=0)[1]["q_star"], singles.reset(seed=0)[1]["q_star"]
    )
    for actions in np.random.default_rng(0).integers(7, size=(30, 2)):
        ours, theirs = envs.step(actions)[4], singles.step(actions)[4]
        np.testing.assert_array_equal(ours["q_star"], theirs["q_star"])
        ours, theirs = (info.get("final_info", info) for info in (ours, theirs))
        np.testing.assert_array_equal(ours["_action_regret"], theirs.get("_action_regret", False))
        np.testing.assert_allclose(
            ours["action_regret"] * ours["_action_regret"],
            theirs.get("action_regret", 0),
            atol=1e-6,
        )


def test_following_the_labels_clears_endless_levels_within_the_memory():
    envs = qcade.with_answer_key(gym.make_vec(GAME, 4, obs="tiles"), max_bytes=20e6)
    (_, info), cleared = envs.reset(seed=0), []
    for _ in range(500):
        _, _, terminated, truncated, info = envs.step(info["q_star"].argmax(axis=1))
        assert not info["action_regret"].any()
        cleared += info["is_success"][terminated | truncated].tolist()
    assert len(cleared) > 12
    assert all(cleared)
    assert envs.answer_key._solved.nbytes <= 20e6


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["qcade:qcade/CoinGrid-v0", "FrozenLake-v1"])
def test_envs_in_other_processes(env_id):
    exact = qcade.solve(gym.make(env_id)).q
    envs = gym.make_vec(env_id, 2, "async", wrappers=[qcade.with_answer_key])
    envs.reset(seed=0)
    states, *_, info = envs.step([1, 2])
    np.testing.assert_array_equal([info["q_star"], qcade.AnswerKey(envs).q()], [exact[states]] * 2)
    envs.close()
    envs = make_vec_env(
        env_id, 2, 0, wrapper_class=qcade.with_answer_key, vec_env_cls=SubprocVecEnv
    )
    envs.reset()
    states, _, dones, infos = envs.step([1, 2])
    np.testing.assert_array_equal(qcade.AnswerKey(envs).q(), exact[states])
    np.testing.assert_array_equal(
        np.array([i["q_star"] for i in infos])[~dones], exact[states][~dones]
    )
    envs.close()


def test_observation_wrappers_keep_the_key_and_others_do_not():
    envs = make_vec_env(lambda: gym.make("qcade/CoinGrid-v0", obs="features"), 2, 0)
    wrapped = VecNormalize(VecFrameStack(envs, 2))
    wrapped.reset()
    exact = qcade.solve(envs).q[[env.unwrapped.s for env in envs.envs]]
    np.testing.assert_array_equal(qcade.AnswerKey(wrapped).q(), exact)
    with pytest.raises(ValueError, match="ClipReward"):
        qcade.AnswerKey(gym.wrappers.ClipReward(envs.envs[0], -1, 1))


def test_a_batch_of_different_worlds_is_refused():
    makers = [lambda slip=slip: gym.make("qcade/CoinGrid-v0", slip=slip) for slip in (0, 0.1)]
    with pytest.raises(ValueError, match="differ in dynamics"):
        qcade.AnswerKey(gym.vector.SyncVectorEnv(makers))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_has_a_key_of_its_own(clone):
    env = qcade.with_answer_key(gym.make(GAME, layout=LEVEL))
    env.reset(seed=0)
    twin = clone(env)
    ahead = [twin.step(3)[4]["q_star"] for _ in range(2)]
    np.testing.assert_array_equal([env.step(3)[4]["q_star"] for _ in range(2)], ahead)


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "qcade/CoinGrid-v0"])
def test_a_step_before_the_first_reset_is_refused(env_id):
    with pytest.raises(gym.error.ResetNeeded):
        qcade.with_answer_key(gym.make(env_id)).step(0)


def test_the_wrapper_passes_the_checker():
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(qcade.with_answer_key(gym.make("qcade/CoinGrid-v0")), skip_render_check=True)


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        ([3], "shape"),
        ([0.0, 1.0], "integers"),
        ([0, 99], "from 0 to 69"),
        ([0, -1], "from 0"),
        ([7, 0], "levels"),
    ],
)
def test_what_is_no_state_is_refused(states, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.AnswerKey(gym.make("qcade/CoinGrid-v0")).q(states)


def test_the_random_walk_has_the_textbooks_values():
    left, right = np.eye(7, k=-1), np.eye(7, k=1)
    R = np.zeros((2, 7, 7))
    R[1, 5, 6] = 1
    walk = qcade.MDP.from_arrays([left, right], R, start=3, terminal=[0, 6])
    values = qcade.policy_values(np.full((7, 2), 0.5), walk, gamma=1)
    np.testing.assert_allclose(values.v[1:6], np.arange(1, 6) / 6)
    np.testing.assert_allclose(values.q[3], [2 / 6, 4 / 6])


def test_a_policy_that_never_ends_is_worth_minus_infinity_at_gamma_one():
    cliff, policy = gym.make("CliffWalking-v1"), np.zeros(48, int)
    policy[35] = 2  # down into the goal; elsewhere up, for ever
    values = qcade.policy_values(policy, cliff, gamma=1)
    assert (values.v[36], values.v[35], values.q[34, 1]) == (-np.inf, -1, -2)
    assert qcade.policy_values(policy, cliff, gamma=0.9).v[36] == pytest.approx(-10)


def test_a_policys_q_on_a_level_is_its_discounted_return():
    def runner(tiles):
        return np.full(np.shape(tiles)[:-1], 4)

    env = gym.make(GAME, layout=LEVEL, obs="tiles")
    env.reset(seed=0)
    q, rewards, ended = qcade.AnswerKey(env, 0.9).q(policy=runner), [], False
    while not ended:
        _, reward, ended, _, _ = env.step(4)
        rewards.append(reward)
    assert q[4] == pytest.approx(np.polyval(rewards[::-1], 0.9))
    stacked = gym.make(GAME, layout=LEVEL)
    stacked.reset()
    with pytest.raises(ValueError, match="not defined where it sees a stack of frames"):
        qcade.AnswerKey(stacked).q(policy=lambda frames: 4)


def test_a_report_gives_each_levels_regret():
    report = qcade.evaluate(lambda _: 4, gym.make(GAME, levels=[401, 400], obs="tiles"))
    alone = [
        qcade.evaluate(lambda _: 4, gym.make(GAME, levels=[n], obs="tiles")) for n in (401, 400)
    ]
    assert report.level_regrets == {401: alone[0].regret, 400: alone[1].regret}
    assert report.to_dict()["level_regrets"] == report.level_regrets


@pytest.mark.parametrize("env_id", ["qcade/CoinGrid-v0", GAME])
def test_envs_that_have_not_begun_are_in_no_state(env_id):
    with pytest.raises(gym.error.ResetNeeded):
        qcade.AnswerKey(gym.make_vec(env_id, 2)).q()
