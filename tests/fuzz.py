"""Mutates sound input for our readers. Each must give a working result or a plain refusal.

For a long run under a memory cap: python tests/fuzz.py map|level|overworld|run|table SECONDS
"""

import copy
import hashlib
import json
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import safetensors.numpy

import qcade
from qcade.evaluation.grading.saved_table import read_saved_table
from qcade.evaluation.inspection import inspect_env

ROOT = Path(__file__).parents[1]
SCRAPS = [*'.#HCGSTVWUFB-X%MEyt09(,;\t \n\r"\0é\ufeff\u2028', "\r\n", "." * 99, "C" * 9]
MAPS = [(ROOT / "examples" / "maze.txt").read_text("utf-8"), ". . . +1\n. # . -1\nS . . 0.5\n"]
LEVEL = (ROOT / "examples" / "first.level").read_text("utf-8")
SHARED_FORMAT = "----oo----Y---\n---%%%--------\n-------G------\nM--g-o---Tt-yF\nXXXXXX--XttXXX\n"
VALUES = [None, True, -1, 0, 1, 2, 0.5, 10**9, 10**30, 1e308, float("nan"), "", "x", [], {}, [[1]]]


def spoil_text(rng, text):
    for _ in range(rng.randint(1, 4)):
        at, width = rng.randrange(len(text) + 1), rng.choice([0, 1, 1, 1, 1, 1, 9])
        text = text[:at] + rng.choice(SCRAPS) + text[at + width :]
    data = text.encode(rng.choice(["utf-8"] * 20 + ["utf-16"]))
    return data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data


def read_layout(rng, folder, env_id, sample):
    (folder / "file").write_bytes(spoil_text(rng, sample))
    env = gym.make(env_id, layout=folder / "file")
    env.reset(seed=0)
    return lambda: env.step(1)[0] in env.observation_space


def read_run(rng, folder):
    source = rng.choice(sorted(ROOT.glob("tests/stored/*/run-*")))
    manifest = json.loads((source / "run.json").read_text())
    arrays = safetensors.numpy.load_file(next(source.glob("*.safetensors")))
    if rng.random() < 0.7:
        node = manifest
        while isinstance(node[key := rng.choice(keys(node))], dict | list) and node[key]:
            if rng.random() < 0.1:
                break
            node = node[key]
        node[key] = copy.deepcopy(rng.choice(VALUES))
    else:
        array = arrays.pop(name := rng.choice(sorted(arrays)))
        spoiled = [
            array[:-1],
            array[None],
            array.astype(np.int8),
            np.full_like(array, 127),
            ~array.view("u1"),
        ]
        if rng.random() < 0.9:
            arrays[name] = np.ascontiguousarray(rng.choice(spoiled))
        manifest["arrays_sha256"] = hashlib.sha256(safetensors.numpy.save(arrays)).hexdigest()
    for old in folder.iterdir():
        old.unlink()
    blob = safetensors.numpy.save(arrays)
    (folder / f"arrays-{hashlib.sha256(blob).hexdigest()[:12]}.safetensors").write_bytes(blob)
    (folder / "run.json").write_text(json.dumps(manifest))
    agent = qcade.load(folder)
    if hasattr(agent, "q"):
        agent.learn(200)
    return lambda: agent.predict(agent.env.observation_space.sample())[0] in agent.env.action_space


def read_table(rng, folder):
    facts = inspect_env(gym.make("FrozenLake-v1"))
    best = qcade.solve(facts.env)
    table = rng.choice([best.q, best.q.T, best.q.reshape(4, 4, 4), best.v, best.policy]).round(3)
    path = folder / f"table{rng.choice(['.npy', '.json', '.json', '.csv', '.csv'])}"
    if path.suffix == ".npy":
        np.save(path, table)
        data = bytearray(path.read_bytes())
        data[rng.randrange(len(data))] = rng.choice(b"019(),-OUV'\0\x7f\xff")
    elif path.suffix == ".json":
        node = rng.choice([table.tolist(), {str(i): x for i, x in np.ndenumerate(table * 1.0)}])
        node = rng.choice([node, dict(enumerate(table.tolist()))])
        node[rng.choice(keys(node))] = copy.deepcopy(rng.choice(VALUES))
        data = (
            spoil_text(rng, json.dumps(node)) if rng.random() < 0.3 else json.dumps(node).encode()
        )
    else:
        rows = table.reshape(len(table), -1).tolist()
        rows = rng.choice(
            [rows, [["", *range(len(rows[0]))], *([i, *x] for i, x in enumerate(rows))]]
        )
        delimiter = rng.choice(",; ")
        data = spoil_text(rng, "\n".join(delimiter.join(map(str, row)) for row in rows))
    path.write_bytes(data)
    policy = read_saved_table(path, facts, 0.99).policy
    return lambda: qcade.explain(policy, facts.env).regret >= 0


def keys(node):
    return sorted(node) if isinstance(node, dict) else range(len(node))


READERS = {
    "map": lambda rng, folder: read_layout(rng, folder, "qcade/CoinGrid-v0", rng.choice(MAPS)),
    "level": lambda rng, folder: read_layout(rng, folder, "qcade/Platformer-v0", LEVEL),
    "overworld": lambda rng, folder: read_layout(rng, folder, "qcade/Overworld-v0", SHARED_FORMAT),
    "run": read_run,
    "table": read_table,
}


def attempt(reader, seed, folder):
    """Whether the input was taken."""
    with warnings.catch_warnings(action="ignore"):
        try:
            works = READERS[reader](random.Random(seed), folder)
        except ValueError:
            return False
        assert works()
    return True


if __name__ == "__main__":
    if sys.platform == "linux":  # no other system enforces the cap
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    end, outcomes = time.monotonic() + float(sys.argv[2]), []
    with tempfile.TemporaryDirectory() as scratch:
        while (began := time.monotonic()) < end:
            try:
                outcomes.append(attempt(sys.argv[1], len(outcomes), Path(scratch)))
            except Exception as error:
                print(f"seed {len(outcomes)}: {error!r:.200}", flush=True)
                outcomes.append(None)
            if time.monotonic() - began > 10:
                print(f"seed {len(outcomes) - 1} was slow", flush=True)
    print(
        f"{len(outcomes):,} inputs: {outcomes.count(True):,} taken, {outcomes.count(None)} faults"
    )
    sys.exit(None in outcomes)
