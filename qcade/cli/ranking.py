"""`qcade leaderboard`"""

import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import rich.box
import rich.table
import tyro

from qcade import checks
from qcade.agents.registry import tabular_kinds
from qcade.benchmarks.leaderboard import files, standings
from qcade.benchmarks.leaderboard.entrants import NETWORKS, Entrant, entrants_for, named
from qcade.benchmarks.leaderboard.references import references_of
from qcade.benchmarks.leaderboard.sweep import Sweep
from qcade.benchmarks.leaderboard.tables import Table, tables_of
from qcade.benchmarks.leaderboard.tasks import TIME_LIMIT, TRACKS, Task, task_for
from qcade.cli import output
from qcade.cli.options import Count, File, Flag, Repeated, Steps, shown_as
from qcade.cli.worlds import WorldCommand, WorldOptions, identify, literal
from qcade.progress import progress_bar
from qcade.runs.stopping import on_stop


@dataclass
class BenchmarkOptions:
    track: Literal["finite", "pixel"] = "finite"
    """The set of tasks to run, unless --task names some."""
    task: Annotated[Repeated, tyro.conf.arg(metavar="TASK ...")] = field(default_factory=list)
    """Tasks of either track, or any environments with an answer key, such as a map file."""
    seeds: Count = None
    """How many seeds to run each agent with.
    Default: 30 for qcade's tabular agents, 10 for files on finite tasks, and otherwise 3."""
    steps: Steps = None
    """How many steps each run may learn from. Default: 500,000, or 2,000,000 on pixels."""


@dataclass
class AgentOptions:
    agent: Annotated[Repeated, tyro.conf.arg(metavar="[NAME=]AGENT ...")] = field(
        default_factory=list
    )
    """Names from `qcade list`, sb3-ppo, pretrained-dqn, or the groups `tabular` and `networks`.
    Or your own: a Python file, FILE.py:factory, module:factory, or a folder of submissions.
    Their code runs with your rights."""
    alpha: Annotated[Repeated, tyro.conf.arg(metavar="X ...")] = field(default_factory=list)
    """Constant learning rates α to compare. It is short for `--setting alpha=X`."""
    epsilon: Annotated[Repeated, tyro.conf.arg(metavar="X ...")] = field(default_factory=list)
    """Constant values of ε to compare, for ε-greedy. It is short for `--setting epsilon=X`."""
    setting: Annotated[Repeated, tyro.conf.arg(metavar="[ENTRY:]NAME=A,B ...")] = field(
        default_factory=list
    )
    """Settings of all agents or of one, as in `gamma=0.9,0.99` or `dqn:batch_size=64`.
    Each combination of values is an entry on the board."""
    only: Annotated[Repeated, tyro.conf.arg(metavar="ENTRY=TASK,TASK ...")] = field(
        default_factory=list
    )
    """Run an entry on only some of the tasks."""


@dataclass
class ComputingOptions:
    time_limit: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = TIME_LIMIT
    """The processor time for which one run may learn, after which it is scored as it stands.
    It does not apply to qcade's tabular agents."""
    deadline: Annotated[float | None, shown_as("SECONDS")] = None
    """The wall-clock time after which such a run counts as hung, and fails.
    Default: 1,800, or six times the time limit if that is more."""
    workers: Count = None
    """How many processes to run at once. Default: one for each core."""
    scheduler: Annotated[str | None, shown_as("ADDRESS")] = None
    """Run on the workers of this Dask scheduler."""


@dataclass
class OutputOptions:
    out: Annotated[Path, tyro.conf.arg(metavar="FOLDER")] = Path("leaderboard")
    """The folder for finished runs, and for the board as JSON, CSV, Markdown and HTML."""
    name: Annotated[str, tyro.conf.arg(metavar="NAME")] = "leaderboard"
    """The name of those files."""
    title: Annotated[str, tyro.conf.arg(metavar="TEXT")] = standings.TITLE
    """The heading of the page."""
    figure: File = None
    """Also draw the learning curves, into this .pdf, .svg or .png file."""


