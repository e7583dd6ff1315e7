"""A user's agent as source code: read without being run, hashed, and sent to where it will run."""

import ast
import contextlib
import hashlib
import importlib
import sys
import sysconfig
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

MOST_BYTES = 50_000_000


@dataclass(frozen=True)
class Sources:
    """A module or package, and those beside it that it imports, by their paths below `root`."""

    root: str
    files: dict[str, bytes]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.files.items())).encode()).hexdigest()

    def load(self, spec: str, scratch: Path) -> Any:
        """Run them: in place if they are there unchanged, so that they find their data files."""
        root = Path(self.root)
        if not all(_holds(root / name, text) for name, text in self.files.items()):
            root = scratch
            for name, text in self.files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(text)
        sys.path.insert(0, str(root))
        module, _, name = spec.partition(":")
        return getattr(importlib.import_module(module), name)


def gather(spec: str) -> Sources:
    """For `module:factory`, with the module in the current folder or on Python's path."""
    module, _, factory = spec.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, [*module.split("."), factory])):
        raise ValueError(f"an agent of your own is module:factory, as in my_agent:make, not {spec}")
    top = module.partition(".")[0]
    found = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path])
    if found is None:
        raise ValueError(f"there is no module {top!r} in this folder or on Python's path")
    root = Path(next(iter(found.submodule_search_locations or [str(found.origin)]))).parent
    installed = root == Path(sysconfig.get_path("purelib"))  # its neighbours are libraries

    files: dict[str, bytes] = {}
    waiting, met = [top], {top, "qcade"}
    while waiting:
        name = waiting.pop()
        for path in (*root.glob(f"{name}.py"), *root.glob(f"{name}/**/*.py")):
            files[path.relative_to(root).as_posix()] = text = path.read_bytes()
            new = set() if installed else _imports(text) - met
            waiting, met = [*waiting, *new], met | new
        if sum(map(len, files.values())) > MOST_BYTES:
            raise ValueError(f"the source of {top} passes the limit of {MOST_BYTES:,} bytes")
    return Sources(str(root), files)


def _imports(text: bytes) -> set[str]:
    names = []
    with contextlib.suppress(SyntaxError, ValueError):  # it will fail when it is run, and say why
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _holds(path: Path, text: bytes) -> bool:
    return path.is_file() and path.read_bytes() == text
