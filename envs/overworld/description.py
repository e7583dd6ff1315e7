"""The settings that suit the Overworld."""

from qcade.envs.scrolling.description import DQN, LOCAL_NETWORKS, PQN
from qcade.envs.scrolling.levels import Levels
from qcade.envs.settings import Budget, Settings


def settings_for(world: Levels, obs: str) -> Settings:
    many_levels = len(world.numbers) > 1
    steps = 3_000_000 if many_levels else 800_000
    return Settings(
        agent="pqn",
        solve_gamma=1.0,
        budgets={
            "pqn": Budget(10_000_000 if many_levels else 2_000_000, 128),
            "dqn": Budget(steps, 128),
            "sb3-dqn": Budget(steps),
        },
        dqn=DQN,
        pqn=PQN,
        networks=LOCAL_NETWORKS if obs == "local" else {},
        label_noise=0.04,  # a long jump has a dozen steps in which to slip
        least_label_gamma=0.99,
        label_temperature=0.1,
        most_label_regret=2.0,
        pretraining_updates=20_000,
        pool_bytes=2_000_000_000,
        error_weights=(0.0002, 0.001),  # the view hides how far the flag is, and so a state's value
        episode_steps=round(1.3 * (world.steps_to_goal or 300)),
    )
