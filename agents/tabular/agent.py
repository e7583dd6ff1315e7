"""What all tabular agents have in common, as users hold them."""

import math
from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple, Self

import gymnasium as gym
import numpy as np

from qcade import checks, rng
from qcade.agents.tabular import learning, schedules
from qcade.agents.tabular.exploration import OPTIMISM_STEP, EpsilonGreedy, Exploration, explore
from qcade.agents.tabular.history import History, entries, with_room
from qcade.agents.tabular.learning import NONE, PROGRESS, Learner, options_in
from qcade.agents.tabular.population import Population, warn_of_no_reward
from qcade.agents.tabular.schedules import Decay
from qcade.agents.tabular.stepping import learn_on_env
from qcade.evaluation.diagnosis.causes import TrainingRecord
from qcade.evaluation.indexing import Indexer
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.mdp.core import MDP
from qcade.mdp.returns import exact_return

MAX_PAIRS = 250_000_000
_VALUES_PER_SLICE = 2_000_000  # about 10 ms, compiled; Ctrl-C is heard between slices
_STEPS_PER_ENV_SLICE = 2_000


class Curve(NamedTuple):
    """The greedy policy's exact return after each of those numbers of steps."""

    steps: np.ndarray
    returns: np.ndarray


class Memory(NamedTuple):
    """An array that an algorithm keeps beside `q`, and the bounds that compiled code relies on."""

    array: np.ndarray
    low: Any = -np.finfo(float).max
    high: Any = np.finfo(float).max


