"""An MDP as planners see it, and the Bellman backups on it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qcade.jit import inlined, kernel, prefetch
from qcade.mdp.core import MDP

STOP = -1  # in a policy: earn nothing more
ROUNDING = 2e-15  # changes below this share of the values are noise
TIE = 1e-12  # actions within this share of the values are equally good
UNDERFLOW = 1e-280  # smaller values count as 0, since subnormal numbers are slow and inexact
_OUTCOMES_PER_UNIT = 100_000
_AHEAD = 512  # outcomes
_CACHED_STATES = 20_000  # the values of so many stay near the processor
_PLACES = 4093  # few enough for the fastest cache; a prime, so that a grid's rows do not collide


class Model(NamedTuple):
    """Rewards are expected values, and termination is a move to one last state, worth 0.

    So a vector of values has `num_states + 1` entries. A model with one action is a Markov chain.
    """

    first: np.ndarray
    probability: np.ndarray
    successor: np.ndarray
    reward: np.ndarray
    num_states: int
    num_actions: int
    noise: float

    def paying(self, reward: np.ndarray) -> "Model":
        """The same moves with other rewards."""
        reward.flags.writeable = False  # like an MDP's own, so that kernels are compiled once
        return self._replace(reward=reward)

    def first_by_state(self) -> np.ndarray:
        """`first`, with the outcomes of all of a state's actions as one row."""
        first = np.ascontiguousarray(self.first[:: self.num_actions])
        first.flags.writeable = False
        return first


def model_of(mdp: MDP) -> Model:
    successor = np.where(mdp.terminated, np.uint32(mdp.num_states), mdp.next_state)
    arrays = mdp.first, mdp.probability, successor, mdp.reward
    model = Model(*arrays, mdp.num_states, mdp.num_actions, mdp.noise)
    if mdp.deterministic:
        return model
    expected = np.empty(len(mdp.first) - 1)
    _expect(model, expected)
    return model.paying(expected)


def matrix(model: Model) -> sparse.csr_array:
    """[pairs, states + 1], sharing the model's memory."""
    parts = (model.probability, model.successor.view(np.int32), model.first.view(np.int32))
    return sparse.csr_array(parts, shape=(len(model.first) - 1, model.num_states + 1))


def from_matrix(
    moves: sparse.csr_array, reward: np.ndarray, num_actions: int = 1, noise: float = 0.0
) -> Model:
    """The inverse of `matrix`. It takes over the arrays."""
    first, successor = (
        each.astype(np.int32, copy=False).view(np.uint32) for each in (moves.indptr, moves.indices)
    )
    first.flags.writeable = moves.data.flags.writeable = False  # one type, so one compilation
    num_states = len(reward) // num_actions
    return Model(first, moves.data, successor, reward, num_states, num_actions, noise).paying(
        reward
    )


def follow(model: Model, policy: np.ndarray) -> Model:
    """The chain that a policy makes of the model: actions [S], or probabilities [S, A]."""
    if policy.ndim == 1 and not model.noise:
        lowest, chances = policy.astype(np.int64), (policy != STOP)[:, None].astype(float)
    else:
        chances = policy if policy.ndim == 2 else policy[:, None] == np.arange(model.num_actions)
        lowest, chances = np.zeros(len(policy), np.int64), np.array(chances, float, order="C")
        if model.noise:
            chances = (1 - model.noise) * chances + model.noise * chances.mean(1, keepdims=True)
    size, count = _count_taken(model, lowest, chances), model.num_states
    first, successor = np.zeros(count + 1, np.uint32), np.empty(size, np.uint32)
    probability, reward = np.empty(size), np.zeros(count)
    places = np.zeros(_PLACES, np.uint32)
    _take(model, lowest, chances, first, probability, successor, reward, places)
    first.flags.writeable = probability.flags.writeable = False  # one type, so one compilation
    size = first[-1]
    return Model(first, probability[:size], successor[:size], reward, count, 1, 0.0).paying(reward)


def action_values(model: Model, gamma: float, v: np.ndarray) -> np.ndarray:
    """Q[S, A], one step ahead of v."""
    q = matrix(model) @ v
    q *= gamma
    q += model.reward
    q = q.reshape(model.num_states, model.num_actions)
    if model.noise:
        accident = model.noise * q.mean(axis=1, keepdims=True)
        q *= 1 - model.noise
        q += accident
    return q


