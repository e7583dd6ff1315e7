import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade import MDP, ConfidenceBonus, Decay, QLearning, Sarsa, Softmax
from qcade.envs.finite.gridworld import CoinGrid
from qcade.envs.finite.mazes import coin_maze
from qcade.runs import tabular

WORLDS = {
    "grid": lambda: gym.make("qcade/CoinGrid-v0", layout="S.C\n.HG", slip=0.2, max_episode_steps=9),
    "forest": lambda: gym.make("qcade/MushroomForest-v0", patches=3),
    "lake": lambda: gym.make("FrozenLake-v1", desc=["SF", "HG"]),
    "table": lambda: gym.make(
        "qcade/MDP-v0", mdp=MDP.from_arrays(np.full((2, 2, 2), 0.5), np.eye(2))
    ),
}


@pytest.fixture
def run(tmp_path):
    agent = QLearning(gym.make("qcade/CoinGrid-v0"), seed=0).learn(20_000)
    return qcade.save(agent, tmp_path / "run")


def rewrite(run, change):
    manifest = json.loads((run / "run.json").read_text())
    change(manifest)
    (run / "run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(
    ("kind", "exploration"), [(QLearning, None), (Sarsa, Softmax()), (Sarsa, ConfidenceBonus(2))]
)
def test_resuming_is_exact(world, kind, exploration, tmp_path):
    def new():
        return kind(WORLDS[world](), 0.9, Decay(0.7, 50), exploration, seed=3)

    qcade.save(new().learn(5003, 1000), tmp_path / "run")
    resumed, whole = qcade.load(tmp_path / "run").learn(5003, 1000), new().learn(10_006, 1000)
    for name in ("q", "visits", "episode_returns", "episode_ends", "curve"):
        np.testing.assert_equal(getattr(resumed, name), getattr(whole, name))


def test_five_saves_and_loads_change_nothing(run):
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    for _ in range(5):
        qcade.save(qcade.load(run), run, overwrite=True)
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before


def test_a_run_holds_its_map(tmp_path):
    (tmp_path / "map.txt").write_text("S..G")
    env = gym.make("qcade/CoinGrid-v0", layout=tmp_path / "map.txt")
    qcade.save(QLearning(env, seed=0).learn(5000), tmp_path / "run")
    (tmp_path / "map.txt").unlink()
    agent = qcade.load(tmp_path / "run")
    assert qcade.evaluate(agent, agent.env).mean_return == 7


def test_a_wrapped_world_has_to_be_passed(tmp_path):
    env = gym.wrappers.TransformReward(gym.make("qcade/Mushrooms-v0"), abs)
    agent = Sarsa(env, seed=0).learn(500)
    qcade.save(agent, tmp_path / "run")
    with pytest.raises(ValueError, match="env="):
        qcade.load(tmp_path / "run")
    np.testing.assert_equal(qcade.load(tmp_path / "run", env).q, agent.q)


def test_nothing_is_overwritten_unless_asked(run, tmp_path):
    agent = qcade.load(run).learn(5)
    with pytest.raises(FileExistsError, match="already holds a run"):
        qcade.save(agent, run)
    with pytest.raises(FileExistsError, match="not a run folder"):
        qcade.save(agent, tmp_path, overwrite=True)
    (run / "notes.txt").write_text("mine")
    qcade.save(agent, run, overwrite=True)
    assert qcade.load(run).steps == 20_005
    assert sorted(path.suffix for path in run.iterdir()) == [".json", ".safetensors", ".txt"]


@pytest.mark.parametrize("replacements_that_work", [0, 1])
def test_a_failed_save_leaves_the_old_run_whole(run, monkeypatch, replacements_that_work):
    outcomes = [os.replace] * replacements_that_work

    def replace(*paths):
        if not outcomes:
            raise OSError("disk full")
        outcomes.pop()(*paths)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(OSError, match="disk full"):
        qcade.save(qcade.load(run).learn(5), run, overwrite=True)
    assert qcade.load(run).steps == 20_000


def test_a_run_for_a_different_world_is_refused(run):
    with pytest.raises(ValueError, match="different world"):
        qcade.load(run, gym.make("qcade/CoinGrid-v0", slip=0.1))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "run.json").write_text("{"), "damaged: run.json is not JSON"),
        (lambda run: (run / "run.json").write_text("[]"), "damaged"),
        (lambda run: (run / "run.json").unlink(), "not a run folder"),
        (lambda run: next(run.glob("*.safetensors")).unlink(), "damaged: .* is missing"),
        (lambda run: next(run.glob("*.safetensors")).write_bytes(b"x"), "checksum"),
        (lambda run: rewrite(run, lambda m: m.pop("agent")), "damaged: 'agent' is missing"),
        (lambda run: rewrite(run, lambda m: m.update(version=99)), "Upgrade qcade"),
        (lambda run: rewrite(run, lambda m: m["agent"].update(gamma=7)), "damaged: gamma"),
        (lambda run: rewrite(run, lambda m: m["agent"]["progress"].update(state=999)), "state"),
    ],
)
def test_damage_is_named(run, damage, cause):
    damage(run)
    with pytest.raises(ValueError, match=cause):
        qcade.load(run)


