"""Finds a trainable by its import path, and tells when its code has changed."""

import ast
import inspect
import pkgutil
import sys
import traceback
from pathlib import Path

from raysearch.errors import InputError
from raysearch.identity import digest
from raysearch.trainable import FunctionTrainable, Trainable

SERVICE_FOLDER = str(Path(__file__).parent)


def add_to_path(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.insert(0, folder)


def load_trainable(path: str, code_folder: str | None) -> Trainable:
    add_to_path(code_folder)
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
    module = sys.modules[path.partition(":")[0]]
    file = Path(inspect.getfile(module))
    root = file.parents[module.__name__.count(".") + (file.stem == "__init__")]
    trees: dict[Path, str] = {}
    _collect(file, root, trees)
    return f"code {digest(sorted(trees.values()))[:12]}"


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