@dataclass
class Leaderboard(WorldCommand):
    """Run agents on tasks, and rank them by the answer key. It resumes where it stopped."""

    benchmark: BenchmarkOptions
    agent: AgentOptions
    computing: ComputingOptions
    output: OutputOptions
    show: File = None
    """Show the board in this JSON file, and run nothing."""
    json: Flag = False
    """Print the board as JSON."""

    def run(self) -> int:
        if self.output.figure and self.output.figure.suffix.lower() not in (".pdf", ".svg", ".png"):
            raise ValueError(f"--figure takes a .pdf, .svg or .png file, not {self.output.figure}")
        if self.show is not None:
            try:
                self._present(standings.read(self.show.expanduser()), [])
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError(f"{self.show} is damaged: {error!r}") from None
            return 0
        name = self.output.name
        if Path(name).name != name or not name:
            raise ValueError(f"--name is a file's name, with no folder, not {name!r}")
        workers, deadline = self.computing.workers, self.computing.deadline
        workers = -1 if workers is None else checks.integer("workers", workers, 1, 1024)
        time_limit = checks.number("time_limit", self.computing.time_limit, 0.01, 1e6)
        deadline = max(1800, 6 * time_limit) if deadline is None else deadline
        tasks = [replace(task, time_limit=time_limit) for task in self._tasks()]
        entrants = entrants_for(self._agents(tasks), self._settings())
        folder = self.output.out.expanduser()
        sweep = Sweep(tasks, entrants, self.benchmark.seeds, deadline, self._only(tasks, entrants))

        with progress_bar("solving the tasks", None):
            references = {task.name: references_of(task) for task in tasks}
        kept = f"stopped. The finished runs are in {folder}, and the same command goes on"
        with on_stop(lambda: output.show_warning(kept)), progress_bar("running", 1) as show:
            results = sweep.run(
                folder, workers, self.computing.scheduler,
                lambda done, total: show(done / total, f"{done:,} of {total:,} runs"),
                output.show_warning,
            )  # fmt: skip
        board = standings.standings(sweep, results, references, self._command(), self.output.title)
        returns = standings.raw_returns(sweep, results, references)
        self._present(board, files.write_all(board, returns, folder, name))
        return 0

    def _present(self, board: standings.Board, written: list[Path]) -> None:
        self._print(board)
        if self.output.figure:
            from qcade.benchmarks.leaderboard.figure import draw  # matplotlib is slow to import

            written = [*written, draw(board, self.output.figure.expanduser())]
        if written:
            output.show_note(f"wrote {', '.join(map(str, written))}")

    def _command(self) -> str:
        """As typed, with no folder of this machine in it, since the files are for sharing."""
        words = [Path(word).name if Path(word).is_absolute() else word for word in sys.argv[2:]]
        return shlex.join(["qcade", "leaderboard", *words])

    def _tasks(self) -> list[Task]:
        own = self.environment != WorldOptions()
        if own and not self.benchmark.task:
            raise ValueError("--set, --level and --max-episode-steps need --task")
        listed = _by_name([task for track in TRACKS.values() for task in track])
        tasks = []
        for name in dict.fromkeys(_words(self.benchmark.task)):
            if name.lower() in listed and not own:
                tasks.append(listed[name.lower()])
            else:
                identify(name, also=[task.name for task in listed.values()])
                self.make(name)  # for its plain errors
                label = " ".join([Path(name).name, *_words(self.environment.set)])
                tasks.append(task_for(label, *self.arguments(name)))
        if self.benchmark.steps is None:
            return tasks or TRACKS[self.benchmark.track]
        steps = checks.integer("steps", self.benchmark.steps, 2, 10**12)
        return [replace(task, steps=steps) for task in tasks or TRACKS[self.benchmark.track]]

    def _agents(self, tasks: list[Task]) -> list[str]:
        usual = ["networks" if any(task.pixels for task in tasks) else "tabular"]
        groups = {"tabular": list(tabular_kinds()), "networks": list(NETWORKS)}
        names = _words(self.agent.agent) or usual
        return [agent for name in names for agent in groups.get(name, [name])]

    def _settings(self) -> dict[str, list[Any]]:
        settings: dict[str, list[Any]] = {}
        texts = [f"alpha={value}" for value in _words(self.agent.alpha)]
        texts += [f"epsilon={value}" for value in _words(self.agent.epsilon)]
        for text in texts + _words(self.agent.setting):
            name, equals, values = text.partition("=")
            if not equals or not values or values.endswith(","):
                raise ValueError(f"--setting takes NAME=VALUE,VALUE with no spaces, not {text!r}")
            listed = literal(f"[{values}]")  # so that a value may be a list itself
            each = listed if isinstance(listed, list) else map(literal, values.split(","))
            entry, name = re.findall(r"(?s)(?:(.*)[:.])?(.*)", name)[0]
            key = f"{entry}:" * bool(entry) + name.replace("-", "_")
            settings.setdefault(key, []).extend(each)
        return settings

    def _only(self, tasks: list[Task], entrants: list[Entrant]) -> dict[str, list[str]]:
        only: dict[str, list[str]] = {}
        known = _by_name(tasks)
        for text in _words(self.agent.only):
            entry, equals, names = text.rpartition("=")
            if not equals:
                raise ValueError(f"--only takes ENTRY=TASK,TASK with no spaces, not {text!r}")
            for name in names.split(","):
                if name.lower() not in known:
                    choices = checks.suggest(name, [task.name for task in tasks])
                    raise ValueError(f"--only names {name!r}, which is no task here. {choices}")
                for entrant in named(entrants, entry):
                    only.setdefault(entrant.name, []).append(known[name.lower()].name)
        return only

    def _print(self, board: standings.Board) -> None:
        if self.json:
            output.show_json(board)
            return
        for table in sorted(tables_of(board), key=lambda each: not each.task):  # summaries last
            output.say(f"\n{table.title}", "bold")
            for places in _columns_that_fit(table, output.console().width):
                output.console().print(_part_of(table, places), soft_wrap=False)
            for note in table.notes:
                output.say(note)


def _words(repeated: list[list[str]]) -> list[str]:
    return [word for group in repeated for word in group]


def _columns_that_fit(table: Table, width: int) -> list[list[int]]:
    """In groups that each have the entries' names, so that no number has to be folded."""
    rows = [table.header, *([cell.text for cell in row] for row in table.rows + table.references)]
    widths = [1 + max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[1] = min(widths[1], width // 2)  # a long name may wrap
    groups = [[0, 1, 2]]
    for place in range(3, len(widths)):
        if sum(widths[each] for each in [*groups[-1], place]) > width + 1:
            groups.append([1])
        groups[-1].append(place)
    return groups


def _part_of(table: Table, places: list[int]) -> rich.table.Table:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=0)
    for place in places:
        side: Any = "left" if place == 1 else "right"
        shown.add_column(table.header[place], justify=side, overflow="fold")
    for rows, style in ((table.rows, None), (table.references, "italic")):
        for row in rows:
            shown.add_row(*(output.as_text(row[place].text) for place in places), style=style)
    return shown


def _by_name(tasks: list[Task]) -> dict[str, Task]:
    """In lower case, with and without the version."""
    return {
        name.lower(): task
        for task in tasks
        for name in (re.sub(r"-v\d+$", "", task.name), task.name)
    }
