"""The settings that suit the Platformer."""

from qcade.envs.platformer.levels import PlatformerLevels
from qcade.envs.scrolling.description import DQN, LOCAL_NETWORKS, PQN
from qcade.envs.settings import Budget, Settings

_NETWORKS: dict[str, dict] = {
    "local": LOCAL_NETWORKS,
    "gray": {"CnnPolicy": {"features_extractor_class": "Fovea", "net_arch": [192, 192]}},
    "tiles": {"MlpPolicy": {"net_arch": [256, 256]}},
}


def settings_for(world: PlatformerLevels, obs: str) -> Settings:
    hard_to_learn = len(world.numbers) > 1 and world.difficulty != "easy"
    steps = 2_000_000 if hard_to_learn else 1_000_000
    return Settings(
        agent="pqn",
        solve_gamma=1.0,
        budgets={
            "pqn": Budget(steps, 128),
            "dqn": Budget(steps, 128),
            "sb3-dqn": Budget(1_200_000 if hard_to_learn else 400_000),
        },
        dqn=DQN,
        pqn=PQN,
        network_arguments={"obs": "local"},
        networks=_NETWORKS.get(obs, {}),
        variants=[{"difficulty": name} for name in ("normal", "hard", "normal", "hard", "easy")],
        pixel_noise=0.022,
        label_noise=0.22,
        least_label_gamma=0.99,
        label_temperature=0.2,  # about what two wasted steps cost
        error_weights=(0.0002, 0.001),  # the view hides how far the flag is, and so a state's value
        episode_steps=(world.steps_to_goal or 110) + 20,
    )
