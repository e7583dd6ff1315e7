"""The types of options, as `--help` shows them. A nested dataclass is a group with a heading.

An option that is left out is None or False, which says nothing to a reader, so each help text tells
its own default. tyro keeps a docstring's line breaks, so its lines end where sentences do.
"""

from pathlib import Path
from typing import Annotated

import tyro

CONFIG = (tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)


def shown_as(metavar: str) -> object:
    return tyro.conf.arg(metavar=metavar, help_behavior_hint="")


Flag = Annotated[bool, tyro.conf.arg(help_behavior_hint="")]
Count = Annotated[int | None, shown_as("N")]
Steps = Annotated[float | None, shown_as("N")]  # so that 1e6 will do
Number = Annotated[float | None, shown_as("X")]
Name = Annotated[str | None, shown_as("NAME")]
File = Annotated[Path | None, shown_as("FILE")]
Folder = Annotated[Path | None, shown_as("FOLDER")]
Seed = Annotated[int, tyro.conf.arg(metavar="N")]
Repeated = Annotated[list[list[str]], tyro.conf.UseAppendAction]
World = Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="WORLD")]
