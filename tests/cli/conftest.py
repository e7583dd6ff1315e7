import json
from typing import NamedTuple

import pytest

from qcade.cli import compiling, main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def qcade(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compiling, "PATIENCE", 3600)  # so that no output depends on the cache

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return Result(stopped.value.code, *capsys.readouterr())

    return run
