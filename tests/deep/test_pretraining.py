import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from torch import nn

import qcade
from qcade import Demonstrations, Episode
from qcade.agents.deep.losses import ranking_loss
from qcade.agents.pretraining import teachers
from qcade.evaluation.inspection import inspect_env
from qcade.runs.recorder import Recorder

SMALL = {"layout": "S.C\n.HG", "max_episode_steps": 20}
LEVEL = "....C....\nS.....U.G\n###..####"


def grid(**arguments):
    return gym.make("qcade/CoinGrid-v0", **{**SMALL, **arguments})


def values(model, states):
    return model.q_net(torch.tensor(states, device=model.device)).detach().cpu().numpy()


def test_the_ranking_loss_by_hand():
    labels = torch.tensor([[np.log(3), 0]], dtype=torch.float32)  # whose softmax is 3/4 and 1/4
    divergence = 0.75 * np.log(0.75 / 0.5) + 0.25 * np.log(0.25 / 0.5)
    assert ranking_loss(torch.full((1, 2), 7.0), labels, 1).item() == pytest.approx(
        divergence + np.log(3) / 2
    )


@pytest.mark.parametrize("gamma", [0.5, 0.99])
def test_labels_use_the_models_own_gamma(gamma):
    env = gym.make("qcade/Mushrooms-v0")
    model = qcade.pretrain(qcade.DQN("MlpPolicy", env, gamma=gamma, seed=0), updates=1000)
    best = qcade.solve(env, gamma)
    np.testing.assert_allclose(values(model, [0, 1]).max(axis=1), best.v, rtol=0.05)
    assert model.predict(np.arange(2), deterministic=True)[0].tolist() == best.policy.tolist()


def test_pqn_is_taught_and_keeps_it_through_a_save(tmp_path):
    model = qcade.pretrain(qcade.PQN("MlpPolicy", grid(), seed=0), updates=250, anchor="copy")
    loaded = qcade.load(qcade.save(model, tmp_path / "run"))
    assert qcade.evaluate(loaded.learn(2048), grid()).regret == 0
    assert loaded.exploration_rate == 0.05


@pytest.mark.parametrize(
    ("obs", "first"),
    [("index", nn.Linear), ("index", nn.Embedding), ("features", lambda _, n: nn.LazyLinear(n))],
)
def test_any_module_is_taught_as_it_is_evaluated(obs, first):
    torch.manual_seed(0)
    module = nn.Sequential(first(12, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4))
    assert qcade.pretrain(module, env=grid(obs=obs), gamma=0.9, updates=500) is module
    assert qcade.evaluate(module, grid(obs=obs)).regret == 0
    assert (module.pretraining["gamma"], module.training) == (0.9, False)


