"""`explain`, and what it returns."""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from qcade import checks
from qcade.evaluation.atlas import action_names, state_name
from qcade.evaluation.diagnosis.causes import Case, likely_cause
from qcade.evaluation.diagnosis.costs import split_regret
from qcade.evaluation.evaluator import player_for
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.evaluation.values import q_table
from qcade.mdp.core import MDP

SHOWN = 5


class Decision(NamedTuple):
    cost: float
    state: int
    where: str
    action: str
    better: str


@dataclass(repr=False, eq=False)
class Explanation:
    """`parts` add up to `regret`: one for each state or, for a network on a level, each step.

    `cause` is None for a policy that is good enough. On the platformer, `frame` is the picture
    just before the costliest step.
    """

    parts: np.ndarray
    decisions: list[Decision]
    cause: str | None
    advice: str
    frame: np.ndarray | None = None

    @property
    def regret(self) -> float:
        return float(self.parts.sum())

    def to_dict(self) -> dict[str, Any]:
        decisions = [decision._asdict() for decision in self.decisions]
        return {"cause": self.cause, "advice": self.advice, "decisions": decisions}

    def __repr__(self) -> str:
        lines = [f"The costliest decisions, of a regret of {self.regret:.4g}:"] * bool(
            self.decisions
        )
        for cost, _, where, action, better in self.decisions:
            instead = (
                "the best action depends on the clock"
                if action == better
                else f"{better} is better"
            )
            lines.append(f"{cost:10.4g}  {where}: {action}, where {instead}")
        verdict = f"Likely cause: {self.cause}. {self.advice}" if self.cause else self.advice
        return "\n".join([*lines, textwrap.fill(verdict, 96)])


def explain(
    agent: Any, env: gym.Env | MDP, gamma: float | None = None, max_episode_steps: int | None = None
) -> Explanation:
    """Name the decisions that cost an agent most, the likely cause, and the setting to change.

    `agent` is anything with `predict`, or a Q-table of your own: [S, A], or a dict. `gamma` is the
    one that the table was learned with, and is otherwise read off its values where it can be.
    """
    facts = inspect_env(gym.make("qcade/MDP-v0", mdp=env) if isinstance(env, MDP) else env)
    limit = facts.episode_limit(max_episode_steps)
    if facts.sees_levels and not facts.altered and hasattr(agent, "predict"):
        return _on_a_level(agent, facts, limit)

    mdp = facts.require_table()
    has_values = hasattr(agent, "q") or not hasattr(agent, "predict")
    q = q_table(agent, facts) if has_values else None
    player = agent if q is None or hasattr(agent, "predict") else q.argmax(axis=1)
    if (policy := player_for(player, facts, 0).table(facts)) is None:
        raise ValueError("only an agent whose choice depends on the state alone can be explained")
    gamma = getattr(agent, "gamma", None) if gamma is None else checks.probability("gamma", gamma)

    parts, better = split_regret(mdp, limit, policy)
    cause, advice = likely_cause(Case(mdp, limit, agent, q, gamma, policy, parts, better))
    names = action_names(facts)
    decisions = [
        Decision(float(parts[s]), s, state_name(facts, s), names[policy[s]], names[better[s]])
        for s in _costliest(parts)
    ]
    frame = _on_a_level(player, facts, limit).frame if facts.is_platformer else None
    return Explanation(parts, decisions, cause, advice, frame)


def _on_a_level(agent: Any, facts: EnvFacts, limit: int) -> Explanation:
    from qcade.evaluation.diagnosis.levels import worst_playthrough

    play, names = worst_playthrough(agent, facts, limit), action_names(facts)
    level = "your level" if play.level < 0 else f"level {play.level}"
    decisions = [
        Decision(
            float(play.costs[t]), int(play.states[t]), f"{level}, step {t}", names[play.actions[t]],
            names[play.better[t]],
        )
        for t in _costliest(play.costs)
    ]  # fmt: skip
    if play.cleared:
        advice = f"It clears {level}, where it earns least."
        advice += " Actions slip, and this is one episode." * bool(facts.base.world.slip)
        return Explanation(play.costs, decisions, None, advice, play.frame)
    advice = (
        f"It loses {level} at step {play.costs.argmax()}. Learn for more steps, or pretrain on "
        "more levels of this difficulty."
    )
    return Explanation(play.costs, decisions, "level lost", advice, play.frame)


def _costliest(parts: np.ndarray) -> list[int]:
    order = np.argsort(-parts, kind="stable")[:SHOWN].tolist()
    return [place for place in order if parts[place] > max(1e-9, parts.sum() / 1000)]
