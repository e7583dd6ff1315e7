"""The `qcade` command. Each subcommand is a documented dataclass with a `run` method."""

import atexit
import contextlib
import gc
import glob
import os
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import gymnasium as gym
import tyro

import qcade
from qcade.cli import options, output
from qcade.runs import stopping

COMMANDS = {
    "list": "listing.List",
    "solve": "solving.Solve",
    "train": "training.Train",
    "pretrain": "pretraining.Pretrain",
    "evaluate": "evaluating.Evaluate",
    "check": "level_files.Check",
    "play": "playing.Play",
    "watch": "watching.Watch",
    "leaderboard": "ranking.Leaderboard",
    "figures": "figures.Figures",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:  # the process is ours
        # Searching the libraries' objects for garbage would take a third of a short command.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if sys.platform == "win32":  # its shells leave `submissions/*` to the program
        arguments = expand_wildcards(arguments)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would spoil the JSON
    if arguments == ["--version"]:
        print(f"qcade {qcade.__version__}")
        sys.exit(0)
    output.spell_out_symbols()
    with stopping.signals_as_interrupts() as received:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = output.show_warning
                status = _run(arguments)
                sys.stdout.flush()
        except BrokenPipeError:  # as in `qcade list | head -1`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 1
        except BaseException as error:
            if isinstance(error, (*output.USER_ERRORS, gym.error.Error)):
                with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
                    output.show_error(error)
            elif not stopping.under_way():
                raise
            sys.exit(128 + [*received, signal.SIGINT][0] if stopping.under_way() else 1)
    sys.exit(status)


def expand_wildcards(words: Sequence[str]) -> list[str]:
    """As a POSIX shell does, which keeps a pattern that matches nothing."""
    return [
        match for word in words for match in ("*" in word and sorted(glob.glob(word))) or [word]
    ]


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its CUDA build would list what is left as leaks
        gc.freeze()


def _run(arguments: list[str]) -> int:
    from qcade.cli.compiling import notice_when_slow  # `--version` needs no Numba

    command = parse(arguments)
    with notice_when_slow():
        return command.run() or 0


def parse(arguments: Sequence[str]) -> Any:
    """The command, ready to run. For `--help` or a wrong option, it prints and exits."""
    name, *rest = arguments
    if name in COMMANDS:  # it is the only one imported, and errors point to its own help
        return tyro.cli(_command(name), prog=f"qcade {name}", args=rest, config=options.CONFIG)
    return tyro.extras.subcommand_cli_from_dict(
        {name: _command(name) for name in COMMANDS},
        prog="qcade",
        description="Reinforcement-learning environments with an answer key. "
        "`qcade COMMAND --help` lists a command's options.",
        args=arguments,
        config=options.CONFIG,
    )


def _command(name: str) -> Any:
    return pkgutil.resolve_name(f"qcade.cli.{COMMANDS[name]}")
