"""A user's agent as source code: read without being run, hashed, and sent to where it will run."""

import ast
import contextlib
import functools
import hashlib
import importlib
import importlib.util
import inspect
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from qcade.runs.folders import is_clutter

MOST_BYTES = 50_000_000
_ATTRIBUTES = ("given", "num_envs", "autoreset_mode", "obs")  # by which a factory says its needs
_WANTED = "a function make(env, seed), a class with learn and predict, or a function train(env)"


class NoAgent(ValueError):
    """Why an entry has nothing to score, in words that need no traceback."""


@dataclass(frozen=True)
class Sources:
    """Python files by their paths below `root`, and where among them the agent is."""

    root: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    main: str = ""  # one of the files, or else a module's name
    factory: str | None = None  # its name there, if that was given
    shares_root: bool = False  # with other people's files, which must hide no library
    problem: str | None = None  # why it could not be read

    @functools.cached_property
    def digest(self) -> str:
        known = sorted(self.files.items()), self.main, self.factory, self.problem
        return hashlib.sha256(repr(known).encode()).hexdigest()

    @property
    def is_submission(self) -> bool:
        return self.main in self.files or self.problem is not None

    @property
    def imports(self) -> set[str]:
        return {name for text in self.files.values() for name in _imports(text)}

    def load(self, scratch: Path) -> Any:
        """Run them: in place if they are there unchanged, so that they find their data files."""
        if self.problem:
            raise NoAgent(self.problem)
        root = Path(self.root)
        if not all(_holds(root / name, text) for name, text in self.files.items()):
            root = scratch
            for name, text in self.files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(text)
        sys.path.insert(len(sys.path) if self.shares_root else 0, str(root))
        if self.is_submission:
            module = _run_file(root / self.main)
        else:
            module = importlib.import_module(self.main)
        return getattr(module, self.factory) if self.factory else _agent_in(module)


def gather(spec: str) -> Sources:
    """For `module:factory`, with the module in the current folder or on Python's path."""
    module, _, factory = spec.partition(":")
    if not all(map(str.isidentifier, [*module.split("."), factory])):
        raise ValueError(f"there is no file {spec}, and it is not module:factory, as in mine:make")
    top = module.partition(".")[0]
    found = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path])
    if found is None:
        raise ValueError(f"there is no module {top!r} in this folder or on Python's path")
    root = Path(next(iter(found.submodule_search_locations or [str(found.origin)]))).parent
    installed = root == Path(sysconfig.get_path("purelib"))  # its neighbours are libraries
    files = _read(root, _files_of(root, top), lambda name: not installed and name != "qcade")
    return Sources(str(root), files, module, factory)


def submissions_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its Python files and its folders, and then what else it holds."""
    listed = sorted(
        path for path in folder.iterdir() if _is_meant(path.name) and not is_clutter(path)
    )
    entered = [path for path in listed if path.suffix.lower() == ".py" or path.is_dir()]
    return entered, [path for path in listed if path not in entered]


def submission(path: Path, factory: str | None = None) -> Sources:
    """A file or a folder of any name. Whatever is wrong with it fails that entry alone."""
    path = path.absolute()
    try:
        if not path.is_dir():
            root = path.parent
            files = _read(root, [path], lambda name: not _is_library(name, root))
            return Sources(str(root), files, path.name, factory, shares_root=True)
        everything = (each for each in path.rglob("*.py") if _is_own_file(each.relative_to(path)))
        main = path / _main_file(_read(path, everything, lambda name: False))
        files = _read(main.parent, [main], lambda name: name != "qcade")
        return Sources(str(main.parent), files, main.name, factory)
    except OSError as error:
        return Sources(problem=f"it cannot be read: {error.strerror}")
    except ValueError as error:
        return Sources(problem=str(error))


def _is_meant(name: str) -> bool:
    """Not what an editor, an archiver or Python has left behind."""
    return not name.startswith(".") and name not in ("__pycache__", "__MACOSX", "__init__.py")


def _is_own_file(path: Path) -> bool:
    return all(map(_is_meant, path.parts)) and "site-packages" not in path.parts


def _is_library(name: str, root: Path) -> bool:
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != root.resolve()]
    return name in {"qcade", *sys.stdlib_module_names} or bool(
        PathFinder.find_spec(name, elsewhere)
    )


def _files_of(root: Path, module: str) -> list[Path]:
    return [*root.glob(f"{module}.py"), *root.glob(f"{module}/**/*.py")]


def _read(root: Path, paths: Iterable[Path], follows: Callable[[str], bool]) -> dict[str, bytes]:
    """Those files, and the modules in `root` that they import and that it `follows`."""
    files: dict[str, bytes] = {}
    waiting, met, size = list(paths), set[str](), 0
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(root).as_posix()) in files:
            continue
        if (size := size + path.stat().st_size) > MOST_BYTES:
            raise ValueError(f"with {name}, the source passes the limit of {MOST_BYTES:,} bytes")
        files[name] = path.read_bytes()
        for module in _imports(files[name]) - met:
            met.add(module)
            if (beside := _files_of(root, module)) and follows(module):
                waiting += beside
    return files


def _parsed(text: bytes) -> ast.Module:
    """Empty if it is not Python. It will fail when it is run, and say why."""
    unreadable = contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError)
    with warnings.catch_warnings(action="ignore"), unreadable:
        return ast.parse(text)
    return ast.Module([], [])


def _imports(text: bytes) -> set[str]:
    names = []
    for node in ast.walk(_parsed(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _main_file(files: dict[str, bytes]) -> str:
    """Of a folder's files, the one that defines the agent."""
    if len(files) == 1:
        return next(iter(files))
    trees = {name: _parsed(text) for name, text in sorted(files.items())}
    for function in ("make", "learn", "train"):
        found = [
            name
            for name, tree in trees.items()
            if any(isinstance(n, ast.FunctionDef) and n.name == function for n in ast.walk(tree))
        ]
        if len(found) > 1:
            raise ValueError(f"{' and '.join(found)} each define {function}. Keep one")
        if found:
            return found[0]
    raise ValueError(f"none of its files is valid Python with {_WANTED}")


def _run_file(path: Path) -> ModuleType:
    loader = SourceFileLoader("submission", str(path))
    spec: Any = importlib.util.spec_from_loader(loader.name, loader)
    sys.modules[loader.name] = module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _agent_in(module: ModuleType) -> Any:
    """As a factory that takes `env` and `seed`, whether or not the agent has a use for the seed."""
    own = {
        name: value
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    }
    classes = {
        kind
        for kind in own.values()
        if inspect.isclass(kind) and hasattr(kind, "learn") and hasattr(kind, "predict")
    }
    last = [kind for kind in classes if not classes & {*kind.__subclasses__()}]
    if "make" not in own and len(last) > 1:
        names = " and ".join(sorted(kind.__name__ for kind in last))
        raise NoAgent(f"it has several agents, {names}. Add make(env, seed), to return one")
    found: Any = own.get("make") or next(iter(last), None) or own.get("train")
    if found is None:
        raise NoAgent(f"it has no agent: {_WANTED}")
    seeds = [name for name in inspect.signature(found).parameters if "seed" in name]

    def factory(env: Any, seed: int, **settings: Any) -> Any:
        return found(env, **dict.fromkeys(seeds[:1], seed) | settings)

    for name in filter(lambda name: hasattr(found, name), _ATTRIBUTES):
        setattr(factory, name, getattr(found, name))
    return factory


def _holds(path: Path, text: bytes) -> bool:
    return path.is_file() and path.read_bytes() == text