class Update(NamedTuple):
    """One step of learning. `bootstrap` and `new` are NaN where the step alone sets no target."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    learning_rate: float
    old: float
    bootstrap: float
    new: float


class TabularAgent:
    """The base class of the tabular agents. It learns a Q-table, starting from zeros.

    Args:
        env: A Gymnasium env with discrete observations and Discrete actions.
        gamma: The discount factor, from 0 to 1.
        learning_rate: A constant, or a `Decay` over the visits to each state and action. By
            default `Decay(1, 10, 0.6)`.
        exploration: An `EpsilonGreedy` (the default), a `Softmax` or a `ConfidenceBonus`.
        seed: Fixes all that is random in learning. By default a fresh one.
        max_episode_steps: The time limit of training episodes, by default the env's. If it has
            none: 200 where its transition model shows that it has no timer, and otherwise 200,000.

    Attributes:
        q: [S, A], the Q-table.
        visits: [S, A], how often each action was taken in each state.
    """

    name: ClassVar[str]
    update: ClassVar[Any]  # the algorithm: an `inlined` function of (agent, now, step)
    options: ClassVar[tuple[str, ...]] = ()  # its settings beyond those of every agent
    arrays: ClassVar[tuple[str, ...]] = ()  # what it remembers, from `_blank_memory`
    growing: ClassVar[tuple[str, ...]] = ()  # those of them, 1-D, that it fills from the front
    rule: ClassVar[Any]  # the class of `agent.memory` in `update`, which holds both
    default_learning_rate: ClassVar[Decay] = Decay(1.0, 10, 0.6)
    default_exploration: ClassVar[Exploration] = EpsilonGreedy()
    on_policy: ClassVar[bool] = False
    bootstrap: ClassVar[str] = "V(s')"  # in symbols, for the viewer
    remark: ClassVar[str] = ""  # what else an update does

    def __init_subclass__(cls) -> None:
        """Compiled code finds `update` by the class of its memory, so each gets a new one."""
        super().__init_subclass__()
        if function := vars(cls).get("update"):
            # Numba tells named tuples apart by name, and its cache finds them by qualified name.
            name = f"Memory{len(learning.update.registry)}"
            cls.rule = namedtuple(name, cls.options + cls.arrays, module=cls.__module__)  # type: ignore[misc]
            cls.rule.__qualname__ = f"{cls.__qualname__}.rule"
            learning.update.register(
                cls.rule, lambda _, agent, now, step: function(agent, now, step)
            )

    def __init__(
        self,
        env: gym.Env | EnvFacts,
        gamma: float = 0.99,
        learning_rate: float | Decay | None = None,
        exploration: Exploration | None = None,
        seed: int | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.learning_rate = self.default_learning_rate if learning_rate is None else learning_rate
        self.exploration = self.default_exploration if exploration is None else exploration
        self.seed = rng.checked_seed(seed)
        self.facts = env if isinstance(env, EnvFacts) else inspect_env(env)
        self.env = self.facts.env
        self.max_episode_steps = self.facts.episode_limit(max_episode_steps)

        self._indexer, actions = Indexer(self.env.observation_space), self.env.action_space
        if not isinstance(actions, gym.spaces.Discrete):
            raise ValueError(f"a tabular agent needs Discrete actions, not {actions}")
        self._shape, self._first_action = (self._indexer.size, int(actions.n)), int(actions.start)
        if math.prod(self._shape) > MAX_PAIRS:
            raise ValueError(f"a table of {self._shape} values passes the limit of {MAX_PAIRS:,}")
        self.q, self.visits = np.zeros(self._shape), np.zeros(self._shape, np.int64)
        self._checked = self.q, self.visits

        self.progress = np.zeros(1, PROGRESS)
        now = self.progress[0]
        now["state"], now["action"], now["best_reward"] = NONE, NONE, -math.inf
        now["stream"] = rng.seeded(self.seed)[0]
        now["world_stream"] = rng.seeded(self._env_seed())[0]
        self._where = np.full(1, NONE)  # the model's state, where `q` has other rows than states
        self._predictions = rng.seeded(self.seed + 2**63)
        self.history = History(np.empty(0), np.empty(0, np.int64))
        self.curve_points: list[tuple[int, float]] = []
        self.validate(0)
        self.memory = {name: part.array for name, part in self._blank_memory().items()}

    @classmethod
    def many(cls, env: gym.Env, seeds: int | Iterable[int], **settings: Any) -> Population:
        """A list of agents whose `learn` runs them all, across cores.

        Args:
            env: The env that they share.
            seeds: A seed for each, or a number n for the seeds 0 to n − 1.
            settings: The agents' other arguments.
        """
        facts = inspect_env(env)
        if not isinstance(seeds, Iterable):
            seeds = range(checks.integer("seeds", seeds, 1))
        return Population(cls(facts, seed=seed, **settings) for seed in seeds)

    @property
    def steps(self) -> int:
        """The steps learned from so far."""
        return int(self.progress[0]["steps"])

    @property
    def episodes(self) -> int:
        """The training episodes finished so far."""
        return int(self.progress[0]["episodes"])

    @property
    def episode_returns(self) -> np.ndarray:
        """Each training episode's undiscounted return. Past two million, the means of blocks."""
        return self.history.returns[: entries(self.progress[0])]

    @property
    def episode_ends(self) -> np.ndarray:
        """The step at which each entry of `episode_returns` ended."""
        return self.history.ends[: entries(self.progress[0])]

    @property
    def episode_counts(self) -> np.ndarray:
        """How many episodes each entry of `episode_returns` stands for."""
        block = 1 << int(self.progress[0]["block_bits"])
        return np.minimum(np.arange(self.episodes, 0, -block), block)

    @property
    def curve(self) -> Curve:
        """The greedy policy's exact `returns` at the `steps` that `evaluate_every` picked."""
        points = np.array(self.curve_points).reshape(-1, 2)
        return Curve(points[:, 0].astype(np.int64), points[:, 1])

    @property
    def policy(self) -> np.ndarray:
        """The greedy action in each state, [S]."""
        return self.q.argmax(axis=1) + self._first_action

    def learn(
        self,
        steps: int,
        evaluate_every: int | None = None,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Learn from that many more steps. Ctrl-C keeps what was learned.

        Args:
            steps: How many steps to take in the env.
            evaluate_every: Adds a point to `curve` at each multiple of this many steps.
            callback: Called with the agent every few milliseconds. Returning False stops it.

        Returns:
            The agent itself.
        """
        self.learn_quietly(steps, evaluate_every, callback)
        out_of_reach = self.facts.warn_if_too_short(self.max_episode_steps)
        if self.steps and not out_of_reach and self.found_no_reward:
            warn_of_no_reward("the agent")
        return self

    def step(self, evaluate_every: int | None = None) -> Update:
        """Learn from one more step, sampled from the transition model.

        Args:
            evaluate_every: As for `learn`.

        Returns:
            The step's `state`, `action`, `reward`, `next_state` and `terminated`, and the update's
            `learning_rate` and `old`, `bootstrap` and `new` values.
        """
        self._prepare(1)
        model = self._require_mdp().table
        if not self.compiled:
            raise ValueError(
                "agent.step() does not call env.step(), so this env's recorder would miss it"
            )
        self.history = with_room(self.history, self.progress[0])
        if self.facts.rows is None:
            step, (old, bootstrap) = learning.step_on_model(self._learner(), model)
        else:
            step, (old, bootstrap) = self._learn_through_rows(self.steps + 1)
        self._start_optimistically()
        self._extend_curve(evaluate_every)
        new = old + step.learning_rate * (step.reward + self.gamma * bootstrap - old)
        return Update._make([*step[:5], step.learning_rate, old, bootstrap, new])

    def values(self, observation: Any) -> np.ndarray:
        """The action values: [A] for one observation, or [N, A] for a batch."""
        return self.q[self._indexer.many(observation)]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:  # fmt: skip
        """The action for one observation or a batch, and None, in SB3's convention.

        `state` and `episode_start` are ignored. With `deterministic=False` it explores as it now
        would in training, from a random stream of its own, so that asking changes no learning.
        """
        states = self._indexer.many(observation)
        if deterministic:
            return self.q[states].argmax(axis=-1) + self._first_action, None
        self.validate(states.size)
        actions = np.empty(states.shape, np.int64)
        amount = schedules.value_at(schedules.compiled(self.exploration.amount), self.steps)
        agent = self._learner()
        for place, index in np.ndenumerate(states):
            (q, visits), stream = options_in(agent.memory, agent, index), self._predictions[0]
            choice = explore(self.exploration.code, amount, q, visits, len(q), stream)
            self._predictions[0], actions[place] = choice
        return actions + self._first_action, None

    @property
    def compiled(self) -> bool:
        """Whether learning runs on the transition model, without calling the env."""
        return not self.facts.watched and self.facts.mdp is not None

    @property
    def found_no_reward(self) -> bool:
        """Whether the env pays, or for all we know may pay, and the agent has never seen it."""
        if self.progress[0]["best_reward"] > 0:
            return False
        return not self.q.any() if self.facts.mdp is None else self.facts.mdp.pays

    def learn_quietly(
        self, steps: int, evaluate_every: int | None = None,
        callback: Callable[[Self], object] | None = None,
    ) -> None:  # fmt: skip
        """`learn` without its warnings, for callers that learn in slices."""
        until = self.steps + checks.integer("steps", steps, 0, 2**61)
        every = 2**62
        self._prepare(steps)
        if evaluate_every is not None:
            every = checks.integer("evaluate_every", evaluate_every, 1)
            self._require_mdp()
        env_seed: int | None = None if self.compiled else self._env_seed()
        width = 1 + int(_VALUES_PER_SLICE / max(4, self._shape[1]) / self._updates_per_step())
        usual = self._shape[1] == 4 and isinstance(self.exploration, EpsilonGreedy)
        learn_on_model = learning.learn_on_grid if usual else learning.learn_on_model
        while self.steps < until:
            stop = min(until, (self.steps // every + 1) * every)
            if self.steps < OPTIMISM_STEP and getattr(self.exploration, "optimism", 0) > 0:
                stop = min(stop, OPTIMISM_STEP)
            self.history = with_room(self.history, self.progress[0])
            if self.compiled and self.facts.rows is not None:
                self._learn_through_rows(min(stop, self.steps + width))
            elif self.compiled:
                model = self._require_mdp().table
                learn_on_model(self._learner(), model, min(stop, self.steps + width))
            else:
                stop = min(stop, self.steps + _STEPS_PER_ENV_SLICE)
                learn_on_env(self._learner(), self.env, self._indexer, stop, env_seed)
                env_seed = None
            self._start_optimistically()
            self._extend_curve(every)
            if callback is not None and callback(self) is False:
                break

    def _learn_through_rows(self, until: int) -> tuple[learning.Transition, learning.Estimates]:
        now, rows, where = self.progress[0], self.facts.rows, self._where
        assert rows is not None
        if not 0 <= where[0] < len(rows):  # a run does not hold it, so its episode starts anew
            now["state"], now["action"], now["elapsed"], now["episode_return"] = NONE, NONE, 0, 0.0
        model = self._require_mdp().table
        return learning.learn_through_rows(self._learner(), model, rows, where, until)

    def greedy_return(self) -> float:
        """What `policy` earns within `max_episode_steps`, exactly."""
        policy = self.facts.by_state(self.policy)
        return exact_return(self._require_mdp(), self.max_episode_steps, policy)

    def training_record(self) -> TrainingRecord:
        """What `explain` goes by."""
        epsilon = None
        if self.on_policy and isinstance(self.exploration, EpsilonGreedy):
            epsilon = schedules.value_after(self.exploration.amount, self.steps)
        visits = self.facts.by_state(self.visits)
        rates = schedules.value_after(self.learning_rate, visits)
        return TrainingRecord(visits, rates, self.progress[0]["best_reward"], epsilon)

    def _require_mdp(self) -> MDP:
        mdp = self.facts.require_mdp()
        if self.facts.altered:
            raise ValueError(f"the rows of q are not the env's states: {self.facts.altered}")
        return mdp

    def _extend_curve(self, every: int | None) -> None:
        if every and self.steps % every == 0:
            self.curve_points.append((self.steps, self.greedy_return()))

    def _prepare(self, steps: int) -> None:
        """Take in what the user has changed, in the agent or in its env."""
        self.validate(steps)
        self.facts.follow_edits()
        mdp = self.facts.mdp if self.compiled and self.facts.rows is None else None
        if mdp is not None and (shape := (mdp.num_states, mdp.num_actions)) != self._shape:
            raise ValueError(f"the env's P has {shape} states and actions, not {self._shape}")
        if self.steps == 0 and self.q.any():  # the user has chosen where the values start
            self.progress[0]["total_reward"] = math.nan

    def _start_optimistically(self) -> None:
        """From far below their true level, the values that are tried most climb first, and stay
        ahead. From above, those that are tried least look best, until all have been tried enough.
        """
        total = self.progress[0]["total_reward"]
        if self.steps == OPTIMISM_STEP and total > 0 and self.gamma < 1:
            optimism = getattr(self.exploration, "optimism", 0)
            self.q += optimism * total / OPTIMISM_STEP / (1 - self.gamma)

    def validate(self, steps: float = math.inf) -> None:
        """Check the attributes that users may have set, before compiled code takes some steps.

        A large Q-table's entries are not read through again for the sake of a few.
        """
        if not isinstance(self.exploration, Exploration):
            raise ValueError(
                "exploration must be an EpsilonGreedy, a Softmax or a ConfidenceBonus, "
                f"not {self.exploration!r}"
            )
        self.gamma = checks.probability("gamma", self.gamma)
        self.learning_rate = schedules.checked("learning_rate", self.learning_rate, 1)
        for name, dtype in (("q", np.float64), ("visits", np.int64)):
            array = np.require(getattr(self, name), dtype, ["C", "W"])
            if array.shape != self._shape:
                raise ValueError(f"{name} must have the shape {self._shape}, not {array.shape}")
            setattr(self, name, array)
        new = self.q is not self._checked[0] or self.visits is not self._checked[1]
        affordable = new or self.q.size <= 50_000 + 20 * steps
        if affordable and (not np.isfinite(self.q).all() or self.visits.min() < 0):
            raise ValueError("q must be finite, and visits at least 0")
        self._checked = self.q, self.visits

    def stored_memory(self) -> dict[str, np.ndarray]:
        """Without the room that is still empty."""
        trimmed = {name: np.trim_zeros(self.memory[name], "b") for name in self.growing}
        return {**self.memory, **trimmed}

    def restore_memory(self, arrays: dict[str, np.ndarray]) -> None:
        """From a file, so nothing about it is taken on trust."""
        for name, (blank, low, high) in self._blank_memory().items():
            array = arrays[name]
            if name in self.growing and array.ndim == 1 and len(array) < len(blank):
                array = np.pad(array, (0, len(blank) - len(array)))
            if array.dtype != blank.dtype or array.shape != blank.shape:
                raise ValueError(f"{name} must be {blank.dtype} of the shape {blank.shape}")
            if not ((array >= low) & (array <= high)).all():
                raise ValueError(f"{name} holds a value out of range")
            self.memory[name] = np.require(array, requirements=["C", "W"])

    def _blank_memory(self) -> dict[str, Memory]:
        return {}

    def _updates_per_step(self) -> float:
        """Roughly, so that a slice of learning stays short."""
        return 1

    def _learner(self) -> Learner:
        parts = {**{name: getattr(self, name) for name in self.options}, **self.memory}
        return Learner(
            self.exploration.code,
            self._shape[1],
            self.rule(*(parts[name] for name in self.rule._fields)),
            self.gamma,
            schedules.compiled(self.learning_rate),
            schedules.compiled(self.exploration.amount),
            self.max_episode_steps,
            self.q,
            self.visits,
            self.progress,
            self.history,
        )

    def _env_seed(self) -> int:
        return int(np.random.SeedSequence([self.seed, self.steps]).generate_state(1)[0])

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(gamma={self.gamma:g}, seed={self.seed}, steps={self.steps:,})"
        )
