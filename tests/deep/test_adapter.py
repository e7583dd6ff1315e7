import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers
from stable_baselines3.common.env_util import make_vec_env

import qcade
from qcade.agents.deep.networks import Fovea
from qcade.evaluation.inspection import training_facts

SYNC, ASYNC = {"vectorization_mode": "sync"}, {"vectorization_mode": "async"}
# Python warns of a fork once another test has started threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


@pytest.mark.parametrize(
    ("how", "wrap"),
    [
        ({}, None),
        ({"autoreset_mode": "SameStep"}, None),
        ({"autoreset_mode": "Disabled"}, None),
        ({}, wrappers.RecordEpisodeStatistics),
        (SYNC, None),
        (SYNC, wrappers.RecordEpisodeStatistics),
        ({**SYNC, "vector_kwargs": {"copy": False}}, None),
        ({**SYNC, "vector_kwargs": {"autoreset_mode": "SameStep"}}, None),
    ],
)
def test_it_equals_sb3s_own_vec_env(how, wrap):
    arguments = {"obs": "tiles", "max_episode_steps": 25}
    envs = gym.make_vec("qcade/Platformer-v0", 3, **arguments, **how)
    ours = qcade.VecEnvAdapter(wrap(envs) if wrap else envs)
    theirs = make_vec_env(lambda: gym.make("qcade/Platformer-v0", **arguments), 3)
    for each in (ours, theirs):
        each.seed(4)
        each.set_options([{"level": 500}, {}, {"level": 502}])
    history, lengths = [(ours.reset(), theirs.reset())], []
    for actions in np.random.default_rng(0).integers(1, 5, size=(120, 3)):
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        (*got, our_infos), (*wanted, their_infos) = ours.step(actions), theirs.step(actions)
        history.append((got, wanted))
        for own, their, done in zip(our_infos, their_infos, got[2], strict=True):
            if done:
                episode = their.pop("episode")
                lengths.append(episode["l"])
                assert own.pop("episode") == pytest.approx({"r": episode["r"], "l": episode["l"]})
            np.testing.assert_equal(own, their)
    np.testing.assert_equal(*zip(*history, strict=True))
    assert not wrap or list(ours.vector_env.length_queue) == lengths


def test_a_vector_envs_own_mode_counts_where_metadata_is_shared():
    envs = gym.make_vec("CartPole-v1", 1, **SYNC, vector_kwargs={"autoreset_mode": "SameStep"})
    envs.metadata = {"autoreset_mode": gym.vector.AutoresetMode.NEXT_STEP}  # as Gymnasium 1.3 may
    adapter, infos = qcade.VecEnvAdapter(envs), [{}]
    adapter.reset()
    while "terminal_observation" not in infos[0]:
        infos = adapter.step(np.array([1]))[3]
    assert abs(infos[0]["terminal_observation"][2]) > 0.2  # the pole has fallen


@pytest.mark.parametrize("how", [SYNC, ASYNC])
def test_attributes_and_methods_reach_each_env(how):
    adapter = qcade.VecEnvAdapter(gym.make_vec("CartPole-v1", 2, **how))
    adapter.set_attr("force_mag", 0.0, indices=[1])
    assert not adapter.has_attr("no_such_thing")
    assert adapter.get_attr("force_mag") == adapter.env_method("get_wrapper_attr", "force_mag")
    before, after = adapter.reset(), adapter.step(np.array([1, 1]))[0]
    adapter.close()
    assert (after - before)[:, 1] == pytest.approx([0.195, 0], abs=0.01)


@pytest.mark.parametrize("how", [{}, SYNC, ASYNC])
def test_every_kind_of_vector_env_gets_the_worlds_defaults(how):
    envs = wrappers.RecordEpisodeStatistics(gym.make_vec("qcade/Platformer-v0", 2, **how))
    model = qcade.DQN("CnnPolicy", envs, buffer_size=99)
    envs.close()
    assert (model.n_steps, type(model.q_net.features_extractor)) == (4, Fovea)


def test_a_wrapper_that_changes_rewards_loses_the_transition_model():
    envs = wrappers.ClipReward(gym.make_vec("qcade/CoinGrid-v0", 2), 0, 1)
    assert "ClipReward" in training_facts(qcade.DQN("MlpPolicy", envs).learn(20)).altered


def test_what_cannot_reset_single_envs_is_refused():
    with pytest.raises(ValueError, match='vectorization_mode="sync"'):
        qcade.VecEnvAdapter(gym.make_vec("CartPole-v1", 2))
    with pytest.raises(ValueError, match="Use VecNormalize"):
        qcade.VecEnvAdapter(wrappers.NormalizeObservation(gym.make_vec("CartPole-v1", 2, **SYNC)))
