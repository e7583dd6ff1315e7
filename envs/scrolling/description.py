"""The scrolling games' action names and keys, and the settings that suit both."""

from collections.abc import Collection, Sequence

from qcade.envs.description import LEFT, RIGHT, UP, Controls, Description
from qcade.envs.scrolling import physics

_JUMP, _RUN = {"space", "z", *UP}, {"left shift", "right shift", "x"}
_BOTH = {
    "gamma": 0.95,
    "learning_rate": {"start": 1.2e-3, "end": 0.0, "end_fraction": 1.0},
    "batch_size": 256,
    "exploration_final_eps": 0.02,
    "reward_clip": 0.2,  # on the Platformer, about what standing still for ever costs
}
DQN = {
    **_BOTH,
    "buffer_size": 100_000,
    "learning_starts": 5000,
    "target_update_interval": 4000,
    "exploration_steps": 100_000,
    "n_steps": 4,
    "steps_per_update": 256,
}
PQN = {
    **_BOTH,
    "trace_decay": 0.65,
    "rollout_size": 2048,
    "n_epochs": 1,
    "exploration_fraction": 0.06,
    "max_td_error": 0.5,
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
