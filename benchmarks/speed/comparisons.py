"""What is compared with what, and the target for each."""

from typing import NamedTuple

Call = tuple[str | int, ...]  # a function of `ours` or `peers`, and its arguments


class Comparison(NamedTuple):
    """With a peer, the target is a least ratio. Without one, it is the most in its unit."""

    name: str
    ours: Call
    target: float
    peer: str = ""
    theirs: Call = ()
    unit: str = "/s"
    module: str = "ours"  # or "networks" or "both", which hold both sides
    gpu_target: float | None = None  # where it differs


REQUIREMENTS = [
    "envpool==1.2.7",
    "gym-simplegrid==1.1.*",
    "gymnasium==1.3.*",
    "gymnax==1.0.1",
    "minigrid==3.4.*",
    "quantecon==0.13.*",
    "six",  # gymnax imports it without asking for it
]

# SBX runs on our envs, so it gets an environment that sees qcade's.
SBX = ["sbx-rl"]
RELEASE = "qcade 0.1.0"
OURSELVES = "our Q-learning"
_MLP, _CNN = "MlpPolicy", "CnnPolicy"
_IN_FP32 = ("learn", "qcade", _CNN, False)

COMPARISONS = [
    Comparison("step: CoinGrid", ("step", "CoinGrid"), 2, "gym-simplegrid", ("simplegrid",)),
    Comparison("step: Mushrooms", ("step", "Mushrooms"), 2, "gym-simplegrid", ("simplegrid",)),
    Comparison(
        "make_vec: 64 envs", ("vector", "CoinGrid", 64),
        15, "envpool FrozenLake", ("envpool_vector", "FrozenLake-v1", 64),
    ),
    *(
        Comparison(
            f"make_vec: {count:,} envs", ("vector", "CoinGrid", count),
            8, "gymnax FourRooms", ("gymnax_scan", count),
        )
        for count in (1024, 16384)
    ),
    *(
        Comparison(
            f"tabular: {agent}, {seeds} seed{'s' * (seeds > 1)}", ("tabular", agent, seeds, steps),
            target, peer, (call, seeds, steps),
        )
        for agent in ("QLearning", "Sarsa")
        for seeds, steps, target, peer, call in (
            (1, 5_000_000, 500, "tutorial loop", "tutorial_loop"),
            (1, 5_000_000, 1, "JAX scan", "jax_scan"),
            (256, 200_000, 3, "JAX scan, vmap", "jax_scan"),
        )
    ),
    *(
        Comparison(
            f"tabular: {agent}, 1 seed", ("tabular", agent, 1, 5_000_000),
            0.5, OURSELVES, ("tabular", "QLearning", 1, 5_000_000),
        )
        for agent in ("ExpectedSarsa", "DoubleQLearning")
    ),
    *(
        Comparison(
            f"solve: {kind}, {states:,} states", ("solve", kind, states),
            target, "QuantEcon", ("quantecon_solve", kind, states), "s",
        )
        for kind, states, target in (
            ("grid", 10**5, 2), ("grid", 10**6, 6), ("maze", 10**5, 1),
            ("random", 10**5, 1), ("random", 10**6, 1),
        )
    ),
    Comparison("render: CoinGrid", ("render",), 2, "Minigrid", ("minigrid_render",)),
    Comparison(
        "platformer: step", ("step", "Platformer"),
        10, "envpool CoinRun", ("envpool_vector", "CoinrunEasy-v0", 1),
    ),
    Comparison(
        "platformer: make_vec, 64 envs", ("vector", "Platformer", 64),
        15, "envpool CoinRun", ("envpool_vector", "CoinrunEasy-v0", 64),
    ),
    Comparison(
        "overworld: make_vec, 64 envs, varied looks", ("vector", "Overworld", 64),
        10, "envpool CoinRun", ("envpool_vector", "CoinrunEasy-v0", 64),
    ),
    Comparison("platformer: a level's whole MDP, solved", ("solve_level",), 1, unit="s"),
    *(
        Comparison(f"answer key: {name}", ours, target, RELEASE, theirs or ours, "s", "both")
        for name, target, ours, theirs in (
            ("a level's values", 40, ("level_values", True), ("level_values", False)),
            ("the optimum of 200 levels", 30, ("optimum_of_test_levels",), None),
            ("evaluate, random, 1,000,000 states", 3, ("evaluate", "random", 10**6), None),
            ("evaluate, maze, 1,000,000 states", 3, ("evaluate", "maze", 10**6), None),
        )
    ),
    *(
        Comparison(
            f"answer key: q_star in 64 envs, {name}", ("labelled", levels),
            target, "envpool CoinRun", ("envpool_vector", "CoinrunEasy-v0", 64),
        )
        for name, levels, target in (("endless levels", "train", 0.25), ("200 levels", "test", 10))
    ),
    *(
        Comparison(f"deep: {name}", ours, target, peer, theirs, unit, module="networks")
        for name, ours, target, peer, theirs, unit in (
            ("DQN, MLP", ("learn", "qcade", _MLP), 2, "SB3", ("learn", "sb3", _MLP), "/s"),
            ("DQN, MLP", ("learn", "qcade", _MLP), 2, "SBX", ("learn", "sbx", _MLP), "/s"),
            ("DQN, NatureCNN", ("learn", "qcade", _CNN), 2, "SB3", ("learn", "sb3", _CNN), "/s"),
            ("the same, fp32", _IN_FP32, 1, "SB3", ("learn", "sb3", _CNN), "/s"),
            ("replay", ("replay_bytes", "qcade"), 7, "SB3", ("replay_bytes", "sb3"), "B"),
        )
    ),
    Comparison(
        "deep: supervised", ("supervised", "qcade"),
        2, "DataLoader", ("supervised", "torch"), module="networks", gpu_target=4,
    ),
    Comparison("datasets: 100,000 labelled steps to Minari", ("dataset", 100_000), 30, unit="s"),
    Comparison("start: a map of 1,000,000 states", ("build_map", 1000), 2, unit="s"),
    Comparison("start: import qcade", ("added_import",), 0.03, unit="s"),
    Comparison("start: qcade train CoinGrid", ("command", "train CoinGrid"), 2, unit="s"),
    *(
        Comparison(f"qcade {line}, compiling", ("first_run", line), target, unit="s", module="both")
        for line, target in (("figures", 30), ("leaderboard", 60))
    ),
    *(
        Comparison(name, call, target, RELEASE, call, "s", "both")
        for name, call, target in (
            ("first run: qcade train CoinGrid", ("first_run", "train CoinGrid"), 2),
            ("first run: qcade solve Platformer", ("first_run", "solve Platformer"), 2),
            ("first run: qcade watch --gif", ("first_run", "watch --gif a.gif"), 2),
            ("qcade leaderboard: a seed of your agent adds", ("added_by_a_seed",), 10),
        )
    ),
    Comparison("qcade leaderboard: the runner adds", ("runner_overhead",), 20, unit="%"),
    Comparison("viewer: a frame of a 50×50 map", ("viewer", 50), 0.033, unit="s"),
]  # fmt: skip
