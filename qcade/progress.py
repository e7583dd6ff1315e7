"""A progress bar on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console


@contextlib.contextmanager
def progress_bar(
    label: str, total: float | None, shown: bool = True
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the amount done and a remark."""
    console = Console(stderr=True)
    # A wait of unknown length leaves nothing behind, on a terminal or in a log.
    if not shown or (total is None and not console.is_terminal):
        yield lambda done, remark: None
        return
    columns = (
        progress.TextColumn(label, markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(
        *columns, console=console, transient=total is None, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, remark: bar.update(task, completed=done, description=remark)
