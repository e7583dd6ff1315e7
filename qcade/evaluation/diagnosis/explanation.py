"""`explain`, and what it returns."""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qcade import checks
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.diagnosis.causes import Case, likely_cause
from qcade.evaluation.diagnosis.costs import split_regret
from qcade.evaluation.diagnosis.values import impossible_values, wrong_values
from qcade.evaluation.levels import evaluated_levels, play_policy
from qcade.evaluation.policies import as_policy
from qcade.evaluation.policy import Policy
from qcade.evaluation.sampled import play_episodes
from qcade.mdp.core import MDP
from qcade.mdp.horizon import action_gaps
from qcade.mdp.model import model_of
from qcade.mdp.returns import steps_to

SHOWN = 5
_CLOCK = "the best action depends on the clock"


class Decision(NamedTuple):
    cost: float
    state: int | None  # None in a level whose states are not numbered
    where: str
    action: str
    better: str


@dataclass(repr=False, eq=False)
class Explanation:
    """What `explain` returns: where and why a policy falls short.

    Attributes:
        parts: The regret split by state or, for a network on a level, by step.
        decisions: The five costliest at most, each as (cost, state, where, action, better).
        cause: The likely cause, or None if the policy is good enough and its values are sound.
        advice: What to change.
        frame: In a game with levels, the picture just before the costliest step.
    """

    parts: np.ndarray
    decisions: list[Decision]
    cause: str | None
    advice: str
    frame: np.ndarray | None = None

    @property
    def regret(self) -> float:
        """The sum of `parts`."""
        return float(self.parts.sum())

    def to_dict(self) -> dict[str, Any]:
        """The explanation as plain data, for JSON."""
        decisions = [decision._asdict() for decision in self.decisions]
        return {"cause": self.cause, "advice": self.advice, "decisions": decisions}

    def __repr__(self) -> str:
        heading = f"The costliest decisions, of a regret of {self.regret:.4g}:"
        lines = [heading] if self.decisions else []
        for cost, _, where, action, better in self.decisions:
            instead = _CLOCK if action == better else f"{better} is better"
            lines.append(f"{cost:10.4g}  {where}: {action}, where {instead}")
        verdict = f"Likely cause: {self.cause}. {self.advice}" if self.cause else self.advice
        return "\n".join([*lines, textwrap.fill(verdict, 96)])


def explain(
    agent: Any, env: Any, gamma: float | None = None, max_episode_steps: int | None = None
) -> Explanation:
    """Name the decisions that cost an agent most, the likely cause, and the setting to change.

    Args:
        agent: Any policy that `evaluate` takes, such as a Q-table of your own: [S, A], or a dict.
        env: Anything that `evaluate` takes. It needs an answer key.
        gamma: The discount that it learned with. By default that is the agent's own, or is read off
            its values where they show it.
        max_episode_steps: The time limit. By default it is the env's own.

    Returns:
        An `Explanation`, which can be printed.
    """
    policy = as_policy(agent, env)
    facts = policy.facts
    key, limit = facts.require_key(), facts.episode_limit(max_episode_steps)
    if (table := policy.table) is None:
        if key.splits:
            return _on_its_worst_level(policy, key, limit)
        raise ValueError("only an agent whose choice depends on the state alone can be explained")
    mdp, names = key.mdp, facts.action_names
    gamma = policy.gamma if gamma is None else checks.probability("gamma", gamma)
    parts, taken, better = split_regret(mdp, limit, table)
    if advice := _no_goal_in_reach(mdp, key, limit):
        cause: str | None = "no goal in reach"
    else:
        keeps_record = hasattr(agent, "training_record") and facts.mdp
        record = agent.training_record() if keeps_record else None
        # A network's values are not examined: it has no entries that learning left alone.
        q = policy.q() if policy.has_table and table.ndim == 1 else None
        case = Case(mdp, limit, record, q, gamma, table, parts, better)
        plain = q is not None and record is None
        verdict = _fault_of_plain_table(case, key, gamma) if plain else None
        cause, advice = verdict or likely_cause(case, hasattr(agent, "learn"))
    name = key.description.state_name
    decisions = [
        Decision(float(parts[s]), s, name(s), names[taken[s]], names[better[s]])
        for s in _costliest(parts)
    ]
    frame = key.picture_of(key.states_at(key.levels[0], parts.argmax())) if key.splits else None
    return Explanation(parts, decisions, cause, advice, frame)


def _fault_of_plain_table(
    case: Case, key: SolvableEnv, gamma: float | None
) -> tuple[str | None, str] | None:
    """What only a loop of one's own can get wrong."""
    assert case.q is not None
    if case.earned >= case.threshold:
        return wrong_values(case, gamma)
    q, grid = case.q, key.description.grid
    swaps = {"states and actions": q.T} if q.shape[0] == q.shape[1] > 2 else {}
    if grid and len(set(grid.cells.shape)) == 1:
        cells = q.reshape(-1, *grid.cells.shape, q.shape[1])
        swaps["the grid's rows and columns"] = cells.swapaxes(1, 2).reshape(q.shape)
    for what, swapped in swaps.items():
        if (worth := case.worth(swapped.argmax(axis=1))) >= case.threshold:
            return "transposed", f"With {what} swapped, it earns {worth:.4g}."
    return ("wrong values", advice) if (advice := impossible_values(case)) else None


