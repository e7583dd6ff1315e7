"""A class's submissions, entries that differ in tasks and settings, and what a board exports."""

import csv
import json
import re
from pathlib import Path

import pytest

from qcade.benchmarks.leaderboard import jobs
from qcade.benchmarks.leaderboard.entrants import entrants_for
from qcade.benchmarks.leaderboard.sweep import Sweep
from qcade.benchmarks.leaderboard.tasks import TRACKS

BEST, ONLY_PICKING = 67.875, 30  # on Mushrooms, where the best is to move once and then pick
EPISODES = """
import random

def episode(env):
    env.reset()
    steps = 1
    while not any(env.step(random.randrange(2))[2:4]):
        steps += 1
    return steps

class Agent:
    def __init__(self, env, rate=0.5):
        assert rate == 0.5
        self.env, self.policy = env, None

    def learn(self, steps):
        while steps > 0:
            steps -= episode(self.env)
        self.policy = [1, 0]

    def predict(self, state):
        return self.policy[state]
"""
ENDLESS = """
class Agent:
    def __init__(self, env, seed): self.env = env
    def predict(self, state): return 0
    def learn(self, episodes):
        while True:
            try:
                self.env.step(0)
            except:
                self.env.reset()
"""
LOOP = """
from helper import POLICY

def train(env):
    env.reset()
    for _ in range(50):
        env.step(0)
    return POLICY
"""
BATCH = """
def make(envs, seed):
    envs.reset()
    envs.step([0] * 16)
    return [1, 0]

make.num_envs = 16
"""
CLASS = {
    "Zoë O'Neil (1).py": EPISODES,
    "2027-a=b.v2.py": ENDLESS,
    "sarsa.py": BATCH,
    "random.py": "import numpy\nnumpy.zeros = None\ndef make(env) oops",
    "numpy.py": "import numpy, random\nnumpy.zeros = random.randrange = None\ninput()",
    "agent.py": "import qcade\ndef make(env):\n    return qcade.QLearning(env, gamma=2)",
    "empty.py": "",
    "twins.py": ENDLESS + ENDLESS.replace("Agent", "Other"),
    "team/src/loop.py": LOOP,
    "team/src/helper.py": "POLICY = [1, 0]",
    "nothing/notes.txt": "",
    "report.pdf": "",
    ".hidden.py": "",
}


