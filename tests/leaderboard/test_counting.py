"""Counted envs: the steps that they allow, when the agent is scored, and what they hide."""

import copy
import itertools
import time
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.agents.registry import LEARNERS
from qcade.benchmarks.leaderboard.budget import SeedBudget
from qcade.benchmarks.leaderboard.counting import CountingVectorEnv, counted_env, counted_envs
from qcade.benchmarks.leaderboard.entrants import Entrant
from qcade.benchmarks.leaderboard.tasks import TRACKS
from qcade.evaluation.inspection import inspect_env

TASKS = {task.name.rpartition("-")[0]: task for track in TRACKS.values() for task in track}


class Stopped(Exception):
    pass


def budget_for(name, steps, score=float, **changes):
    def stop(error):
        raise error or Stopped

    task = replace(TASKS[name], steps=steps, **changes)
    return task, SeedBudget(task, score, stop)


def step_until_stopped(envs):
    envs.reset()
    with pytest.raises(Stopped):  # noqa: PT012
        while True:
            envs.step(np.zeros(envs.num_envs, int))


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_a_counted_batch_plays_the_tasks_own_episodes_and_shows_nothing_else(mode):
    task, budget = budget_for("UnseenNormal", 10_000)
    envs = counted_envs(task, budget, 3, 8, mode)
    own = gym.make_vec(task.env_id, 8, autoreset_mode=mode, **task.arguments)
    assert isinstance(envs.unwrapped, CountingVectorEnv)
    first, info = envs.reset(options={"level": 0})  # a test level
    np.testing.assert_equal((first, info), (own.reset(seed=3 * 8)[0], {}))
    earned, returns = np.zeros(8), []
    for actions in np.random.default_rng(0).integers(1, 5, (200, 8)):
        (*seen, info), (*expected, full) = envs.step(actions), own.step(actions)
        np.testing.assert_equal([*seen, info.get("final_obs")], [*expected, full.get("final_obs")])
        assert {*info, *info.get("final_info", ())} <= {
            "final_obs", "_final_obs", "final_info", "_final_info",
        }  # fmt: skip
        earned, ended = earned + seen[1], seen[2] | seen[3]
        returns, earned[ended] = [*returns, *earned[ended]], 0
    assert (budget.steps, budget.episodes) == (1600, len(returns))
    assert budget.result()["earned"] == pytest.approx(np.mean(returns))
    assert inspect_env(envs).no_key
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.deepcopy(envs)


def test_a_batch_is_scored_before_it_passes_a_checkpoint_and_stops_within_the_budget():
    task, budget = budget_for("CoinGrid", 1000)
    step_until_stopped(counted_envs(task, budget, 0, 7))
    assert budget.steps == 994
    assert budget.result()["steps"] == [n // 7 * 7 for n in task.checkpoints[:-1]]


@pytest.mark.parametrize("name", ["Taxi", "MushroomSwitch"])
def test_a_task_with_no_native_batch_is_counted_too(name):
    task, budget = budget_for(name, 1000)
    step_until_stopped(counted_envs(task, budget, 0, 4))
    assert (budget.steps, budget.result()["steps"]) == (1000, task.checkpoints[:-1])


def test_a_batch_meets_the_change_halfway():
    task, budget = budget_for("MushroomSwitch", 8000)
    envs = counted_envs(task, budget, 0, 4)
    envs.reset()
    picked = np.array([envs.step(np.zeros(4, int))[1] for _ in range(2000)])
    assert [picked[:1000].mean(), picked[1000:].mean()] == pytest.approx([0.7, 0.3], abs=0.03)


def test_whole_episodes_are_scored_between_them_and_the_last_is_cut():
    task, budget = budget_for("Mushrooms", 250)  # whose episodes take 100 steps
    budget.waits_for_episodes = True
    env, lengths = counted_env(task, budget, 0), []
    while sum(lengths) < 250:
        env.reset()
        lengths.append(next(n for n in itertools.count(1) if any(env.step(0)[2:4])))
    assert (lengths, budget.episodes) == ([100, 100, 50], 2)
    assert set(budget.result()["steps"]) == {100, 200}


def test_the_time_limit_is_of_learning_alone(monkeypatch):
    def score(changed):
        clock[0] += 1000

    clock = [0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])
    _, budget = budget_for("Mushrooms", 100_000, score, time_limit=5)
    with pytest.raises(Stopped):  # noqa: PT012
        while True:
            budget.spend(1000)
            clock[0] += 1
    assert budget.steps == 6000


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("pqn", {}), ("dqn", {"learning_starts": 3000})])
def test_a_network_learns_on_counted_envs_what_it_would_on_the_tasks_own(name, settings):
    from qcade.benchmarks.leaderboard.networks import build

    task, budget = budget_for("UnseenEasy", 4096)
    counted = build(Entrant(name, name, settings), task, budget, 1)[0].learn(4096)
    own = LEARNERS[name].make(task.make(), seed=1, device="cpu", **settings).learn(4096)
    assert budget.steps == 4096
    assert counted.n_envs > 1
    for one, other in zip(counted.policy.parameters(), own.policy.parameters(), strict=True):
        np.testing.assert_array_equal(one.detach(), other.detach())


def test_an_entry_chooses_only_among_pictures():
    task = TASKS["UnseenEasy"]
    assert task.seen_as("gray").make(evaluation=True).observation_space.shape == (4, 84, 84)
    assert TASKS["Taxi"].seen_as("gray") == TASKS["Taxi"]
    with pytest.raises(ValueError, match="learned from pixels"):
        task.seen_as("tiles")


@pytest.mark.parametrize("num_envs", [None, 8])
@pytest.mark.parametrize("kind", [qcade.PQN, qcade.DQN])
@pytest.mark.parametrize("name", ["UnseenNormal", "CoinGrid", "Taxi"])
def test_an_entrys_network_has_the_defaults_of_the_real_env(name, kind, num_envs):
    task, budget = budget_for(name, 1000)
    env = counted_envs(task, budget, 0, num_envs) if num_envs else counted_env(task, budget, 0)
    policy = "CnnPolicy" if task.pixels else "MlpPolicy"
    entered = kind(policy, qcade.VecEnvAdapter(env) if num_envs else env)
    real = kind(policy, task.make())
    for setting in ("gamma", "policy_kwargs", "batch_size", "reward_clip", "exploration_final_eps"):
        assert getattr(entered, setting) == getattr(real, setting)
    assert inspect_env(env).no_key
