"""Gymnasium's Blackjack behind the interface of a solvable env.

The deck is infinite and the dealer never peeks, so the hidden card may as well be drawn at the end.
A natural looks like any soft 21, so where the rules favour it, it is a state of its own.
"""

import copy
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import blackjack as rules

from qcade.envs.description import Controls, Description, Panel
from qcade.envs.solvable import SolvableEnv
from qcade.mdp import reachable
from qcade.mdp.core import MDP

SHAPE = (32, 11, 2)  # the player's sum, the dealer's card, and whether an ace counts as 11
_OBSERVATIONS = list(itertools.product(*map(range, SHAPE)))
_NATURALS = [(21, showing, 1, "natural") for showing in range(1, 11)]
_STATES: list[Any] = _OBSERVATIONS + _NATURALS
_INDEX = {state: i for i, state in enumerate(_STATES)}
_ROWS = np.array([_INDEX[state[:3]] for state in _STATES])


def _state(hand: Sequence[int], showing: int, naturals: bool) -> tuple[Any, ...]:
    state = rules.sum_hand(hand), showing, int(rules.usable_ace(hand))
    return (*state, "natural") if naturals and rules.is_natural(hand) else state


def _hand(total: int, soft: int) -> list[int]:
    """One that plays like any other with that sum."""
    return [1, total - 11] if soft else [total]


@functools.cache
def _model(sab: bool, natural: bool, deck: tuple[int, ...]) -> MDP:
    cards = {card: count / len(deck) for card, count in Counter(deck).items()}

    @functools.cache
    def dealer_scores(total: int, soft: int) -> dict[int, float]:
        if total >= 17:
            return {rules.score([total]): 1.0}
        scores = defaultdict[int, float](float)
        for card, chance in cards.items():
            after, _, still_soft = _state([*_hand(total, soft), card], 0, False)
            for score, further in dealer_scores(after, still_soft).items():
                scores[score] += chance * further
        return scores

    def step(state: Any, hits: int) -> Iterator[tuple[float, Any, float, bool]]:
        total, showing, soft, *is_natural = state
        if hits:
            for card, chance in cards.items():
                after = _state([*_hand(total, soft), card], showing, False)
                yield chance, after, -1.0 if after[0] > 21 else 0.0, after[0] > 21
            return
        rewards = defaultdict[float, float](float)
        for hidden, chance in cards.items():
            dealer, _, dealer_soft, *dealer_natural = _state([showing, hidden], 0, True)
            for score, further in dealer_scores(dealer, dealer_soft).items():
                reward = rules.cmp(total, score)
                if is_natural and sab:
                    reward = 0.0 if dealer_natural else 1.0
                elif is_natural:
                    reward *= 1.5
                rewards[reward] += chance * further
        yield from ((chance, state, reward, True) for reward, chance in rewards.items())

    starts = defaultdict[Any, float](float)
    for first, second, showing in itertools.product(cards, repeat=3):
        state = _state([first, second], showing, sab or natural)
        starts[state] += cards[first] * cards[second] * cards[showing]
    states = _STATES if sab or natural else _OBSERVATIONS
    transitions = reachable.explore(step, starts, 2, len(states))
    return MDP(**reachable.arguments(transitions, starts, states))


class _Cards(Description):
    action_names = ("stick", "hit")
    controls = Controls("S sticks, H hits", [("s",), ("h",)])

    def state_name(self, state: int) -> str:
        total, showing, soft, *natural = _STATES[state]
        hand = "a natural" if natural else f"{'soft' if soft else 'hard'} {total}"
        return f"{hand} against {'an ace' if showing == 1 else showing}"

    def policy_panels(self, policy: np.ndarray, visited: np.ndarray) -> Iterator[Panel]:
        marks = np.array([".", "H"])[policy[: len(_OBSERVATIONS)].reshape(SHAPE)]
        for soft, title in enumerate(["no usable ace (H hits)", "a usable ace"]):
            rows = [[str(total), *marks[total, 1:, soft]] for total in range(21, 11, -1)]
            yield title, [*rows, ["vs", "A", *map(str, range(2, 11))]]


class Blackjack(SolvableEnv):
    """A view of such an env, under the rules that it has now."""

    state_attributes = ("player", "dealer")
    description = _Cards()

    def __init__(self, env: gym.Env) -> None:
        super().__init__()
        self._env: Any = env
        self.spec = env.spec
        self.observation_space, self.action_space = env.observation_space, env.action_space

    @property
    def rows(self) -> np.ndarray | None:  # type: ignore[override]
        return _ROWS if self._env.sab or self._env.natural else None

    def state(self) -> np.ndarray:
        return self.state_from(self._env.player, self._env.dealer)

    def state_from(self, player: Sequence[int], dealer: Sequence[int]) -> np.ndarray:
        return np.array([0, _INDEX[_state(player, dealer[0], self.rows is not None)]])

    def mdp_of(self, level: int) -> MDP:
        return _model(bool(self._env.sab), bool(self._env.natural), tuple(rules.deck))

    def observe(self, states: np.ndarray) -> Any:
        return [_STATES[state][:3] for state in states[:, 1]]

    def picture_of(self, state: np.ndarray) -> np.ndarray:
        total, showing, soft = _STATES[state[1]][:3]
        twin = copy.copy(self._env)
        vars(twin).pop("screen", None)
        twin.render_mode, twin.player, twin.dealer = "rgb_array", _hand(total, soft), [showing]
        twin.dealer_top_card_suit, twin.dealer_top_card_value_str = "S", "AA23456789K"[showing]
        return np.asarray(twin.render())

    def stored_as(self) -> tuple[dict[str, Any] | None, bool]:
        return {"sab": bool(self._env.sab), "natural": bool(self._env.natural)}, False
