"""The platformer's action names, its keys, and the settings that suit it."""

from collections.abc import Collection, Sequence

from qcade.envs.description import LEFT, RIGHT, UP, Controls, Description
from qcade.envs.platformer import physics
from qcade.envs.platformer.levels import Levels
from qcade.envs.settings import Budget, Settings

_JUMP, _RUN = {"space", "z", *UP}, {"left shift", "right shift", "x"}
_DQN = {
    "gamma": 0.95,
    "learning_rate": {"start": 6e-4, "end": 5e-5, "end_fraction": 1.0},
    "buffer_size": 200_000,
    "learning_starts": 5000,
    "batch_size": 128,
    "target_update_interval": 4000,
    "exploration_steps": 80_000,
    "exploration_final_eps": 0.02,
    "n_steps": 3,
    "steps_per_update": 32,
}
_PQN = {
    "gamma": 0.95,
    "learning_rate": {"start": 1e-3, "end": 0.0, "end_fraction": 1.0},
    "rollout_size": 2048,
    "batch_size": 256,
    "n_epochs": 1,
    "exploration_fraction": 0.15,
    "exploration_final_eps": 0.02,
}
_NETWORKS: dict[str, dict] = {
    "local": {"CnnPolicy": {"features_extractor_class": "Patches", "net_arch": []}},
    "gray": {"CnnPolicy": {"features_extractor_class": "Fovea", "net_arch": [192, 192]}},
    "tiles": {"MlpPolicy": {"net_arch": [256, 256]}},
}


class _Keys(Controls):
    def action(self, pressed: Sequence[str], held: Collection[str]) -> int:
        down = {*pressed, *held}  # a tap between two steps counts too
        left, right, jump = down & {*LEFT}, down & {*RIGHT}, bool(down & _JUMP)
        if right and not left:
            walking = (physics.RIGHT, physics.RIGHT_JUMP)
            return ((physics.RUN, physics.RUN_JUMP) if down & _RUN else walking)[jump]
        if left and not right:  # no action is both left and jump, so a hop comes first
            return physics.JUMP if {*pressed} & _JUMP else physics.LEFT
        return physics.JUMP if jump else physics.NOTHING


class PlatformerDescription(Description):
    action_names = ("nothing", "right", "right+jump", "run", "run+jump", "jump", "left")
    controls = _Keys("arrows move, space jumps, shift runs", real_time=True)


def settings_for(world: Levels, obs: str) -> Settings:
    # Past easy, a network clears next to no unseen level in its first half million steps.
    hard_to_learn = len(world.numbers) > 1 and world.difficulty != "easy"
    steps, many = 1_200_000 if hard_to_learn else 400_000, obs != "index"
    return Settings(
        agent="pqn",
        solve_gamma=1.0,
        budgets={
            "pqn": Budget(4_000_000 if hard_to_learn else 1_000_000, 128),
            "dqn": Budget(steps, 32 if many else 1),
            "sb3-dqn": Budget(steps),
        },
        dqn=_DQN,
        pqn=_PQN,
        network_arguments={"obs": "local"},
        networks=_NETWORKS.get(obs, {}),
        variants=[{"difficulty": name} for name in ("normal", "hard", "normal", "hard", "easy")],
        pixel_noise=0.022,
        label_noise=0.1,
        label_temperature=0.2,  # about what two wasted steps cost
        error_weights=(0.0002, 0.001),  # the view hides how far the flag is, and so a state's value
        episode_steps=(world.steps_to_goal or 110) + 20,
    )
