"""The scrolling games' action names and keys, and the settings that suit both."""

from collections.abc import Collection, Sequence

from qcade.envs.description import LEFT, RIGHT, UP, Controls, Description
from qcade.envs.scrolling import physics

_JUMP, _RUN = {"space", "z", *UP}, {"left shift", "right shift", "x"}
DQN = {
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
PQN = {
    "gamma": 0.95,
    "learning_rate": {"start": 1e-3, "end": 0.0, "end_fraction": 1.0},
    "rollout_size": 2048,
    "batch_size": 256,
    "n_epochs": 1,
    "exploration_fraction": 0.15,
    "exploration_final_eps": 0.02,
}
LOCAL_NETWORKS = {"CnnPolicy": {"features_extractor_class": "Patches", "net_arch": []}}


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


class ScrollingDescription(Description):
    action_names = ("nothing", "right", "right+jump", "run", "run+jump", "jump", "left")
    controls = _Keys("arrows move, space jumps, shift runs", real_time=True)