@pytest.mark.parametrize(
    ("student", "arguments", "cause"),
    [
        (lambda: nn.Linear(12, 4), dict, "env="),
        (lambda: nn.Linear(12, 3), lambda: {"env": grid()}, "not action values"),
        (nn.Identity, lambda: {"env": grid()}, "no weights"),
        (lambda: qcade.DQN("MlpPolicy", grid()), lambda: {"gamma": 0.5}, "has its own"),
        (lambda: qcade.DQN("MlpPolicy", grid()), lambda: {"resume": True}, "nothing to resume"),
        (lambda: nn.Linear(12, 4), lambda: {"env": grid(), "variants": [{}]}, "many levels"),
    ],
)
def test_a_student_that_cannot_be_taught_is_refused(student, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.pretrain(student(), **arguments())


def test_the_answer_key_of_a_level_is_the_solvers():
    env = gym.make("qcade/Platformer-v0", layout=LEVEL, slip=0.2).unwrapped
    states = env.states_at(-1, np.arange(env.mdp.num_states - 2))
    labels = qcade.AnswerKey(env, 0.9).q(states)
    np.testing.assert_allclose(labels, qcade.solve(env, 0.9).q[:-2], atol=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_stock_dqn_is_still_optimal_after_learning(seed, tmp_path):
    env = gym.make("FrozenLake-v1")
    qcade.pretrain(sb3.DQN("MlpPolicy", env, seed=seed)).save(tmp_path / "a.zip")
    model = sb3.DQN.load(tmp_path / "a.zip", env).learn(2000)
    assert qcade.evaluate(model, env).mean_return == pytest.approx(0.7402, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("anchor", ["sample", "copy"])
def test_a_network_learns_a_level_and_keeps_it_through_a_save(anchor, tmp_path):
    env = gym.make("qcade/Platformer-v0", layout=LEVEL)
    model = qcade.DQN("CnnPolicy", env, seed=0, learning_starts=100, train_freq=32)
    qcade.pretrain(model, updates=300, anchor=anchor, noise=0.05)
    loaded = qcade.load(qcade.save(model, tmp_path / "run"))
    assert loaded.pretraining["noise"] == 0.05
    np.testing.assert_equal(loaded.anchor, model.anchor)
    assert qcade.evaluate(loaded.learn(1000), env).success_rate == 1
    assert loaded._n_updates > 20


@pytest.mark.slow
def test_a_table_is_poured_into_a_network_that_sees_pixels():
    teacher = qcade.QLearning(grid(), seed=0).learn(50_000)
    model = qcade.DQN("CnnPolicy", grid(obs="pixels"), seed=0, buffer_size=100)
    assert (
        qcade.evaluate(qcade.pretrain(model, teacher, updates=300), grid(obs="pixels")).regret == 0
    )


def test_a_teacher_with_another_gamma_is_valued_by_the_models():
    env = gym.make("qcade/Mushrooms-v0")
    table = teachers.teacher_q(qcade.solve(env, 0.1), inspect_env(env), 0.5)  # it always picks
    np.testing.assert_allclose(table[:, 0], [0.6, 1.4])


def test_a_network_teaches_where_no_table_is_known(monkeypatch):
    monkeypatch.setattr(teachers, "_TEACHER_STEPS", 500)
    teacher, model = (qcade.DQN("MlpPolicy", "CartPole-v1", seed=seed) for seed in (0, 1))
    seen = qcade.record(teacher, gym.make("CartPole-v1"), 1).episodes[0].observations
    qcade.pretrain(model, teacher, updates=500)
    np.testing.assert_allclose(values(model, seen[:-1]), values(teacher, seen[:-1]), atol=0.05)


def test_demonstrations_are_labelled_with_their_returns():
    shown = Demonstrations([Episode([0, 1, 2, 11], [1, 1, 2], [-1, 9, 9], True)])
    q = teachers.demonstrated_examples(shown, inspect_env(grid()), 0.5).q
    assert (q.argmax(axis=1).tolist(), q.max(axis=1).tolist()) == ([1, 1, 2], [5.75, 13.5, 9])
    shown.episodes.append(Episode([1, 8], [1], [9], False))  # abandoned right after the coin
    q = teachers.demonstrated_examples(shown, inspect_env(grid()), 0.5).q
    assert q[3].max() == pytest.approx(9 + 0.5 * np.mean([5.75, 13.5, 9]))


def test_exact_labels_are_used_where_they_have_the_models_gamma():
    env = gym.make("qcade/CoinGrid-v0", layout="S.G")
    shown = qcade.record(None, env, 1, labels=True, gamma=0.5)
    shown.episodes += qcade.record(None, env, 1, labels=True, gamma=0.9).episodes
    q = teachers.demonstrated_examples(shown, inspect_env(env), 0.5).q
    np.testing.assert_allclose(q[:2], qcade.solve(env, 0.5).q[:2], atol=1e-5)
    margin = 0.25 * np.std([3.5, 9])  # the other episode goes by its returns, -1 + 9 / 2 and 9
    np.testing.assert_allclose(q[2:], np.add.outer([3.5, 9], [-margin, 0, -margin, -margin]))


def test_a_network_learns_the_best_policy_from_labelled_random_play():
    env = grid()
    model = qcade.DQN("MlpPolicy", env, seed=0)
    shown = qcade.record(None, env, steps=3000, epsilon=1, labels=True, gamma=model.gamma)
    qcade.pretrain(model, demonstrations=shown, updates=750)
    assert qcade.evaluate(model, env).regret == 0


@pytest.mark.slow
def test_learning_ends_above_an_imperfect_teacher():
    from qcade.benchmarks.deep.small import noisy_teacher

    env = gym.make("qcade/CoinGrid-v0")
    teacher, model = noisy_teacher(env), qcade.DQN("MlpPolicy", env, seed=0)
    qcade.pretrain(model, demonstrations=qcade.record(teacher, env, 20)).learn(15_000)
    assert qcade.evaluate(model, env).mean_return > qcade.evaluate(teacher, env).mean_return


@pytest.mark.parametrize(
    ("env", "arguments", "cause"),
    [
        (lambda: gym.make("CartPole-v1"), dict, "no answer key"),
        (lambda: gym.wrappers.TransformReward(grid(), abs), dict, "TransformReward"),
        (grid, lambda: {"teacher": qcade.QLearning(grid(slip=0.1))}, "different world"),
        (
            grid,
            lambda: {"demonstrations": qcade.record([0] * 12, grid(slip=0.1), 1)},
            "different world",
        ),
        (
            grid,
            lambda: {"demonstrations": Demonstrations([Episode([0, 1], [7], [0], True)])},
            "actions",
        ),
        (grid, lambda: {"demonstrations": Demonstrations()}, "no episode"),
        (grid, lambda: {"anchor": "frozen"}, "unknown anchor"),
    ],
)
def test_bad_input_is_refused(env, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        qcade.pretrain(qcade.DQN("MlpPolicy", env()), **arguments())


def test_a_recorder_adds_each_episode_to_its_folder(tmp_path):
    env, seen = gym.make("qcade/Platformer-v0"), []
    for sitting in range(2):
        recorder = Recorder(env, tmp_path / "shown")
        for episode in range(2):
            first, _ = recorder.reset(seed=2 * sitting + episode)
            seen.append([first, *(recorder.step(3)[0] for _ in range(5))])
            recorder.end_episode()
            kept = qcade.Demonstrations.load(tmp_path / "shown").episodes
            np.testing.assert_array_equal([each.observations for each in kept], seen)
