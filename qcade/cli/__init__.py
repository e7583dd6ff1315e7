"""The `qcade` command. Each subcommand is a documented dataclass with a `run` method."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import gymnasium as gym
import tyro

import qcade
from qcade.cli import output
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


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its CUDA build would list what is left as leaks
        gc.freeze()


def _run(arguments: list[str]) -> int:
    commands = {}
    # A command that is named is the only one imported, so that each starts fast.
    for name in [arguments[0]] if arguments[0] in COMMANDS else COMMANDS:
        module, attribute = COMMANDS[name].split(".")
        commands[name] = getattr(importlib.import_module(f"qcade.cli.{module}"), attribute)
    command = tyro.extras.subcommand_cli_from_dict(
        commands,
        prog="qcade",
        description="Reinforcement-learning worlds with an answer key.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    return command.run() or 0
