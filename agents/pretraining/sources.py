"""What `pretrain` learns from: the examples of each kind of teacher, and for how many updates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from qcade import checks
from qcade.agents.deep import devices
from qcade.agents.deep.datasets import Examples
from qcade.agents.pretraining import normalization, teachers
from qcade.agents.pretraining.dagger import DAgger, levels_per_group
from qcade.agents.pretraining.level_stream import Group, LevelStream
from qcade.agents.pretraining.pool import Pool
from qcade.agents.pretraining.students import Student
from qcade.envs.solvable import SolvableEnv
from qcade.evaluation.copies import copies_of
from qcade.evaluation.inspection import EnvFacts, inspect_env
from qcade.mdp.returns import visited_states
from qcade.runs.demonstrations import Demonstrations


@dataclass(frozen=True)
class Round:
    """So many updates, for which DAgger plays so many steps, and keeps a share of them."""

    updates: int
    batch_size: int
    played: int
    share: float


USUAL = Round(updates=250, batch_size=256, played=16_000, share=1.0)
# Where a native vector env has many levels, playing costs less than learning, so it pays to choose.
STREAMING = Round(updates=50, batch_size=512, played=25_600, share=0.5)


@dataclass
class Source:
    """With a `dagger`, the examples are a `Pool`, which its play adds to."""

    examples: Examples
    updates: int
    learning_rate: float
    dagger: DAgger | None = None
    round: Round = USUAL
    temperature: float | None = None
    error_weights: tuple[float, float] = (10.0, 10.0)
    details: Callable[[], dict[str, Any]] = field(default=dict)  # for the record, as of now


def from_answer_key(
    student: Student, levels: int | None, noise: float | None,
    variants: Sequence[Mapping[str, Any]], position: int,
) -> Source:  # fmt: skip
    """`position` is how many levels an earlier sitting has played."""
    facts = student.facts
    if facts.no_key:
        raise ValueError(
            f"there is no answer key: {facts.no_key}. Give a teacher or demonstrations"
        )
    key = facts.require_key()
    noise = facts.settings.label_noise if noise is None else checks.probability("noise", noise)
    numbers, keys = key.levels[:levels], [_variant(facts, each) for each in variants] or [key]
    stream = LevelStream(keys, numbers, levels_per_group(facts), student.gamma, noise, position)
    source = _labelled(student, stream, len(numbers), position)

    def details() -> dict[str, Any]:
        met = {"levels": min(stream.position, len(numbers)), "position": stream.position}
        asked = {"max_levels": levels, "variants": [dict(each) for each in variants]}
        return {"noise": noise, **({} if key.tabular else met | asked)}

    source.details = details
    return source


def from_teacher(student: Student, teacher: Any) -> Source:
    facts = student.facts
    if (q := teachers.teacher_q(teacher, facts, student.gamma)) is not None:
        key = facts.require_key()
        group = Group(key, key.levels, lambda states: q[key.index(states)])
        return _labelled(student, lambda: group, 1)
    _refuse_vec_normalize(student)
    return _fixed(teachers.teacher_examples(teacher, facts, student.gamma, student.seed), student)


def from_demonstrations(student: Student, shown: Any) -> Source:
    _refuse_vec_normalize(student)
    shown = shown if isinstance(shown, Demonstrations) else Demonstrations.load(shown)
    source = _fixed(teachers.demonstrated_examples(shown, student.facts, student.gamma), student)
    source.details = lambda: {"episodes": len(shown.episodes)}
    if any(episode.labels(student.gamma) is not None for episode in shown.episodes):
        tuned = student.facts.settings
        source.temperature, source.error_weights = tuned.label_temperature, tuned.error_weights
    return source


def _refuse_vec_normalize(student: Student) -> None:
    if student.envs is not None and unwrap_vec_normalize(student.envs) is not None:
        raise ValueError(
            "under VecNormalize, pretrain needs the answer key or a teacher with exact values: "
            "recorded episodes do not tell by which statistics they were normalized"
        )


def _variant(facts: EnvFacts, arguments: Mapping[str, Any]) -> SolvableEnv:
    if not isinstance(arguments, Mapping):
        raise TypeError(f"variants must be a list of dicts of arguments, not of {arguments!r}")
    key = facts.require_key()
    if len(key.levels) == 1 or not _apart(facts.env).can_observe:
        raise ValueError(
            "variants need a game with many levels, and no wrapper with memory or noise"
        )
    variant = inspect_env(key.remake(facts.limit, **arguments)).require_key()
    if (variant.observation_space, variant.levels) != (key.observation_space, key.levels):
        raise ValueError(f"the variant {dict(arguments)} changes the observations or the levels")
    return variant


def _fixed(examples: Examples, student: Student) -> Source:
    return Source(examples, *_budget(len(examples.q), student))


def _budget(examples: int, student: Student) -> tuple[int, float]:
    """The updates, and their learning rate."""
    updates = 200 * examples // USUAL.batch_size
    if len(student.space.shape or ()) > 2:  # pictures, even if normalized or stacked
        return min(max(updates, 1500), 5000), 1e-3
    return min(max(updates, 3000), 30_000), 1e-2


def _apart(env: gym.Env) -> EnvFacts:
    """Wrappers are tried out by playing, which the model's env and its `Monitor` should not see."""
    return inspect_env(next(iter(copies_of(env)), env))


def _every_state(facts: EnvFacts, group: Group) -> Examples:
    """All that an episode can visit."""
    states = group.key.states_at(group.levels[0], visited_states(group.key.mdp))
    q = teachers.bounded(group.label(states), facts)
    return Examples(q, lambda numbers: facts.observe(states[numbers]))


def _settle_statistics(student: Student, groups: Callable[[], Group]) -> None:
    for wrapper in normalization.normalizers(student.facts):
        inner = _apart(wrapper.env)
        if inner.tabular and inner.can_observe:
            shown = _every_state(inner, groups())
        else:
            space, cpu = inner.env.observation_space, devices.resolve("cpu")
            played = DAgger(inner, groups, space, cpu, student.seed).play(USUAL.played)
            shown = Pool(played, inner.settings.pool_bytes, keeps_states=False)
        normalization.settle(wrapper, shown, student.envs)
    normalization.freeze_vec_normalize(student.envs)


def _labelled(
    student: Student, groups: Callable[[], Group], num_levels: int, position: int = 0
) -> Source:
    """Every state if they are few, or else those that play visits, the teacher's to begin with."""
    _settle_statistics(student, groups)
    facts = _apart(student.facts.env) if student.facts.observation_wrappers else student.facts
    if facts.tabular and facts.can_observe:
        return _fixed(_every_state(facts, groups()), student)
    plain, tuned = not facts.observation_wrappers, facts.settings
    native = plain and facts.spec is not None and facts.spec.vector_entry_point is not None
    each = STREAMING if native and num_levels > 1 else USUAL
    dagger = DAgger(facts, groups, student.space, student.device, [student.seed, position])
    pool = Pool(dagger.play(each.played, share=each.share), tuned.pool_bytes, keeps_states=plain)
    if facts.tabular:
        return Source(pool, *_budget(len(visited_states(facts.require_mdp())), student), dagger)
    if each is STREAMING:
        updates, rate = min(1000 + 20 * num_levels, tuned.pretraining_updates), 2e-3
    else:
        updates, rate = min(2000 + 40 * num_levels, 16_000), 1e-3
    return Source(pool, updates, rate, dagger, each, tuned.label_temperature, tuned.error_weights)
