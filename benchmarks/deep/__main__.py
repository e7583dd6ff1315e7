"""Runs the experiments, each in a fresh process, and keeps each result as soon as it has it."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import tyro

from qcade.benchmarks.deep import pixels, small


def main(only: str = "", seeds: tuple[int, ...] = (0, 1, 2), out: Path = Path("runs/deep")) -> None:
    """Measure the deep agents. Let nothing else run meanwhile.

    Args:
        only: Run only the experiments whose name contains this.
        seeds: Each experiment is run once with each.
        out: The folder for results.json, the picture and the runs. What is there is not run again.
    """
    out.mkdir(parents=True, exist_ok=True)
    file = out / "results.json"
    results: dict[str, dict[str, Any]] = json.loads(file.read_text()) if file.exists() else {}
    experiments: dict[str, Any] = {
        "finite CoinGrid": partial(small.from_scratch, name="CoinGrid"),
        "finite Mushrooms": partial(small.from_scratch, name="Mushrooms"),
        "finite demonstrations": small.from_demonstrations,
        "pretrain": partial(pixels.pretrain, folder=out),
        "fine-tune full": partial(pixels.fine_tune, folder=out, half_trained=False),
        "fine-tune half": partial(pixels.fine_tune, folder=out, half_trained=True),
    }
    for difficulty in ("easy", "normal"):
        experiments[f"scratch {difficulty}"] = partial(pixels.from_scratch, difficulty)
        experiments[f"stock {difficulty}"] = partial(pixels.stock, difficulty, results)
    for name, experiment in experiments.items():
        for seed in seeds:
            if only in name and str(seed) not in results.setdefault(name, {}):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    result = process.submit(experiment, seed).result()
                results[name][str(seed)] = result
                file.write_text(json.dumps(results) + "\n")
                print(name, seed, json.dumps(result), flush=True)

    from qcade.benchmarks.deep.picture import draw

    draw(results, out / "platformer-learning.png")


if __name__ == "__main__":
    tyro.cli(main)
