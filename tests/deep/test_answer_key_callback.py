import csv

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

import qcade

# State 0: action 0 ends with 1, and action 1 leads to state 1, where they end with 4 and 0.
# At γ = 0.5, Q* is [[1, 2], [4, 0]].
CHAIN = qcade.MDP.from_table(
    [[[(1, 0, 1, True)], [(1, 1, 0, False)]], [[(1, 1, 4, True)], [(1, 1, 0, True)]]], start=0
)
ARGUMENTS = {"id": "qcade/MDP-v0", "mdp": CHAIN}


def fixed(algorithm, env, epsilon=0.0):
    """Its Q stays at [[0, 3], [5, 7]], so it takes action 1 twice."""
    model = algorithm(
        "MlpPolicy", env, gamma=0.5, learning_rate=0, learning_starts=0, seed=0,
        exploration_initial_eps=epsilon, exploration_final_eps=epsilon,
        policy_kwargs={"net_arch": []},
    )  # fmt: skip
    weights = {"weight": torch.tensor([[0.0, 5], [3, 7]]), "bias": torch.zeros(2)}
    model.q_net.q_net[0].load_state_dict(weights)
    return model


@pytest.mark.parametrize("algorithm", [qcade.DQN, sb3.DQN])
@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(**ARGUMENTS),
        lambda: make_vec_env(lambda: gym.make(**ARGUMENTS), 2),
        lambda: qcade.VecEnvAdapter(gym.make_vec(num_envs=2, **ARGUMENTS)),
    ],
)
def test_the_figures_by_hand(algorithm, make):
    callback = qcade.AnswerKeyCallback(every=16)
    fixed(algorithm, make()).learn(32, callback)
    expected = {
        "overestimation": ((3 - 2) + (7 - 4)) / 2,
        "action_regret": (0 + 4) / 2,
        "greedy_regret": (0 + 4) / 2,
        "overestimation/action 0": ((0 - 1) + (5 - 4)) / 2,
        "overestimation/action 1": ((3 - 2) + (7 - 0)) / 2,
        "action_regret/action 1": (0 + 4) / 2,
    }
    assert callback.history == [pytest.approx({"timesteps": n, **expected}) for n in (16, 32)]


def test_exploring_costs_apart_from_the_greedy_action(tmp_path):
    model, callback = fixed(sb3.DQN, gym.make(**ARGUMENTS), 1.0), qcade.AnswerKeyCallback(400)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(440, callback).logger.close()
    states, actions = model.replay_buffer.observations, model.replay_buffer.actions
    states, actions = states[:400].ravel(), actions[:400].ravel()
    first = callback.history[0]
    assert first["action_regret"] == pytest.approx(
        np.array([[1, 0], [0, 4]])[states, actions].mean()
    )
    assert first["greedy_regret"] == pytest.approx(4 * states.mean())
    assert first["action_regret/action 0"] == pytest.approx(1 - states[actions == 0].mean())
    rows = csv.DictReader((tmp_path / "progress.csv").read_text().splitlines())
    [logged] = filter(None, (row["answer_key/greedy_regret"] for row in rows))
    assert float(logged) == pytest.approx(first["greedy_regret"])


def test_scaled_rewards_are_scaled_back():
    envs = make_vec_env(lambda: gym.wrappers.FlattenObservation(gym.make(**ARGUMENTS)))
    envs, callback = VecNormalize(envs, training=False, norm_obs=False), qcade.AnswerKeyCallback()
    envs.ret_rms.var = 4.0
    fixed(qcade.DQN, envs).learn(32, callback)
    assert callback.history[0]["overestimation"] == pytest.approx(((6 - 2) + (14 - 4)) / 2)


def test_it_needs_a_key_and_a_q_network():
    with pytest.raises(ValueError, match="CartPoleEnv has no transition model"):
        sb3.DQN("MlpPolicy", "CartPole-v1").learn(1, qcade.AnswerKeyCallback())
    with pytest.raises(TypeError, match="A2C has none"):
        sb3.A2C("MlpPolicy", "FrozenLake-v1", device="cpu").learn(1, qcade.AnswerKeyCallback())
