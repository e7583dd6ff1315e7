"""Pretraining on a stream of levels, in rounds that are cut down to a few steps."""

import dataclasses
import time

import gymnasium as gym
import numpy as np
import pytest
import torch

import qcade
from qcade.agents.deep import datasets
from qcade.agents.pretraining import dagger, level_stream, rounds, sources
from qcade.cli import main

BOTH = [{"difficulty": "easy"}, {"difficulty": "hard"}]


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    """Each round plays one group of two levels."""
    short = dataclasses.replace(sources.STREAMING, updates=2, batch_size=32, played=16 * 10)
    for module in (sources, rounds):
        monkeypatch.setattr(module, "STREAMING", short)
    monkeypatch.setattr(dagger, "_ENVS_PER_LEVEL", 8)
    monkeypatch.setattr(dagger, "_span", lambda _: 10)
    monkeypatch.setattr(dagger, "_num_envs", lambda _: 16)


@pytest.fixture
def played(monkeypatch):
    """The difficulty and the levels of each group."""
    groups, start = [], dagger._Batch.start

    def noted(batch, group, seed):
        groups.append((group.key.arguments["difficulty"], *group.levels))
        start(batch, group, seed)

    monkeypatch.setattr(dagger._Batch, "start", noted)
    return groups


def game():
    return gym.make("qcade/Platformer-v0", obs="local")


def model():
    return qcade.DQN("CnnPolicy", game(), seed=0, buffer_size=200, learning_starts=32)


def weights(taught):
    return torch.nn.utils.parameters_to_vector(taught.q_net.parameters()).detach()


def test_each_round_meets_new_levels_and_a_cap_comes_round(played):
    assert qcade.pretrain(model(), updates=6).pretraining["levels"] == 6
    assert played == [("normal", 400, 401), ("normal", 402, 403), ("normal", 404, 405)]
    played.clear()
    assert qcade.pretrain(model(), updates=6, levels=3, variants=BOTH).pretraining["levels"] == 3
    assert played == [("easy", 400, 401), ("hard", 402), ("easy", 400, 401)]


def test_solved_levels_are_dropped(monkeypatch):
    monkeypatch.setattr(level_stream, "_KEPT_BYTES", 0)
    stream = level_stream.LevelStream([game().unwrapped], range(400, 500), 2, 0.9, 0)
    assert [stream().levels for _ in range(3)][-1] == [404, 405]
    assert [*stream._solved.kept] == [4, 5]


def test_the_network_does_not_depend_on_which_thread_is_slower(monkeypatch):
    def slowed(owner, name):
        function = getattr(owner, name)
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda *a, **k: time.sleep(0.1) or function(*a, **k))
            return weights(qcade.pretrain(model(), updates=6))

    assert torch.equal(slowed(dagger.DAgger, "play"), slowed(rounds.Trainer, "_learn"))


def test_a_stopped_run_goes_on_with_its_schedule_and_new_levels(played, monkeypatch, tmp_path):
    def stop(updates):
        raise KeyboardInterrupt

    rates, rate = [], rounds.Trainer._learning_rate
    monkeypatch.setattr(
        rounds.Trainer, "_learning_rate", lambda *a: rates.append(rate(*a)) or rates[-1]
    )
    monkeypatch.setattr(rounds, "_WARM_UP", 1)
    monkeypatch.setattr("qcade.agents.pretraining.pretrain._UPDATES_PER_CALLBACK", 2)
    stopped = model()
    with pytest.raises(KeyboardInterrupt):
        qcade.pretrain(stopped, updates=6, variants=BOTH, noise=0.05, callback=stop)
    resumed = qcade.pretrain(qcade.load(qcade.save(stopped, tmp_path / "run")), resume=True)
    np.testing.assert_allclose(rates, 1e-3 * (1 + np.cos(np.pi * np.arange(6) / 6)))
    assert played == [
        ("easy", 400, 401),
        ("hard", 402, 403),
        ("easy", 404, 405),
        ("hard", 406, 407),
    ]
    record = resumed.pretraining
    assert (record["updates"], len(record["loss"]), record["noise"]) == (6, 3, 0.05)
    finished = weights(resumed)
    assert torch.equal(weights(qcade.pretrain(resumed, resume=True)), finished)
    with pytest.raises(ValueError, match="keeps the run's own levels"):
        qcade.pretrain(resumed, resume=True, levels=5)


def test_the_anchor_holds_each_variant_with_its_own_labels(tmp_path):
    taught = qcade.pretrain(model(), updates=4, variants=BOTH, noise=0)
    loaded = qcade.load(qcade.save(taught, tmp_path / "run"))
    parts = datasets.restore(loaded.anchor["arrays"], loaded.anchor["origin"])
    for part, first, variant in zip(parts, (400, 402), BOTH, strict=True):
        key = qcade.AnswerKey(gym.make("qcade/Platformer-v0", **variant), 0.99)
        levels, keys = first + part.packed["levels"], part.packed["keys"]
        states = np.column_stack([levels, keys, np.zeros_like(levels)])
        np.testing.assert_allclose(part.q, key.q(states), atol=1e-5)
    assert loaded.gamma == 0.99  # that of its labels
    assert loaded.learn(512)._n_updates > 1


def test_a_module_of_ones_own_is_shown_floats():
    class Own(torch.nn.Linear):
        def forward(self, frames):
            seen.append(frames.max().item())
            return super().forward(frames.flatten(1) / 255)

    seen = []
    module = qcade.pretrain(Own(4 * 48 * 48, 7), env=game(), updates=4)
    assert (module.pretraining["levels"], module.pretraining["gamma"]) == (4, 0.99)
    assert set(seen) == {255.0}  # the hero