def _no_goal_in_reach(mdp: MDP, key: SolvableEnv, limit: int) -> str | None:
    """Goals are a grid's and its exits, a game's, or else ends that pay if no other step does."""
    goals, pays = key.successes(key.levels[0]), mdp.reward > 0
    exits, to_exit = [], None
    if grid := key.description.grid:
        goals = np.tile(grid.cells.ravel() == "G", grid.layers)
        if exits := [cell for cell, pay in grid.exits.items() if pay > 0] or [*grid.exits]:
            leaving = np.tile(np.isin(np.arange(grid.cells.size), exits), grid.layers)
            to_exit = steps_to(mdp, leaving)
        elif not (goals.any() or pays.any()):
            return "No policy reaches a goal: the map has none. Add a G or an exit."
    elif goals is None and not (pays & ~mdp.terminated).any():
        goals = np.isin(np.arange(mdp.num_states), mdp.next_state[pays])
    if goals is None or not (goals.any() or exits):
        return None
    ways = steps_to(mdp, goals), to_exit and to_exit + 1  # it takes a step to leave by an exit
    if (needed := min(filter(None, ways), default=None)) is None:
        return "No policy reaches a goal: no way leads to one from the start. Change the map."
    if needed <= limit:
        return None
    return (
        f"No policy reaches a goal: the nearest is {needed:,} steps away, and the time limit is "
        f"{limit:,}. Raise max_episode_steps."
    )


def _on_its_worst_level(policy: Policy, key: SolvableEnv, limit: int) -> Explanation:
    """One episode, with the exact cost of each of its steps."""
    numbers, env = evaluated_levels(key, None), policy.facts.env
    level = numbers[0]
    if len(numbers) > 1:
        starts = [{"level": number} for number in numbers]
        batched, _ = play_policy(policy, numbers, limit, 0)
        returns, successes, _ = batched or play_episodes(policy, env, limit, starts, 0)
        level = numbers[np.lexsort([returns, successes] if successes.size else [returns])[0]]
    observation, info = env.reset(seed=0, options={"level": level})
    states, actions, rewards, ended = list[np.ndarray](), list[int](), list[float](), False
    while not ended and len(states) < limit:
        states.append(key.state())
        actions.append(policy.act(observation, first=not actions))
        observation, reward, ended, _, info = env.step(actions[-1])
        rewards.append(float(reward))
    mdp = key.mdp_of(level) if key.small_levels else None
    if mdp is None:
        indices = np.full(len(states), None)
        gaps = _gaps_from_values(key, np.array(states), actions, rewards, ended)
    else:
        indices, gaps = key.index(np.array(states)), np.zeros((len(states), mdp.num_actions))
        for time, row in action_gaps(model_of(mdp), mdp.start, limit, indices[:, None]):
            gaps[time] = row
    costs, names = gaps[np.arange(len(gaps)), actions], policy.facts.action_names
    name = "your level" if level < 0 else f"level {level}"
    better = [names[action] for action in gaps.argmin(axis=1)]
    decisions = [
        Decision(costs.item(t), indices.item(t), f"{name}, step {t}", names[actions[t]], better[t])
        for t in _costliest(costs)
    ]
    cause, advice = None, f"It earns least on {name}."
    if info.get("is_success"):
        advice = f"It clears {name}, where it earns least."
    elif "is_success" in info:
        cause, advice = "level lost", f"It loses {name} at step {costs.argmax()}. "
        advice += "Learn for more steps, or pretrain on more levels of this kind."
    if cause and mdp is not None and (unreachable := _no_goal_in_reach(mdp, key, limit)):
        cause, advice = "no goal in reach", unreachable
    advice += " Chance plays a part, and this is one episode." * (not key.deterministic)
    env.reset(seed=0, options={"level": level})
    for action in actions[: costs.argmax()]:
        env.step(action)
    return Explanation(costs, decisions, cause, advice, key.picture())


def _gaps_from_values(
    key: SolvableEnv, states: np.ndarray, actions: list[int], rewards: list[float], ended: bool
) -> np.ndarray:
    """By the level's values with no time limit. What the limit cuts off costs the last step."""
    q = key.action_values([key.solve_level(int(states[0, 0]), 1.0)] * len(states), states)
    earned_from_there = np.cumsum(rewards[::-1])[::-1, None]
    q = np.where(np.isfinite(q), q, earned_from_there)  # with no limit, a trap is worth -inf
    gaps = q.max(axis=1, keepdims=True) - q
    if not ended:
        gaps[-1] += max(q[-1, actions[-1]] - rewards[-1], 0)
    return gaps


def _costliest(parts: np.ndarray) -> list[int]:
    order = np.argsort(-parts, kind="stable")[:SHOWN].tolist()
    return [place for place in order if parts[place] > max(1e-9, parts.sum() / 1000)]