@pytest.fixture
def handed_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in CLASS.items():
        Path("class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("class", name).write_text(text, "utf-8")


def sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.filterwarnings("default:not Python")
def test_a_folder_of_submissions_in_which_the_broken_ones_fail_alone(qcade, handed_in):
    run = qcade(
        "leaderboard --task Mushrooms --agent class sarsa --steps 1050 --seeds 2 --workers 1 --json"
    )
    rows = {row["name"]: row for row in run.json["tasks"][0]["entries"]}
    assert rows.pop("sarsa")["failed"] == 0
    for name, cause in {
        "random": "in random.py, line 3: SyntaxError",
        "numpy": "in numpy.py, line 3: EOFError",
        "agent": "in agent.py, line 3: ValueError: gamma",  # qcade has an agent.py too
        "empty": "it has no agent",
        "twins": "several agents, Agent and Other",
        "nothing": "none of its files",
    }.items():
        assert cause in rows.pop(name)["failures"][0]
        assert run.err.count(f"{name} failed on Mushrooms-v0") == 1
    assert {name: (row["regret"], row["steps_taken"]) for name, row in rows.items()} == {
        "Zoë O'Neil (1)": (0, 1050),
        "2027-a=b.v2": (pytest.approx(BEST - ONLY_PICKING), 1050),
        "class/sarsa.py": (0, 16),
        "team": (0, 50),
    }
    assert "not entered: report.pdf" in run.err


@pytest.mark.filterwarnings("ignore:not Python")
def test_an_edited_submission_changes_no_other_key(handed_in):
    def keys():
        entrants = entrants_for(["class"], {})
        return {each.name: jobs.keys_of(TRACKS["finite"][1], each, [0]) for each in entrants}

    before = keys()
    for name in ("random.py", "team/src/helper.py"):
        Path("class", name).write_text("# edited")
    assert {name for name, key in keys().items() if key != before[name]} == {"random", "team"}


def test_files_by_name(handed_in):
    agents = ["class/2027-a=b.v2.py", "class/twins.py:Other", "Ada=class/empty.py"]
    entrants = entrants_for(agents, {})
    assert [each.name for each in entrants] == ["2027-a=b.v2", "twins:Other", "Ada"]
    assert len(Sweep(TRACKS["finite"], entrants).seeds_of(entrants[0])) == 10


def test_a_failure_is_told_before_any_entry_goes_on(tmp_path, monkeypatch):
    def run(job):
        events.append(job.entrant.name)
        return {key: {"failed": "why"} for key in jobs.keys_of(job.task, job.entrant, job.seeds)}

    events = []
    monkeypatch.setattr(jobs, "run", run)
    sweep = Sweep(TRACKS["finite"][:1], entrants_for(["dqn", "sb3-dqn"], {}), seeds=2)
    sweep.run(tmp_path, 1, warn=events.append)
    told = [
        event
        for name in ("sb3-dqn", "dqn")
        for event in (name, f"{name} failed on CoinGrid-v0: why")
    ]
    assert events == [*told, "sb3-dqn", "dqn"]


def test_an_entry_that_hangs_at_once_is_not_waited_for_again(tmp_path, monkeypatch):
    def run(job):
        ran.append(who := (job.entrant.name, *job.seeds))
        result = {"failed": "late", "hung": True} if who in [("dqn", 0), ("pqn", 1)] else {}
        return dict.fromkeys(jobs.keys_of(job.task, job.entrant, job.seeds), result)

    ran = []
    monkeypatch.setattr(jobs, "run", run)
    results = Sweep(TRACKS["finite"][:1], entrants_for(["pqn", "dqn"], {})).run(tmp_path, 1)
    assert ran == [("dqn", 0), ("pqn", 0), ("pqn", 1), ("pqn", 2)]
    assert "left out" in results["CoinGrid-v0", "dqn"][2]["failed"]


@pytest.mark.slow
def test_a_slow_entry_is_scored_where_it_stopped(qcade, handed_in):
    line = "--task Mushrooms --agent class/2027-a=b.v2.py --steps 1e11 --seeds 1 --time-limit 0.05"
    out = qcade(f"leaderboard {line}").out
    [row] = json.loads(Path("leaderboard/leaderboard.json").read_text())["tasks"][0]["entries"]
    assert row["regret"] == pytest.approx(BEST - ONLY_PICKING)
    assert "stopped at the time limit of 0.05 s" in out
    [raw] = sheet("leaderboard/leaderboard-returns.csv")
    assert int(raw["steps"]) == row["steps_taken"] < 1e8


def test_a_setting_may_name_its_entry():
    settings = {"b:gamma": [0.5, 0.6], "gamma": [0.9], "sarsa:learning_rate": [1]}
    names = [each.name for each in entrants_for(["sarsa", "b=sarsa", "q-learning"], settings)]
    assert names == [
        "sarsa gamma=0.9 learning_rate=1", "b gamma=0.5", "b gamma=0.6", "q-learning gamma=0.9",
    ]  # fmt: skip


def test_an_entry_that_lacks_a_task_is_ranked_on_those_that_it_ran(qcade):
    tasks = "--task Mushrooms RiverSwim CoinGrid --steps 2000 --seeds 10 --workers 1 --json"
    entries = "--agent sarsa idle=sarsa --setting idle:learning_rate=0"
    board = qcade(f"leaderboard {tasks} {entries} --only sarsa=Mushrooms,CoinGrid").json
    idle, sarsa = board["entries"]
    assert (idle["rank"], sarsa["rank"], sarsa["score"]) == (1, None, None)
    assert sarsa["lacks"] == ["RiverSwim-v0"]
    [subset] = board["subsets"]
    assert subset["tasks"] == ["Mushrooms-v0", "CoinGrid-v0"]
    assert [(row["name"][:4], row["rank"]) for row in subset["entries"]] == [
        ("sars", 1),
        ("idle", 2),
    ]
    assert [len(task["entries"]) for task in board["tasks"]] == [2, 1, 2]


def test_the_raw_returns_the_page_and_the_figure_show_the_same_regret(qcade):
    line = "--task CoinGrid --agent $a$=sarsa --steps 3000 --seeds 3 --workers 1 --json"
    board = qcade(f"leaderboard {line} --title <b>Lab --figure out/curves.svg").json
    [task], raw = board["tasks"], sheet("leaderboard/leaderboard-returns.csv")
    assert [(int(row["seed"]), int(row["steps"])) for row in raw] == [
        (seed, steps) for seed in range(3) for steps in task["checkpoints"]
    ]
    regrets = [float(row["optimum"]) - float(row["return"]) for row in raw]
    means = [sum(regrets[place::25]) / 3 for place in range(25)]
    assert task["entries"][0]["regret_curve"][1] == pytest.approx(means, abs=1e-3)

    page = Path("leaderboard/leaderboard.html").read_text("utf-8")
    assert f"<h1>&lt;b&gt;Lab</h1>\n<p><time>{board['date']}" in page
    assert set(re.findall("<button>(.*?)<", page)) - {*re.findall("<dt>(.*?)<", page)} == {"Entry"}
    heights = [
        -float(y) for y in re.findall(r",([\d.]+)", page.split("<polyline")[1].split(">")[0])
    ]
    by_regret = [height for _, height in sorted(zip(means, heights, strict=True))]
    assert by_regret == sorted(heights)
    assert by_regret[0] < by_regret[-1]
    assert "<!-- $a$ -->" in Path("out/curves.svg").read_text("utf-8")
