"""Watching an agent's `learn`, from Python."""

import tempfile
from pathlib import Path
from typing import Any

from qcade.agents.tabular import TabularAgent
from qcade.evaluation.inspection import inspect_env, training_facts
from qcade.viewer.pacing import pacer_for
from qcade.viewer.tabular import TabularView


def watch_learning(agent: Any, env: Any, steps: int, gif: Path | None) -> None:
    """It learns on its own env. `env`, if it is given, must be that world."""
    if not (isinstance(agent, TabularAgent) or hasattr(agent, "num_timesteps")):
        raise ValueError(
            f"learn= needs one tabular agent or a network such as DQN, not {type(agent).__name__}"
        )
    facts = training_facts(agent)
    if env is not None and facts.tabular:
        given = inspect_env(env).mdp
        if given is None or given.fingerprint != facts.require_mdp().fingerprint:
            raise ValueError("an agent learns on the env that it was made with. Leave env out")
    pacer = pacer_for(facts, agent.gamma, steps, gif, "qcade")
    if isinstance(agent, TabularAgent):
        TabularView(agent, pacer, steps).run(None)
    else:
        from qcade.runs.callbacks import KeepBest
        from qcade.viewer.deep import ViewerCallback

        with tempfile.TemporaryDirectory() as folder:  # only its curve is wanted
            checks = KeepBest(Path(folder, "run"), facts.require_key().remake(facts.limit), False)
            agent.learn(steps, [checks, ViewerCallback(pacer, checks)], reset_num_timesteps=False)
    pacer.finish()