def test_a_pickle_is_refused_unopened(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "agent.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="never opened"):
        qcade.load(tmp_path / "agent.pkl")
    assert not (tmp_path / "sprung").exists()


def test_a_name_in_a_run_is_never_imported(run):
    rewrite(run, lambda manifest: manifest["world"].update(id="this:FrozenLake-v1"))
    with pytest.raises(ValueError, match="cannot rebuild its world"):
        qcade.load(run)
    assert "this" not in sys.modules


def test_whoever_may_read_a_runs_manifest_may_read_its_arrays(tmp_path):
    run = qcade.save(qcade.QLearning(gym.make("qcade/Mushrooms-v0")), tmp_path / "run")
    manifest, arrays = (path.stat().st_mode for path in run.iterdir())
    assert manifest == arrays


def test_a_run_loads_while_it_is_being_saved(tmp_path):
    agent = qcade.QLearning(gym.make("qcade/Mushrooms-v0"), seed=0).learn(100)
    run, steps = qcade.save(agent, tmp_path / "run"), []
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(lambda: [qcade.save(agent.learn(9), run, True) for _ in range(200)])
        while not saving.done():
            steps.append(qcade.load(run).steps)
    assert len(saving.result()) == 200
    assert steps == sorted(steps)


def test_saves_to_one_folder_take_turns(tmp_path):
    agents = [QLearning(gym.make("qcade/Mushrooms-v0"), seed=0).learn(n) for n in range(50, 58)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda agent: qcade.save(agent, tmp_path / "run", True), agents * 3))
    assert qcade.load(tmp_path / "run").steps in range(50, 58)
    assert len(list((tmp_path / "run").iterdir())) == 2


@pytest.mark.parametrize("env_id", ["qcade/MDP-v0", "qcade/RiverSwim-v0"])
@pytest.mark.parametrize("world", [lambda: CoinGrid("S.C\n##G"), lambda: coin_maze(3), "CoinGrid"])
def test_a_world_of_ours_from_another_builder_loads(env_id, world, tmp_path):
    env = gym.make(env_id, world=world)
    loaded = qcade.load(qcade.save(QLearning(env), tmp_path / "run"))
    assert loaded.env.unwrapped.mdp.fingerprint == env.unwrapped.mdp.fingerprint


def test_a_builders_features_come_back_or_are_asked_for(tmp_path):
    class Mirrored(CoinGrid):
        def features(self, states):
            return 1 - np.eye(self.mdp.num_states, dtype=np.float32)[states]

    def saved(kind):
        env = gym.make("qcade/MDP-v0", world=lambda: kind("S.C\n##G"), obs="features")
        return env, qcade.save(qcade.DQN("MlpPolicy", env), tmp_path / kind.__name__)

    env, run = saved(CoinGrid)
    np.testing.assert_equal(qcade.load(run).env.reset()[0], env.reset()[0])
    env, run = saved(Mirrored)
    with pytest.raises(ValueError, match="env="):
        qcade.load(run)
    assert qcade.load(run, env).observation_space == env.observation_space


@pytest.mark.parametrize(("own", "taken"), [(None, 500), (30, 30)])
def test_a_table_takes_a_new_envs_limit_unless_it_has_its_own(own, taken, tmp_path):
    run = qcade.save(Sarsa(gym.make("qcade/Mushrooms-v0"), max_episode_steps=own), tmp_path / "a")
    assert qcade.load(run, gym.make("qcade/Mushrooms-v0", 500)).max_episode_steps == taken


@pytest.mark.parametrize("fault", [RuntimeError, AttributeError])
def test_a_fault_of_ours_is_not_called_damage(run, monkeypatch, fault):
    def rebuild(*_):
        raise fault("ours")

    monkeypatch.setattr(tabular, "_rebuild", rebuild)
    with pytest.raises(fault, match="ours"):
        qcade.load(run)


@pytest.mark.parametrize("network", [None, [], {"features_extractor_kwargs": [1]}])
def test_a_network_that_is_not_described_by_name_is_damage(network, tmp_path):
    run = qcade.save(qcade.DQN("MlpPolicy", gym.make("qcade/Mushrooms-v0")), tmp_path / "run")
    rewrite(run, lambda manifest: manifest["agent"].update(network=network))
    with pytest.raises(ValueError, match="damaged: .* by name"):
        qcade.load(run)
