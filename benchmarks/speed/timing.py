"""How both sides are timed. Each measurement runs in a process of its own and prints JSON."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SECONDS = 1.0


def once(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def seconds(work: Callable[[], object]) -> float:
    """The fastest of the calls that fit in a second, and of at least two: one may compile."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < SECONDS:
        times.append(once(work))
    return min(times)


def single_steps(env: Any, steps: int = 20_000) -> float:
    """Steps a second under random actions, resets included."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / seconds(play)


def vector_steps(envs: Any, num_envs: int, num_actions: int, calls: int = 500) -> float:
    """Steps a second, summed over envs that reset themselves."""
    batches = list(np.random.default_rng(0).integers(num_actions, size=(calls, num_envs)))
    envs.reset()

    def play() -> None:
        for actions in batches:
            envs.step(actions)

    return calls * num_envs / seconds(play)


def frames(env: Any, count: int = 500) -> float:
    """Pictures a second, with a random step between them."""
    actions = np.random.default_rng(0).integers(3, size=count).tolist()
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
            env.render()

    return count / seconds(play)


def peak_megabytes() -> float:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def serve(measurements: dict[str, Any]) -> None:
    """Run the measurement that the command line names, with its arguments."""
    name, *arguments = json.loads(sys.argv[1])
    figure = measurements[name](*arguments)
    print(json.dumps([figure, peak_megabytes()]))
