"""`record`: expert, noisy or random play as a dataset."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from qcade import checks
from qcade.envs.solvable import VIEW_ARGUMENTS, SolvableEnv, states_of
from qcade.evaluation import determinism, wrappers
from qcade.evaluation.answer_key import MAX_BYTES, AnswerKey
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.levels import play_policy
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.evaluation.sampled import play_episodes
from qcade.progress import progress_bar
from qcade.runs.demonstrations import Demonstrations
from qcade.runs.episodes import Episode
from qcade.runs.recorder import Recorder, Trajectory, row_dtype

GAMMA = 0.99
_BATCH = 32  # as many levels as a key holds together, however large they are
_KEY_BYTES = 2e8


def record(
    policy: Any, env: Any, episodes: int | None = None, seed: int = 0, *, steps: int | None = None,
    epsilon: float = 0.0, labels: bool = False, gamma: float | None = None, progress: bool = True,
) -> Demonstrations:  # fmt: skip
    """Run a policy in an env, and collect its episodes as a dataset for imitation or offline RL.

    Give `episodes`, `steps` or both. With both, it stops at whichever it reaches first.

    Args:
        policy: A policy in any form that `evaluate` takes. None plays optimally, by the env's exact
            action values Q*, and an `AnswerKey` plays greedily by its own.
        env: An env, a vector env, an SB3 VecEnv or an `MDP`. Observations are recorded as it
            returns them, after any wrappers.
        episodes: The number of episodes to record.
        seed: The seed of the env, of its levels and of all random actions.
        steps: The number of transitions to record. The last episode is truncated to fit. This is
            faster than `episodes` where many episodes can be played side by side.
        epsilon: The probability that an action is replaced by a uniformly random one, as in
            ε-greedy exploration. 1 gives random play.
        labels: Whether to give each episode `q_star`, the exact Q* [observations, A]. The env must
            have an answer key.
        gamma: The discount factor of Q*. The default is 0.99, or that of the `AnswerKey` given.
        progress: Whether to show a progress bar.

    Returns:
        `Demonstrations`, whose `episodes` hold the observations, actions and rewards. They can be
        saved, or passed to `pretrain`.
    """
    if episodes is None and steps is None:
        raise ValueError("say how much to record: give episodes or steps")
    most_episodes = None if episodes is None else checks.integer("episodes", episodes, 1)
    most_steps = math.inf if steps is None else checks.integer("steps", steps, 1)
    seed, facts = checks.integer("seed", seed), inspect_env(env)
    row_dtype(facts.env.observation_space)
    if gamma is None:
        gamma = policy.gamma if isinstance(policy, AnswerKey) else GAMMA
    gamma = checks.probability("gamma", gamma)
    key = _key_for(facts, gamma) if labels else None
    player = _Player(policy, facts, checks.probability("epsilon", epsilon), gamma, key, seed)
    play = _in_batches if steps is not None and player.allows_batches() else _one_by_one
    recorded, done = Demonstrations.on(facts.env), 0
    with progress_bar("recording", steps or episodes, progress) as show:
        for episode in itertools.islice(play(player, key, most_steps, seed), most_episodes):
            recorded.episodes.append(episode)
            done, count = done + len(episode.actions), len(recorded.episodes)
            show(done if steps else count, f"episode {count:,}")
    return recorded


class _Player(Policy):
    """Chooses by a policy or by a key, and with chance ε at random."""

    def __init__(
        self, source: Any, facts: EnvFacts, epsilon: float, gamma: float,
        labels: AnswerKey | None, seed: int,
    ) -> None:  # fmt: skip
        super().__init__(source, facts)
        self.epsilon, self.limit = epsilon, facts.episode_limit(None)
        self.policy: Policy | None = None
        self.key: AnswerKey | None = None
        self.layers: list[Any] = []  # of an SB3 model's own VecEnv, between the env and the policy
        # A stream of its own, since the env and the policy begin theirs from the seed itself.
        self.rng = np.random.default_rng([seed, 1])
        self._actions = copy.deepcopy(facts.env.action_space)
        self._actions.seed(int(self.rng.integers(2**31)))
        if source is not None and not isinstance(source, AnswerKey):
            self.policy = as_policy(source, facts.env, seed)
            self.layers = self.policy.facts.observation_wrappers[len(facts.observation_wrappers) :]
        elif epsilon < 1:
            if source is not None and _rules(source._key) != _rules(facts.require_key()):
                raise ValueError("the answer key is for a different world: its rules differ")
            # The key that was given would keep a gigabyte of levels that are never met again.
            settings = (gamma, 0.0) if source is None else (source.gamma, source.noise)
            same = labels is not None and settings == (labels.gamma, labels.noise)
            self.key = labels if same else _key_for(facts, *settings)

    def allows_batches(self) -> bool:
        facts, policy = self.facts, self.policy
        if facts.no_key or facts.watched or facts.env.observation_space.shape is None:
            return False
        inner = facts.require_key()
        if inner is not facts.env.unwrapped or inner.spec is None or inner.arguments is None:
            return False  # it cannot be made again
        if policy is None or self.epsilon == 1:
            return facts.can_observe
        # Any function may hide a memory, which episodes side by side would mix up.
        if policy.questions is determinism.THOROUGH:
            return False
        return play_policy(policy, inner.levels[:1], self.limit, 0)[0] is not None

    def act(self, observation: Any, first: bool) -> Any:
        action = None
        if self.key is not None:
            action = int(self.key.q().argmax())
        elif self.policy is not None and self.epsilon < 1:  # at every step, for its memory
            action = self.policy.act(observation, first)
        return self._actions.sample() if self.rng.random() < self.epsilon else action

    def act_in(self, observations: np.ndarray, states: np.ndarray) -> np.ndarray:
        count = len(self.facts.action_names)
        random = self.rng.integers(count, size=len(states))
        if self.key is not None:
            actions = self.key.q(states).argmax(axis=1)
        elif self.policy is not None and self.epsilon < 1:
            actions = self.policy.act_on_batch(wrappers.applied(self.layers, observations))
        else:
            return random
        actions = checks.indices("the agent's actions", actions, count)
        return np.where(self.rng.random(len(states)) < self.epsilon, random, actions)


def _key_for(facts: EnvFacts, gamma: float, noise: float = 0.0) -> AnswerKey:
    """It keeps the levels of a set, which come round again, but few of an endless stream."""
    return AnswerKey(
        facts.env, gamma, noise, _KEY_BYTES if facts.require_key().endless else MAX_BYTES
    )


def _rules(key: SolvableEnv) -> Any:
    if not key.splits:
        return key.mdp.fingerprint
    ignored = ("levels", *VIEW_ARGUMENTS)
    return type(key), {name: v for name, v in (key.arguments or {}).items() if name not in ignored}


def _one_by_one(
    player: _Player, key: AnswerKey | None, left: float, seed: int | None
) -> Iterator[Episode]:
    env: Any = (recorder := Recorder(player.facts.env, key=key))
    for layer in player.layers:
        layer.env, env = env, layer
    while left:
        play_episodes(player, env, int(min(player.limit, left)), [None], seed)
        recorder.end_episode()
        episode = recorder.demonstrations.episodes.pop()
        left, seed = left - len(episode.actions), None
        yield episode


def _in_batches(
    player: _Player, key: AnswerKey | None, left: float, seed: int
) -> Iterator[Episode]:
    """Episodes count in the order of their starts: by their ends, short ones would be favoured."""
    inner, wanted = player.facts.require_key(), left
    envs, levels = inner.make_vec(_BATCH, player.limit), inner.levels
    first, played = int(player.rng.integers(len(levels))), 0
    while left:
        length = (wanted - left) / played if played else player.limit
        count = min(_BATCH, math.ceil(left / length))
        numbers = [levels[(first + played + i) % len(levels)] for i in range(_BATCH)]
        options = {"level": numbers} if inner.splits else None
        # Env i is seeded with this plus i, so seeds that are near each other would share episodes.
        start, _ = envs.reset(seed=int(player.rng.integers(2**62)), options=options)
        trajectories = _play_batch(player, envs, start, count, int(min(player.limit, left)))
        if key is not None:
            key.solve(numbers[:count])
        for trajectory in trajectories:
            if left:
                episode = trajectory.episode(key, left)
                left, played = left - len(episode.actions), played + 1
                yield episode


def _play_batch(
    player: _Player, envs: Any, observations: np.ndarray, count: int, limit: int
) -> list[Trajectory]:
    """One episode in each of the first `count` envs."""
    facts, live = player.facts, np.arange(count)
    trajectories = [Trajectory(facts.env.observation_space) for _ in live]
    going, actions = np.ones(count, bool), np.zeros(envs.num_envs, np.int64)
    for step in itertools.count():
        shown = wrappers.applied(facts.observation_wrappers, observations[live])
        states = states_of(envs)[live]
        for i, observation, state in zip(live, shown, states, strict=True):
            trajectories[i].see(observation, state)
        live = live[going]
        if step == limit or not len(live):
            break
        actions[live] = player.act_in(shown[going], states[going])
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        for i in live:
            trajectories[i].steps.append((actions[i], rewards[i], terminated[i]))
        going = ~(terminated | truncated)[live]
    return trajectories
