import csv
import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from markdown_it import MarkdownIt

from qcade import DQN, save
from qcade.benchmarks.leaderboard.entrants import NETWORKS
from qcade.cli.worlds import literal

ROOT = Path(__file__).parents[2]
NAME = "<b>x</b>|=1+1"
AGENTS = """
import copy, os, time

class Picker:
    def __init__(self, env, seed, extra=0, then=lambda env: None):
        assert not hasattr(env.unwrapped, "P") and not hasattr(env.unwrapped, "mdp")
        self.env, self.extra, self.then = env, extra, then

    def learn(self, steps):
        self.then(self.env)
        try:
            for _ in range(steps + self.extra):
                if not getattr(self, "running", False):
                    self.env.reset()
                self.running = not any(self.env.step(0)[2:4])
        except Exception:
            pass

    def predict(self, observation, deterministic):
        return 0, None

def greedy(env, seed): return Picker(env, seed, extra=1)
def crashes(env, seed): return Picker(env, seed, then=lambda env: 1 / 0)
def dies(env, seed): return Picker(env, seed, then=lambda env: os._exit(7))
def copies(env, seed): return Picker(env, seed, then=copy.deepcopy)
def hangs(env, seed): return Picker(env, seed, then=lambda env: time.sleep(600))
def helped(env, seed): return Picker(env, seed)
helped.given = "ten demonstrations"
"""


def rows(board, task=0):
    return {row["name"]: row for row in board["tasks"][task]["entries"]}


def sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_on_the_cliff_sarsa_earns_more_and_q_learning_ends_better(qcade):
    line = "--task CliffWalking --agent sarsa q-learning --steps 50000 --workers 1 --json"
    book = "--setting gamma=1 learning_rate=0.5 exploration=epsilon-greedy=0.1"
    q, sarsa = rows(qcade(f"leaderboard {line} {book}").json).values()
    assert (q["name"].split()[0], q["rank"], sarsa["rank"]) == ("q-learning", 1, 2)
    assert (q["regret"], q["solved"], sarsa["solved"]) == (0, 1, 0)
    assert sarsa["earned"] > -35 > -45 > q["earned"]


def test_settings_on_my_own_map(qcade):
    Path("my.txt").write_text("S.C\n##G")
    line = "leaderboard --task my.txt --agent q-learning dyna-q --steps 3000 --seeds 4 --workers 1"
    out = qcade(f"{line} --setting learning_rate=0,0.5 planning_steps=2").out
    board = json.loads(Path("leaderboard/leaderboard.json").read_text())
    idle, taught = (rows(board)[f"q-learning learning_rate={rate}"] for rate in (0, 0.5))
    assert (taught["regrets"], taught["rank"], taught["regret_interval"]) == ([0] * 4, None, None)
    assert (idle["regret"], idle["score"], idle["area"]) == (17 + 11 * 100, 0, 0)  # it only falls
    assert "dyna-q learning_rate=0.5 planning_steps=2" in rows(board)
    assert "optimal play" in out
    assert "random play" in out
    shown = qcade("leaderboard --show leaderboard/leaderboard.json").out
    assert out == f"my.txt: 2×3, 1 coin, no holes\n{shown}"


def test_the_rewards_change_halfway(qcade):
    line = "leaderboard --task MushroomSwitch --agent q-learning --steps 1e5 --workers 1 --json"
    board = qcade(line).json
    row = rows(board)["q-learning"]
    scores = dict(zip(board["tasks"][0]["checkpoints"], row["curve"][1], strict=True))
    assert scores[50_000] == scores[100_000] == 1 > 0.5 > scores[50_200]
    assert row["steps_to_solve"] > 50_200


@pytest.mark.slow
def test_a_users_agents_are_counted_and_their_failures_listed(qcade):
    Path("mine.py").write_text(AGENTS)
    names = ["Picker", "helped", "greedy", "crashes", "dies", "copies"]
    line = "leaderboard --task MushroomSwitch --steps 20000 --seeds 1 --workers 1 --json --agent "
    board = qcade(line + " ".join(f"{name}=mine:{name}" for name in names)).json
    entries = rows(board)
    assert entries["Picker"]["regret"] == pytest.approx(67.875 - 30)
    assert entries["Picker"]["earned"] == pytest.approx((70 + 30) / 2, abs=1.5)
    assert entries["greedy"]["steps_taken"] == 20_000
    assert (board["entries"][-1]["name"], entries["helped"]["given"]) == (
        "helped",
        "ten demonstrations",
    )
    entries |= rows(qcade(line + "hangs=mine:hangs --deadline 3").json)
    for name, cause in {
        "crashes": "crashed in mine.py, line 23: ZeroDivisionError",
        "dies": "status 7",
        "copies": "cannot be copied",
        "hangs": "deadline of 3 s",
    }.items():
        assert (entries[name]["failed"], entries[name]["score"]) == (1, 0)
        assert cause in entries[name]["failures"][0]


