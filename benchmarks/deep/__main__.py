"""Runs the experiments, each in a fresh process, and keeps each result as soon as it has it."""

import json
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

import torch
import tyro

from qcade.benchmarks.deep import picture, pixels, small

Experiment = Callable[[int], dict[str, Any]]  # from a seed


def experiments(out: Path) -> dict[str, tuple[Experiment, int]]:
    """Each with its number of seeds. Fine-tuning needs the runs that pretraining leaves."""
    briefly, scratch = pixels.pretrain_briefly, small.from_scratch
    return {
        "scratch pqn": (partial(pixels.from_scratch, "pqn"), 5),
        "scratch dqn": (partial(pixels.from_scratch, "dqn"), 3),
        "scratch ppo": (pixels.ppo, 3),
        "pretrain default": (partial(pixels.pretrain, folder=out), 3),
        "pretrain short": (partial(briefly, pixels.SHORT_UPDATES), 3),
        "pretrain shortest": (partial(briefly, pixels.SHORTEST_UPDATES), 3),
        "gray Fovea": (partial(briefly, pixels.GRAY_UPDATES, obs="gray"), 1),
        "gray NatureCNN": (partial(briefly, pixels.GRAY_UPDATES, obs="gray", policy_kwargs={}), 1),
        "small pqn CartPole": (partial(scratch, "pqn", "CartPole-v1"), 5),
        "small pqn CoinGrid": (partial(scratch, "pqn", "qcade/CoinGrid-v0"), 5),
        "small dqn CoinGrid": (partial(scratch, "dqn", "qcade/CoinGrid-v0"), 3),
        "small demonstrations": (small.from_demonstrations, 3),
        "fine-tune dqn": (partial(pixels.fine_tune, "dqn", folder=out), 3),
        "fine-tune pqn": (partial(pixels.fine_tune, "pqn", folder=out), 3),
    }


def main(only: tuple[str, ...] = ("",), jobs: int = 1, out: Path = Path("runs/deep")) -> None:
    """Measure the deep agents, each run on one thread and in seconds of the processor.

    Args:
        only: Run only the experiments whose name contains one of these.
        jobs: How many seeds run at once.
        out: The folder for results.json, the picture and the pretrained runs. Results that are
            already there are kept.
    """
    out.mkdir(parents=True, exist_ok=True)
    file = out / "results.json"
    results: dict[str, dict[str, Any]] = json.loads(file.read_text()) if file.exists() else {}
    chosen = {name: each for name, each in experiments(out).items() if any(x in name for x in only)}
    spawn = multiprocessing.get_context("spawn")
    for later in (False, True):
        with ProcessPoolExecutor(
            jobs, spawn, torch.set_num_threads, (1,), max_tasks_per_child=1
        ) as pool:
            runs = {
                pool.submit(experiment, seed): (name, seed)
                for name, (experiment, seeds) in chosen.items()
                for seed in range(seeds)
                if name.startswith("fine-tune") == later and str(seed) not in results.get(name, {})
            }
            for done in as_completed(runs):
                name, seed = runs[done]
                results.setdefault(name, {})[str(seed)] = done.result()
                file.write_text(json.dumps(results, sort_keys=True) + "\n")
                print(name, seed, json.dumps(done.result()), flush=True)
    picture.draw(results, out / "platformer-learning.png")


if __name__ == "__main__":
    tyro.cli(main)
