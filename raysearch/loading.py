"""Finds a trainable by its import path, and tells when its code has changed."""

import ast
import inspect
import pkgutil
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

from raysearch.errors import InputError
from raysearch.identity import digest
from raysearch.trainable import FunctionTrainable, Trainable

SERVICE_FOLDER = str(Path(__file__).parent)


def add_to_path(folder: str | None) -> None:
    if folder and (absolute := str(Path(folder).absolute())) not in sys.path:
        sys.path.insert(0, absolute)


def load_trainable(path: str, code_folder: str | None) -> Trainable:
    add_to_path(code_folder)
    if path.startswith("__main__:"):
        raise InputError("trainable: workers cannot import __main__; move the trainable to a module of its own")
    try:
        found = pkgutil.resolve_name(path)
    except Exception as error:
        raise InputError(f"trainable: cannot import {path}\n{users_traceback(error)}") from error
    if inspect.isclass(found) and issubclass(found, Trainable):
        return found()
    if inspect.isclass(found) or not callable(found):
        raise InputError(f"trainable: {path} must be a function or a subclass of raysearch.Trainable")
    return FunctionTrainable(found)


def fingerprint(path: str, trainable: Trainable) -> str:
    """The trainable's `version`, or else its code and the code beside it that it imports, comments aside."""
    if trainable.version is not None:
        return f"version {trainable.version}"
    return f"code {digest(sorted(_sources(path).values()))[:12]}"


@dataclass(frozen=True)
class Code:
    """The modules of a user's own that must travel with their trainable."""

    folder: str | None
    files: list[str]

    @classmethod
    def of(cls, path: str, folder: str | None) -> Code:
        module = Path(inspect.getfile(sys.modules[path.partition(":")[0]]))
        is_own = folder is not None and module.is_relative_to(folder) and "site-packages" not in module.parts
        files = [file for file in _sources(path) if not file.is_relative_to(SERVICE_FOLDER)] if is_own else []
        return cls(folder, [str(file.relative_to(folder or "")) for file in files if file.is_relative_to(folder or "")])


def _sources(path: str) -> dict[Path, str]:
    module = sys.modules[path.partition(":")[0]]
    file = Path(inspect.getfile(module))
    trees: dict[Path, str] = {}
    _collect(file, file.parents[module.__name__.count(".") + (file.stem == "__init__")], trees)
    return trees


def _collect(file: Path, root: Path, trees: dict[Path, str]) -> None:
    if file in trees or not file.is_file():
        return
    tree = ast.parse(file.read_bytes())
    trees[file] = ast.unparse(tree)
    installed = root.name == "site-packages"
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1] if node.level else root
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        else:
            continue
        for target in (base.joinpath(*name.split(".")) for name in names):
            # An installed trainable's neighbours are all the other libraries.
            if not installed or target.is_relative_to(root / file.relative_to(root).parts[0]):
                _collect(target.with_suffix(".py"), root, trees)
                _collect(target / "__init__.py", root, trees)


def users_traceback(error: BaseException) -> str:
    """The traceback without the service's own frames."""
    report = traceback.TracebackException.from_exception(error)
    hidden = (SERVICE_FOLDER + "/", "<frozen", pkgutil.__file__, str(Path(pkgutil.__file__).with_name("importlib")))
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(hidden)]
    return "".join(report.format()).rstrip()
