"""Two worlds about patience: stay and pick, or pay to move to a better patch."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy import sparse

from qcade import checks
from qcade.envs.description import LEFT, RIGHT, Controls, Panel
from qcade.envs.finite.world import World, bits, one_hot
from qcade.mdp.core import MDP

if TYPE_CHECKING:
    from qcade.envs.finite.drawing.clearing import ClearingScene
    from qcade.envs.finite.drawing.scene import Scene

MAX_PATCHES = 12  # the transition model triples with each one
_MOST_LANDMARKS = 6


class Clearing(World):
    """Patches on a ring and a picker at one of them."""

    num_patches: int

    def look(self, state: int) -> tuple[int, list[float]]:
        """The picker's patch, and how full each patch is, from 0 to 1."""
        raise NotImplementedError

    def text(self, state: int) -> str:
        here, fullness = self.look(state)
        patches = (
            f"{'@' if patch == here else ' '}[{'♣' * round(5 * share):.<5}]"
            for patch, share in enumerate(fullness)
        )
        return " ".join(patches) + "\n"

    def landmarks(self, state: int) -> list[tuple[int, float, float]]:
        """Under each patch, the state in which the picker is there and all else is as it is."""
        here, scene = state % self.num_patches, cast("ClearingScene", self.scene)
        patches = range(self.num_patches) if self.num_patches <= _MOST_LANDMARKS else [here]
        return [(state - here + patch, *scene.foot_of(patch)) for patch in patches]

    def build_scene(self) -> "Scene":
        from qcade.envs.finite.drawing.clearing import ClearingScene

        return ClearingScene(self)


class Mushrooms(Clearing):
    """Two patches; action 0 picks and action 1 moves. The state is the patch."""

    num_patches, action_names = 2, ("pick", "move")
    controls = Controls("space picks, left or right moves", [("space",), LEFT + RIGHT])

    def __init__(
        self,
        pick_chances: Sequence[float] = (0.3, 0.7),
        pick_reward: float = 1.0,
        move_cost: float = 1.0,
        move_chance: float = 0.8,
        start: int = 0,
    ) -> None:
        self.chances = _each("pick_chances", pick_chances, 2, checks.probability)
        pick_reward = checks.number("pick_reward", pick_reward)
        move_cost = checks.number("move_cost", move_cost)
        move_chance = checks.probability("move_chance", move_chance)
        start = checks.integer("start", start, 0, 1)
        P = []
        for here, chance in enumerate(self.chances):
            pick = [(chance, here, pick_reward, False), (1 - chance, here, 0, False)]
            arrive = (move_chance, 1 - here, -move_cost, False)
            P.append([pick, [arrive, (1 - move_chance, here, -move_cost, False)]])
        super().__init__(MDP.from_table(P, start))
        self.arguments = {
            "pick_chances": self.chances,
            "pick_reward": pick_reward,
            "move_cost": move_cost,
            "move_chance": move_chance,
            "start": start,
        }

    def look(self, state: int) -> tuple[int, list[float]]:
        return state, self.chances

    def state_name(self, state: int) -> str:
        return f"patch {state}"

    def policy_panels(self, policy: np.ndarray, visited: np.ndarray) -> Iterator[Panel]:
        choices = (f"{self.action_names[action]} in patch {s}" for s, action in enumerate(policy))
        yield "policy", [[", ".join(choices)]]


class MushroomForest(Clearing):
    """Actions: 0 pick, 1 clockwise, 2 anticlockwise. The state is `bare * patches + patch`.

    Bit i of `bare` is set while patch i is bare. After each action, every bare patch regrows by
    its own chance, the one just picked included.
    """

    action_names = ("pick", "clockwise", "back")
    controls = Controls("space picks, right goes clockwise, left back", [("space",), RIGHT, LEFT])

    def __init__(
        self,
        patches: int = 5,
        regrow_chance: float | Sequence[float] = 0.1,
        pick_reward: float | Sequence[float] = 1.0,
        move_cost: float = 0.1,
        move_chance: float = 0.8,
    ) -> None:
        self.num_patches = count = checks.integer("patches", patches, 2, MAX_PATCHES)
        regrow = _each("regrow_chance", regrow_chance, count, checks.probability)
        rewards = _each("pick_reward", pick_reward, count, checks.number)
        move_cost = checks.number("move_cost", move_cost)
        move_chance = checks.probability("move_chance", move_chance)

        growth = sparse.eye_array(count)
        for chance in regrow:
            growth = sparse.kron([[1, 0], [chance, 1 - chance]], growth, format="csr")
        states = np.arange(count << count)
        bare, here = np.divmod(states, count)

        def moving(turn: int) -> sparse.csr_array:
            arrived = growth[bare * count + (here + turn) % count]
            return move_chance * arrived + (1 - move_chance) * growth

        P = [growth[(bare | 1 << here) * count + here], moving(1), moving(-1)]
        R = np.full((len(states), 3), -move_cost)
        R[:, 0] = np.where(bare >> here & 1, 0, np.array(rewards)[here])
        super().__init__(MDP.from_arrays(P, R, start=0))
        self.arguments = {
            "patches": count,
            "regrow_chance": regrow,
            "pick_reward": rewards,
            "move_cost": move_cost,
            "move_chance": move_chance,
        }

    def features(self, states: np.ndarray) -> np.ndarray:
        bare, here = np.divmod(states, self.num_patches)
        ripe = 1 - bits(bare, self.num_patches)
        return np.hstack([one_hot(here, self.num_patches), ripe], dtype=np.float32)

    def look(self, state: int) -> tuple[int, list[float]]:
        bare, here = divmod(state, self.num_patches)
        return here, [1.0 - (bare >> patch & 1) for patch in range(self.num_patches)]

    def state_name(self, state: int) -> str:
        here, fullness = self.look(state)
        ripe = " ".join(str(patch) for patch, share in enumerate(fullness) if share)
        return f"patch {here}, with {ripe or 'none'} ripe"


def _each(name: str, value: Any, count: int, check: Callable[[str, Any], float]) -> list[float]:
    """One number for each patch, from one for all or from a list."""
    values = list(value) if np.ndim(value) else [value] * count
    if len(values) != count:
        raise ValueError(f"{name} needs one number, or {count} for the patches, not {len(values)}")
    return [check(name, item) for item in values]
