"""`qcade leaderboard`"""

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
from qcade.benchmarks.leaderboard.entrants import NETWORKS, entrants_for
from qcade.benchmarks.leaderboard.references import references_of
from qcade.benchmarks.leaderboard.sweep import Sweep
from qcade.benchmarks.leaderboard.tables import tables_of
from qcade.benchmarks.leaderboard.tasks import TRACKS, Task, task_for
from qcade.cli import output
from qcade.cli.worlds import WorldOptions, identify, literal
from qcade.progress import progress_bar
from qcade.runs.stopping import on_stop

Repeated = Annotated[list[list[str]], tyro.conf.UseAppendAction]


@dataclass
class Leaderboard(WorldOptions):
    """Run agents on tasks, and rank them by the answer key. It resumes where it stopped."""

    track: Literal["finite", "pixel"] = "finite"
    """The tasks to run where --task names none."""
    task: Annotated[Repeated, tyro.conf.arg(metavar="TASK ...")] = field(default_factory=list)
    """Tasks of either track, or any worlds with an answer key, such as a map file."""
    agent: Annotated[Repeated, tyro.conf.arg(metavar="[NAME=]AGENT ...")] = field(
        default_factory=list
    )
    """Names from `qcade list`, sb3-ppo, pretrained-dqn, or your own as module:factory, which runs
    with your rights. `tabular` and `networks` stand for all of ours of that kind."""
    setting: Annotated[Repeated, tyro.conf.arg(metavar="NAME=A,B ...")] = field(
        default_factory=list
    )
    """Settings of the agents. Each combination is an entry, as in `learning_rate=0.1,0.5`."""
    seeds: int | None = None
    """How many seeds. The default is 30 for our tabular agents, and 3 for any other."""
    steps: float | None = None
    """The budget of each run: by default 500,000, and 10,000 on pixels."""
    deadline: float = 1800
    """The seconds that one run of an agent that is not ours and tabular may take."""
    workers: int | None = None
    """How many processes. The default is one for each core."""
    scheduler: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on the workers of this Dask scheduler."""
    out: Path = Path("leaderboard")
    """The folder for finished runs and for the JSON, CSV, Markdown and HTML."""
    name: str = "leaderboard"
    """The name of those four files."""
    show: Path | None = None
    """Show a board's JSON file, and run nothing."""
    json: bool = False
    """Print the board as JSON."""

    def run(self) -> int:
        if self.show is not None:
            try:
                self._print(standings.read(self.show.expanduser()))
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError(f"{self.show} is damaged: {error!r}") from None
            return 0
        if Path(self.name).name != self.name or not self.name:
            raise ValueError(f"--name is a file's name, with no folder, not {self.name!r}")
        workers = -1 if self.workers is None else checks.integer("workers", self.workers, 1, 1024)
        tasks, folder = self._tasks(), self.out.expanduser()
        entrants = entrants_for(self._agents(tasks), self._settings())
        sweep = Sweep(tasks, entrants, self.seeds, self.deadline)

        with progress_bar("solving the tasks", None):
            references = {task.name: references_of(task) for task in tasks}
        kept = f"stopped. The finished runs are in {folder}, and the same command goes on"
        with on_stop(lambda: output.show_warning(kept)), progress_bar("running", 1) as show:
            results = sweep.run(
                folder, workers, self.scheduler,
                lambda done, total: show(done / total, f"{done:,} of {total:,} runs"),
            )  # fmt: skip
        board = standings.standings(sweep, results, references, self._command())
        written = files.write_all(board, folder, self.name)
        self._print(board)
        output.show_note(f"wrote {', '.join(map(str, written))}")
        return 0

    def _command(self) -> str:
        """As typed, with no folder of this machine in it, since the files are for sharing."""
        words = [Path(word).name if Path(word).is_absolute() else word for word in sys.argv[2:]]
        return shlex.join(["qcade", "leaderboard", *words])

    def _tasks(self) -> list[Task]:
        own = bool(self.set or self.level is not None or self.max_episode_steps is not None)
        if own and not self.task:
            raise ValueError("--set, --level and --max-episode-steps need --task")
        listed = {
            name.lower(): task
            for track in TRACKS.values()
            for task in track
            for name in (task.name, task.name.rpartition("-v")[0])
        }
        tasks = []
        for name in dict.fromkeys(name for group in self.task for name in group):
            if name.lower() in listed and not own:
                tasks.append(listed[name.lower()])
            else:
                identify(name, also=[task.name for task in listed.values()])
                self.make(name)  # for its plain errors
                label = " ".join([Path(name).name, *(text for group in self.set for text in group)])
                tasks.append(task_for(label, *self.arguments(name)))
        if self.steps is None:
            return tasks or TRACKS[self.track]
        steps = checks.integer("steps", self.steps, 2, 10**12)
        return [replace(task, steps=steps) for task in tasks or TRACKS[self.track]]

    def _agents(self, tasks: list[Task]) -> list[str]:
        usual = ["networks" if any(task.pixels for task in tasks) else "tabular"]
        groups = {"tabular": list(tabular_kinds()), "networks": list(NETWORKS)}
        names = [name for group in self.agent for name in group] or usual
        return [agent for name in names for agent in groups.get(name, [name])]

    def _settings(self) -> dict[str, list[Any]]:
        settings: dict[str, list[Any]] = {}
        for text in (text for group in self.setting for text in group):
            name, equals, values = text.partition("=")
            if not equals or not values or values.endswith(","):
                raise ValueError(f"--setting takes NAME=VALUE,VALUE with no spaces, not {text!r}")
            listed = literal(f"[{values}]")  # so that a value may be a list itself
            each = listed if isinstance(listed, list) else map(literal, values.split(","))
            settings.setdefault(name.replace("-", "_"), []).extend(each)
        return settings

    def _print(self, board: standings.Board) -> None:
        if self.json:
            output.show_json(board)
            return
        for table in sorted(tables_of(board), key=lambda each: not each.task):  # summaries last
            shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=0)
            for place, heading in enumerate(table.header):
                side: Any = "left" if place == 1 else "right"
                shown.add_column(heading, justify=side, overflow="fold")
            for rows, style in ((table.rows, None), (table.references, "italic")):
                for row in rows:
                    shown.add_row(*(output.as_text(cell.text) for cell in row), style=style)
            output.say(f"\n{table.title}", "bold")
            output.console().print(shown, soft_wrap=False)
            for note in table.notes:
                output.say(note)
