"""A deep algorithm needs only its own file, which this is, and a line in the registry."""

import json
import sys

import pytest
import torch
from stable_baselines3 import A2C

import qcade
from qcade.agents.registry import LEARNERS, Learner
from qcade.cli import main


def make(env, device="cpu", **settings):
    return A2C("MlpPolicy", env, device="cpu", **settings)


def describe(model, name):
    weights = {key: value.numpy() for key, value in model.policy.state_dict().items()}
    return {"name": name, "n_envs": model.n_envs, "steps": model.num_timesteps}, weights


def load(run, facts, env, device):
    model = make(facts.env if env is None else env, device=device)
    with run.reading():
        model.num_timesteps = run.description["steps"]
        names = model.policy.state_dict()
        model.policy.load_state_dict({key: torch.tensor(run.arrays[key]) for key in names})
    return model


def test_it_is_trained_resumed_loaded_and_evaluated(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "here", sys.modules[__name__])
    monkeypatch.setitem(LEARNERS, "a2c", Learner("stable_baselines3:A2C", "here", "here:make"))

    def command(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        out, err = capsys.readouterr()
        assert stopped.value.code == 0, err
        return json.loads(out)

    train = "train CartPole-v1 --max-episode-steps 3 --agent a2c --steps 50 --out run --json"
    command(train)
    command(f"{train} --resume")
    model = qcade.load("run/checkpoint", device="cpu")
    assert (type(model), model.num_timesteps) == (A2C, 100)
    assert command("evaluate run --json")["mean_return"] == 3  # no pole falls so soon