def magnitude(v: np.ndarray) -> float:
    return max(float(v.max()), -float(v.min()), 1e-300)


def unit_of(model: Model) -> int:
    """How many states are worth a call from Python, or waking a thread."""
    return 1 + _OUTCOMES_PER_UNIT * model.num_states // max(len(model.successor), 1)


def all_states(model: Model) -> np.ndarray:
    return np.arange(model.num_states, dtype=np.uint32)


@kernel
def backup(
    model: Model, gamma: float, states: np.ndarray, v: np.ndarray, out: np.ndarray, best: np.ndarray
) -> tuple[float, float]:
    """A synchronous Bellman backup: out(s) = max_a [r + γ Σ p(s' | s, a) v(s')], best(s) = argmax.

    Returns the least and the most of out - v over the states.
    """
    least, most = np.inf, -np.inf
    for state in states:
        top, total, chosen = -np.inf, 0.0, 0
        for action in range(model.num_actions):
            pair = np.uint64(state * model.num_actions + action)
            q = model.reward[pair] + gamma * future(model, pair, v)
            chosen = action if q > top else chosen
            top, total = max(top, q), total + q
        top = with_noise(model, top, total)
        least, most = min(least, top - v[state]), max(most, top - v[state])
        out[state], best[state] = top, chosen
    return least, most


@inlined
def outcomes(model: Model, pair: np.uint64) -> range:
    return range(np.uint64(model.first[pair]), np.uint64(model.first[pair + np.uint64(1)]))


@inlined
def future(model: Model, pair: np.uint64, v: np.ndarray) -> float:
    """Σ p(s' | s, a) v(s')."""
    if len(v) > _CACHED_STATES:  # scattered reads of v then keep the processor from reading ahead
        line = np.uint64(model.first[pair])
        while line < model.first[pair + np.uint64(1)]:
            prefetch(model.probability, line + np.uint64(_AHEAD))
            prefetch(model.successor, line + np.uint64(_AHEAD))
            line += np.uint64(8)  # probabilities in a cache line
    total = 0.0
    for k in outcomes(model, pair):
        total += model.probability[k] * v[model.successor[k]]
    return total


@inlined
def with_noise(model: Model, top: float, total: float) -> float:
    if model.noise > 0:
        return (1 - model.noise) * top + model.noise * total / model.num_actions
    return top


@kernel
def _count_taken(model: Model, lowest: np.ndarray, chances: np.ndarray) -> int:
    """The outcomes of the actions taken: `lowest[s] + i` is, with a chance of `chances[s, i]`."""
    count = 0
    for state in range(model.num_states):
        for i in range(chances.shape[1]):
            if chances[state, i]:
                pair = state * model.num_actions + lowest[state] + i
                count += int(model.first[pair + 1] - model.first[pair])
    return count


@kernel
def _take(
    model: Model, lowest: np.ndarray, chances: np.ndarray, first: np.ndarray,
    probability: np.ndarray, successor: np.ndarray, reward: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    """Fill in their chain. `places` is a hash table, to merge outcomes into one state."""
    end, one = np.uint64(0), np.uint64(1)
    for state in range(model.num_states):
        for i in range(chances.shape[1]):
            chance = chances[state, i]
            if not chance:
                continue  # an action that is never taken may cost infinitely much
            pair = np.uint64(state * model.num_actions + lowest[state] + i)
            reward[state] += chance * model.reward[pair]
            for k in outcomes(model, pair):
                to, share = model.successor[k], chance * model.probability[k]
                slot = to % np.uint32(_PLACES)
                if places[slot] > first[state] and successor[places[slot] - one] == to:
                    probability[places[slot] - one] += share
                else:
                    probability[end], successor[end] = share, to
                    places[slot] = end = end + one
        first[state + 1] = end


@kernel
def _expect(model: Model, expected: np.ndarray) -> None:
    """From a model whose rewards are still those of the outcomes."""
    for pair in range(len(expected)):
        total, size, sure, reward = 0.0, 0.0, True, model.reward[model.first[pair]]
        for k in outcomes(model, np.uint64(pair)):
            total += model.probability[k] * model.reward[k]
            size += model.probability[k] * abs(model.reward[k])
            sure &= model.reward[k] == reward
        total = reward if sure else total  # or rounding would set equal step costs apart
        # A fair bet must come out as exactly 0, or at γ = 1 it would pay or cost for ever.
        expected[pair] = total if abs(total) > 1e-14 * size else 0.0
