"""Whether a policy of an unknown kind always gives the same answer to an observation."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from qcade import checks
from qcade.evaluation import networks
from qcade.mdp.core import MDP

_BATCH, _STEPS_IN_THE_ENV = 256, 300


class Questions(NamedTuple):
    repeats: int  # of each state that the policy reaches, shuffled
    played: int  # steps of episodes, in their order
    singles: int  # more of those states, each in a call of its own


# An even tie gets through with chance 2⁻²⁰. So nearly does ε = 0.001 with two actions, even if one
# coin serves a whole batch.
THOROUGH = Questions(20, 5000, 20_000)
# A network that draws no random number breaks no ties itself, since argmax does.
BRIEF = Questions(2, 300, 100)


def questions_for(source: Any) -> Questions | None:
    """None for what is known to be deterministic: qcade's agents, SB3's models, stock layers."""
    network = _network_of(source)
    deciding = [getattr(source, "predict", None)] if source is not network else []
    if networks.is_module(network):
        deciding += filter(None, (getattr(network, name, None) for name in ("predict", "_predict")))
    if not all(map(networks.is_library_function, deciding)):
        return THOROUGH
    return BRIEF if networks.is_module(network) and not networks.is_stock(network) else None


def _network_of(source: Any) -> Any:
    return source if networks.is_module(source) else getattr(source, "policy", None)


def reads_env(policy: Any) -> bool:
    """Whether its answers change once the env has moved on, as if it looked past the observation.

    The env's attributes are put back afterwards, so that a finite world's episode can go on.
    """
    if policy.questions in (None, BRIEF):
        return False
    facts, played, ended = policy.facts, [], True
    key, env = facts.require_key(), facts.env.unwrapped
    before, env.render_mode = vars(env).copy(), None
    try:
        for step in range(_STEPS_IN_THE_ENV):
            if first := ended or step % facts.episode_limit(None) == 0:
                env.reset(seed=step)
            [shown] = one_by_one(facts.observe(key.state()[None]))
            action = checks.action(policy.act(shown, first), len(facts.action_names))
            played.append((shown, action))
            ended = env.step(action)[2]
        return any(policy.act(shown, True) != action for shown, action in played)
    finally:
        vars(env).clear()
        vars(env).update(before)


def answers_alike(
    policy: Any, observe: Callable[[np.ndarray], Any], actions: np.ndarray, reached: np.ndarray,
    episodes: Iterable[Iterable[int]],
) -> bool:  # fmt: skip
    """Whether it gives `actions[i]` again whenever it is shown `observe([i])`.

    `reached` holds each i that it comes to, and each of `episodes` lists some in the order of play.
    """
    if policy.questions is BRIEF:
        network = _network_of(policy.source)
        before = networks.random_state(network)
        policy.act_on_batch(observe(reached[:1]))
        policy.questions = BRIEF if networks.random_state(network) == before else THOROUGH
    rng, (repeats, played, singles) = np.random.default_rng(0), policy.questions
    steps = ((i, time == 0) for episode in episodes for time, i in enumerate(episode))
    # Each comes twice in a row at times, as when a move is blocked.
    drawn = rng.choice(reached, singles).repeat(rng.integers(1, 3, singles))[:singles]
    in_order = np.array([*itertools.islice(steps, played)], np.int64).reshape(-1, 2)
    asked, firsts = np.append(in_order[:, 0], drawn), np.append(in_order[:, 1], 0 * drawn) > 0
    for at in range(0, len(asked), _BATCH):
        some = slice(at, at + _BATCH)
        answers = map(policy.act, one_by_one(observe(asked[some])), firsts[some].tolist())
        if any(map(operator.ne, answers, actions[asked[some]].tolist())):
            return False
    for _ in range(repeats):
        for batch in np.array_split(rng.permutation(reached), 1 + len(reached) // _BATCH):
            if not np.array_equal(policy.act_on_batch(observe(batch)), actions[batch]):
                return False
    return not (policy.has_memory or policy.has_chance)


def episodes_on(mdp: MDP, actions: np.ndarray, limit: int) -> Iterator[Iterator[int]]:
    """The states of endless episodes, played on the model so that no env is disturbed."""
    draw = np.random.default_rng(0).random

    def episode() -> Iterator[int]:
        state = mdp.sampler.start(draw)
        for _ in range(limit):
            yield state
            state, _, terminated = mdp.sampler.step(state, int(actions[state]), draw)
            if terminated:
                return

    while True:
        yield episode()


def one_by_one(observations: Any) -> Any:
    """A batch's observations as a single env gives them, so an index is a Python int."""
    return observations.tolist() if getattr(observations, "ndim", 0) == 1 else observations
