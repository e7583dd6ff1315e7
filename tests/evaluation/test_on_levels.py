"""Solving, learning and judging on the platformer."""

import gymnasium as gym
import numpy as np
import pytest

import qcade
from qcade.evaluation.policies import as_policy

SHORT = "...C....\nS......G\n###..###"
RUN_JUMP = 4


class Leaper:
    """Runs and jumps, and notes the size of each batch."""

    def __init__(self):
        self.batches = []

    def predict(self, observations, deterministic=False):
        self.batches.append(len(observations))
        return np.full(np.shape(observations)[:-3], RUN_JUMP), None


def game(**arguments):
    return gym.make("qcade/Platformer-v0", **arguments)


def by_hand(env, number):
    env.reset(options={"level": number})
    total, ended = 0, False
    while not ended:
        _, reward, terminated, truncated, info = env.step(RUN_JUMP)
        total, ended = total + reward, terminated or truncated
    return total, info["is_success"]


def test_a_set_is_played_once_in_batches():
    env, agent = game(levels="validation", difficulty="easy"), Leaper()
    report = qcade.evaluate(agent, env)
    expected = np.mean([by_hand(env, number) for number in range(200, 400)], axis=0)
    assert (report.mean_return, report.success_rate) == pytest.approx(tuple(expected))
    assert (report.exact, report.episodes, 200 in agent.batches) == (True, 200, True)
    assert report.success_rate > 0


def test_a_recorder_sees_every_level_and_a_wrapper_is_obeyed():
    env = game(levels=[200, 201, 202])
    plain = qcade.evaluate(Leaper(), env).mean_return
    recorded = gym.wrappers.RecordEpisodeStatistics(env)
    assert qcade.evaluate(Leaper(), recorded).mean_return == pytest.approx(plain)
    assert np.mean(recorded.return_queue) == pytest.approx(plain)
    doubled = qcade.evaluate(
        Leaper(), gym.wrappers.TransformReward(env, lambda r: 2 * r), episodes=3
    )
    assert (doubled.mean_return, doubled.exact, doubled.regret) == (
        pytest.approx(2 * plain),
        False,
        None,
    )


def test_the_optimum_of_a_set_is_the_mean_of_its_levels():
    best = [qcade.solve(env := game(levels=[n]), 1).v @ env.unwrapped.mdp.start for n in (200, 201)]
    report = qcade.evaluate(Leaper(), game(levels=[200, 201]))
    assert report.optimal_return == pytest.approx(np.mean(best))
    assert report.score <= 0  # it is one of the constant actions


def test_with_slip_the_table_and_the_game_agree():
    env = game(layout=SHORT, slip=0.3)
    best = qcade.solve(env)
    exact, sampled = (
        qcade.evaluate(best, env),
        qcade.evaluate(best, env, episodes=2000, sample=True),
    )
    assert (exact.exact, sampled.exact) == (True, False)
    assert sampled.interval[0] < exact.mean_return < sampled.interval[1]
    assert sampled.success_rate == pytest.approx(exact.success_rate, abs=0.03)
    assert not qcade.evaluate(Leaper(), env).exact


def test_a_table_learns_a_level_and_is_saved(tmp_path):
    agent = qcade.QLearning(game(layout=SHORT, obs="index"), seed=0).learn(1_000_000)
    loaded = qcade.load(qcade.save(agent, tmp_path / "run"))
    report = qcade.evaluate(loaded, loaded.env)
    assert (report.exact, report.success_rate) == (True, 1)
    assert report.regret < 0.5  # it found the coin


def test_solve_needs_one_level():
    with pytest.raises(ValueError, match="Choose one level"):
        qcade.solve(game())


def test_an_agent_that_is_stuck_is_not_played_to_the_limit():
    class Runner:
        calls = 0

        def predict(self, seen, deterministic=True):
            self.calls += 1
            return np.where(seen.sum(axis=(-3, -2, -1)) % 3, 1, 5), None

    env, runner = gym.make("qcade/Platformer-v0", levels=list(range(400, 412))), Runner()
    recorded = gym.wrappers.RecordEpisodeStatistics(env)  # it sees every step
    policies = [as_policy(runner, each) for each in (env, recorded)]
    for policy in policies:
        policy.questions = None  # as for a kind that is known to be deterministic
    report = qcade.evaluate(policies[0], env)
    assert runner.calls < 300
    qcade.evaluate(policies[1], recorded)
    assert 500 in recorded.length_queue
    assert report.mean_return == pytest.approx(np.mean(recorded.return_queue))