def test_examples_are_kept_in_proportion_to_their_loss():
    losses = np.tile([0.0, 1, 1, 2], 5000)  # whose mean is 1
    copies = dagger.copies_by_loss(losses, 0.75, np.random.default_rng(0)).reshape(-1, 4)
    np.testing.assert_allclose(copies.mean(axis=0), [0, 0.75, 0.75, 1.5], atol=0.03)


def test_corruption_sets_that_share_of_the_pixels():
    images = torch.zeros((4, 4, 50, 50), dtype=torch.uint8)
    rounds.corrupt(images[:2], 0.02, np.random.default_rng(0))
    counts = images.count_nonzero((2, 3))
    assert 47 <= counts[:2].min() <= counts[:2].max() == 50  # a new value may be 0
    assert not counts[2:].any()


def test_the_command_teaches_every_difficulty_on_the_stored_view(played, monkeypatch, tmp_path):
    def command(line):
        played.clear()
        with pytest.raises(SystemExit) as stopped:
            main(f"pretrain Platformer {line}".split())
        return stopped.value.code

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qcade.cli.running.RunCommand.report", lambda *_: None)
    assert command("--updates 10 --out all") == 0
    assert {group[0] for group in played} == {"easy", "normal", "hard"}
    assert qcade.load("all").observation_space.shape == (4, 48, 48)

    assert command("--agent pqn --set difficulty=hard obs=tiles --updates 2 --out one") == 0
    assert command("--set difficulty=hard --resume --updates 4 --out one") == 0
    assert played == [("hard", 402, 403), ("hard", 404, 405)]
    resumed = qcade.load("one")
    assert (type(resumed), resumed.pretraining["updates"]) == (qcade.PQN, 6)
    for other in ("--agent dqn", "--noise 0.3", "--seed 1", "--set obs=gray"):
        assert command(f"--set difficulty=hard --resume --out one {other}") != 0

    monkeypatch.setattr("qcade.agents.pretraining.teachers._TEACHER_STEPS", 20)
    qcade.record(None, gym.make("qcade/Platformer-v0", 5, obs="tiles"), 1).save("shown")
    for name, source in enumerate(["--teacher one", "--demonstrations shown"]):
        assert command(f"{source} --updates 1 --out {name}") == 0
        assert qcade.load(str(name)).observation_space == resumed.observation_space


def test_a_finished_run_is_extended_at_a_rate_that_can_learn(monkeypatch):
    """A fifth more updates start at √(1/5) of the rate, and fall along a cosine of their own."""
    monkeypatch.setattr(rounds, "_WARM_UP", 1)
    model = qcade.DQN("CnnPolicy", gym.make("qcade/Platformer-v0", obs="local"), seed=0)
    qcade.pretrain(model, updates=8, levels=2, progress=False)
    rates, rate_at = [], rounds.Trainer._learning_rate
    monkeypatch.setattr(
        rounds.Trainer, "_learning_rate", lambda *given: rates.append(rate_at(*given)) or rates[-1]
    )
    qcade.pretrain(model, updates=2, resume=True, progress=False)
    assert rates == pytest.approx([2e-3 / 5**0.5, 1e-3 / 5**0.5])


def test_a_run_that_is_stopped_before_it_learns_leaves_the_model_as_it_was(monkeypatch):
    model = qcade.DQN("CnnPolicy", gym.make("qcade/Platformer-v0", obs="local"), seed=0)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(rounds.Trainer, "_learn", interrupt)
    with pytest.raises(KeyboardInterrupt):
        qcade.pretrain(model, updates=2, levels=2, progress=False)
    assert (model.pretraining, model.exploration_initial_eps, model.gamma) == (None, 1, 0.95)


def test_a_wrapper_of_rewards_keeps_the_default_network():
    env = gym.make("qcade/Platformer-v0", obs="local")
    clipped = qcade.PQN("CnnPolicy", gym.wrappers.ClipReward(env, -1, 1))
    assert clipped.policy_kwargs == qcade.PQN("CnnPolicy", env).policy_kwargs != {}
    with pytest.raises(ValueError, match="floats from 0 to 1"):
        clipped.q_net.features_extractor(torch.full((1, 4, 48, 48), 255.0))


@pytest.mark.parametrize("kind", [qcade.DQN, qcade.PQN])
@pytest.mark.parametrize(("given", "expected"), [({}, 0.99), ({"gamma": 0.95}, 0.95)])
def test_only_a_default_gamma_is_raised(kind, given, expected, tmp_path):
    made = kind("CnnPolicy", game(), seed=0, **given)
    for each in (qcade.load(qcade.save(made, tmp_path / "run")), made):
        assert qcade.pretrain(each, updates=2, noise=0).gamma == expected
    [part] = datasets.restore(made.anchor["arrays"], made.anchor["origin"])
    levels, keys = 400 + part.packed["levels"], part.packed["keys"]
    states = np.column_stack([levels, keys, np.zeros_like(levels)])
    np.testing.assert_allclose(part.q, qcade.AnswerKey(game(), expected).q(states), atol=1e-5)


def test_a_modules_gamma_is_kept_and_resumed():
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4 * 48 * 48, 7))
    qcade.pretrain(module, env=game(), gamma=0.5, updates=2)
    qcade.pretrain(module, env=game(), resume=True, updates=2)
    assert (module.pretraining["gamma"], module.pretraining["updates"]) == (0.5, 4)