@pytest.mark.slow
def test_the_networks_keep_to_their_budgets(qcade, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    line = "leaderboard --task Mushrooms --agent networks --steps 2500 --seeds 1 --workers 1 --json"
    entries = rows(qcade(line).json)
    assert [row["failures"] for row in entries.values()] == [[]] * len(NETWORKS)
    assert [name for name, row in entries.items() if row["given"]] == ["pretrained-dqn"]
    assert entries["pretrained-dqn"]["regret"] == 0
    assert not list(tmp_path.glob("SB3-*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--task RiverSwin", "Did you mean 'RiverSwim"),
        ("--task CartPole-v1", "no transition model"),
        ("--agent sarza", "Did you mean 'sarsa'"),
        ("--agent nowhere:make", "no module 'nowhere'"),
        ("--agent mine.py:make", "no file or folder mine.py"),
        ("--agent mine:make:it", "module:factory"),
        ("--agent .", "holds no Python file"),
        ("--setting sarza:gamma=0.9", "Did you mean 'sarsa'"),
        ("--setting sarsa:planning_steps=2", "sarsa does not have"),
        ("--only sarsa=Taxy", "'Taxy', which is no task here"),
        ("--only sarza=Taxi", "Did you mean 'sarsa'"),
        ("--only sarsa", "ENTRY=TASK"),
        ("--time-limit 0", "time_limit must be"),
        ("--figure curves.doc", ".pdf"),
        ("--agent a=sarsa a=q-learning", "two entries"),
        ("--setting learning_rat=1", "Did you mean 'learning_rate'"),
        ("--setting gamma=0.9,2", "gamma must be"),
        ("--track pixel --agent sarsa", "is tabular"),
        ("--seeds 0", "seeds must be"),
        ("--seeds 99999999", "seeds must be"),
        ("--set slip=0.1", "need --task"),
        ("--show nothing.json", "nothing.json"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(qcade, options, cause):
    status, out, err = qcade(f"leaderboard {options}")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.fixture
def named(qcade):
    agents = f"{NAME}=q-learning =SUM(A1)=sarsa monte-carlo"
    qcade(f"leaderboard --task CliffWalking --agent {agents} --steps 50000 --workers 1")
    return Path("leaderboard/leaderboard").absolute()


def test_names_stay_text_in_markdown_and_a_spreadsheet(named):
    html = (
        MarkdownIt("commonmark").enable("table").render(named.with_suffix(".md").read_text("utf-8"))
    )
    assert "<td>&lt;b&gt;x&lt;/b&gt;|=1+1</td>" in html
    assert "<b>" not in html
    assert {NAME, "'=SUM(A1)"} < {row["name"] for row in sheet(named.with_suffix(".csv"))}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_page_sorts_in_a_browser_with_no_network(named):
    from selenium import webdriver

    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not (browser and shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = (
        "headless disable-gpu disable-quic disable-background-networking disable-component-update"
    )
    for flag in [
        *flags.split(),
        "host-resolver-rules=MAP * ~NOTFOUND",
        *["no-sandbox"] * (sys.platform == "linux" and os.geteuid() == 0),
    ]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:
        page.get(named.with_suffix(".html").as_uri())
        table = page.find_elements("css selector", "table")[1]

        def column(number):
            return [
                td.text
                for td in table.find_elements("css selector", f"tbody td:nth-child({number})")
            ]

        assert column(2)[0] == NAME
        for descending in (False, True):
            table.find_element("xpath", ".//button[.='Earned']").click()
            earned = [float(text.replace(",", "")) for text in column(7)]
            assert earned == sorted(set(earned), reverse=descending)
        assert column(2)[0] == "=SUM(A1)"
        assert len(page.find_elements("css selector", ".chart polygon")) == 3
        assert page.find_elements("css selector", "b") == []
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
        page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        assert table.size["width"] < 360
        page.find_element("id", "narrow").click()
        assert page.execute_script("return document.documentElement.scrollWidth") <= 360
        assert page.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.mark.parametrize("name", ["tabular", "finite", "pixel"])
def test_the_standing_results_open_and_stay_below_the_optimum(qcade, name):
    path = ROOT / "benchmarks" / "leaderboard" / "standing" / f"{name}.json"
    board = qcade(f"leaderboard --show {path} --json").json
    entries = [row for task in board["tasks"] for row in task["entries"]]
    assert min(min(row["regrets"]) for row in entries) >= 0
    assert "All tasks" in qcade(f"leaderboard --show {path}").out


def test_grading_a_class(qcade):
    for folder, line in {
        "good": "CoinGrid",
        "boasts": "CoinGrid --steps 0",
        "slippery": "CoinGrid --set slip=0.1",
        "=broken": "CoinGrid",
    }.items():
        qcade(f"train {line} --out ./{folder}")
    boast = json.loads(Path("boasts/run.json").read_text())
    Path("boasts/run.json").write_text(json.dumps({**boast, "regret": 0, "score": 1}))
    Path("=broken/run.json").write_text("{")
    Path("model.pkl").write_bytes(pickle.dumps(os.abort))

    line = "evaluate =broken model.pkl good boasts slippery --world CoinGrid"
    assert "graded 2 of 5 runs, and wrote grades.csv" in qcade(line).err
    grades = {row["run"]: row for row in sheet("grades.csv")}
    assert {run: row["status"] for run, row in grades.items()} == {
        "'=broken": "damaged",
        "model.pkl": "damaged",
        "good": "graded",
        "boasts": "graded",
        "slippery": "another world",
    }
    assert float(grades["good"]["regret"]) == 0 < 100 < float(grades["boasts"]["regret"])
    assert "grades-2.csv" in qcade(line).err
    assert "grades.csv exists" in qcade(f"{line} --csv grades.csv").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learned", "judged", "said"),
    [
        ("train", "[400,401]", True),
        ("[0,1]", "[1,2]", True),
        ("[0,1]", "[2,3]", False),
        ("train", "[0,1]", False),
    ],
)
def test_grading_says_once_that_a_run_learned_on_its_judges_levels(qcade, learned, judged, said):
    env = gym.make("qcade/Platformer-v0", 5, levels=literal(learned))
    save(DQN("CnnPolicy", env, buffer_size=99), "run")
    line = f"evaluate run --world Platformer --set levels={judged} --max-episode-steps 5 --json"
    assert sum("learned on" in note for note in qcade(line).json["notes"]) == said


@pytest.mark.slow
def test_the_board_says_that_entries_learned_on_their_judges_levels(qcade):
    Path("mine.py").write_text(AGENTS)
    task = "--task Platformer --set levels=[400,401] --max-episode-steps 5"
    out = qcade(f"leaderboard {task} --agent mine:Picker --steps 8 --seeds 1").out
    for text in (
        out,
        *(path.read_text("utf-8") for path in Path("leaderboard").glob("leaderboard.*")),
    ):
        assert "it learned on the levels that it is evaluated on" in text


NORMALISED = """
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

def make(env, seed):
    model = DQN("MlpPolicy", VecNormalize(DummyVecEnv([lambda: env])), learning_starts=999)
    # It picks only when shown something below 0, which raw features never are.
    model.predict = lambda seen, *_, **__: ((np.min(seen, axis=-1) >= 0).astype(int), None)
    return model
"""


@pytest.mark.slow
def test_an_entry_under_vec_normalize_is_shown_normalised_observations(qcade):
    Path("mine.py").write_text(NORMALISED)
    line = "--task Mushrooms --set obs=features --agent mine:make --steps 800 --seeds 1 --json"
    row = rows(qcade(f"leaderboard {line}").json)["mine:make"]
    assert row["failures"] == []
    assert row["regret"] < 67.875  # only moving has a regret of 167.875


NOTING = """
import stable_baselines3

def note(value):
    with open("notes", "a") as file:
        print(value, file=file)

class Asked:
    def __init__(self, env, seed): self.asked = 0

    def learn(self, steps):
        note(self.asked)
        self.asked = 0

    def predict(self, observation, deterministic):
        self.asked += 1
        if self.asked == 20_000:
            note("thorough")
        return 0, None

def scheduled(env, seed, kind):
    rate = lambda left: note(left) or 1e-3
    if kind == "a2c":
        return stable_baselines3.A2C("MlpPolicy", env, rate, n_steps=30)
    return stable_baselines3.DQN("MlpPolicy", env, rate, 999, 0, train_freq=30)
"""


@pytest.mark.slow
def test_an_entry_is_questioned_thoroughly_only_at_the_first_and_the_last_checkpoint(qcade):
    Path("mine.py").write_text(NOTING.replace("import stable_baselines3", ""))
    qcade("leaderboard --task Mushrooms --agent mine:Asked --steps 1000 --seeds 1 --workers 1")
    _, first, _, *between, last = Path("notes").read_text().split()
    assert first == last == "thorough"
    assert len(between) == 23
    assert all(100 < int(count) < 1000 for count in between)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["a2c", "dqn"])
def test_an_sb3_entrys_schedule_runs_once_over_the_whole_budget(qcade, kind):
    Path("mine.py").write_text(NOTING)
    line = "--task Mushrooms --agent mine:scheduled --steps 200 --seeds 1 --workers 1 --json"
    [row] = rows(qcade(f"leaderboard {line} --setting kind={kind}").json).values()
    assert (row["failures"], len(row["curve"][1])) == ([], 24)
    left = sorted(set(map(float, Path("notes").read_text().split())), reverse=True)
    assert left == pytest.approx([1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1])  # six rollouts of 30 fit
