"""A transition model as toy_text shows it. It refuses edits, which would never reach the MDP."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING:
    from qcade.mdp.core import MDP, Outcome


def refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(
        "P and initial_state_distrib are read-only. Edit copies of them (copy.deepcopy), then "
        'use gym.make("qcade/MDP-v0", mdp=qcade.MDP.from_table(P, start))'
    )


class Transitions(Mapping[int, dict[int, list["Outcome"]]]):
    """`P[state][action]`. Rows are built when they are read, and deep copies are plain dicts."""

    __setitem__ = __delitem__ = update = pop = clear = refuse

    def __init__(self, mdp: "MDP") -> None:
        self._mdp = mdp

    def __getitem__(self, state: int) -> dict[int, list["Outcome"]]:
        if not 0 <= state < len(self):
            raise KeyError(state)
        actions = range(self._mdp.num_actions)
        return _Row({action: _Outcomes(self._mdp.outcomes(state, action)) for action in actions})

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return self._mdp.num_states

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Row(dict[int, list["Outcome"]]):
    __setitem__ = __delitem__ = __ior__ = update = setdefault = pop = popitem = clear = refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Outcomes(list["Outcome"]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = append = extend = insert = refuse
    pop = remove = clear = sort = reverse = refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Start(np.ndarray):
    """A view of the start distribution. Its copies can be edited."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self.flags.writeable:
            refuse()
        super().__setitem__(index, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]  # what is computed from it is a plain array or number
