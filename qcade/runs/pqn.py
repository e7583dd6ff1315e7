"""PQN as plain data."""

from typing import TYPE_CHECKING, Any

from qcade import checks
from qcade.agents.deep import devices, memory, pqn_setup
from qcade.agents.deep.learner import training_envs
from qcade.agents.deep.pqn import PQN
from qcade.evaluation.inspection import EnvFacts
from qcade.runs import networks
from qcade.runs.folders import Arrays

if TYPE_CHECKING:
    from qcade.runs.saving import SavedRun

_SETTINGS = (*pqn_setup.SETTINGS, "mixed_precision", "seed")
_COUNTERS = (*networks.COUNTERS, "lifetime_steps")


def describe(model: PQN, name: str) -> tuple[dict[str, Any], Arrays]:
    return networks.describe(model, name, _SETTINGS, _COUNTERS)


def load(run: "SavedRun", facts: EnvFacts, env: Any, device: str) -> PQN:
    place, description = devices.resolve(device), run.description
    with run.reading():
        before = checks.integer("n_envs", description["n_envs"], 1)
        if env is None:
            env = training_envs(facts.env, run.agent_name) if before > 1 else facts.env
        settings = {name: description["settings"][name] for name in _SETTINGS}
        n_steps = checks.integer("n_steps", settings["n_steps"], 1)
        memory.check_rollout(n_steps, before, facts.env.observation_space)
        rollout_size, least = n_steps * before, min(n_steps, pqn_setup.LEAST_STEPS)
        settings["n_steps"] = max(rollout_size // getattr(env, "num_envs", 1), least)
        return networks.rebuild(description, run.arrays, env, _COUNTERS, device=place, **settings)
