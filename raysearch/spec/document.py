"""Reads a search file, the files that it extends and `--set`, remembering where each value came from."""

import difflib
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from raysearch.errors import InputError

Key = tuple[str, ...]
OBJECTIVE_KEYS = ("maximize", "minimize")
DOMAIN_KEYS = {"values", "min", "max", "log", "step", "when"}


@dataclass
class Document:
    origin: str
    content: dict[str, Any] = field(default_factory=dict)
    sources: dict[Key, str] = field(default_factory=dict)
    code_folder: str | None = None  # of the file that names the trainable

    @property
    def folder(self) -> Path | None:
        """Of the search file, if it is a user's."""
        return Path(self.origin).parent if Path(self.origin).is_absolute() else None

    def error(self, key: Sequence[object], problem: str) -> InputError:
        path = tuple(map(str, key))
        touching = (
            origin for known, origin in reversed(self.sources.items()) if known[: len(path)] == path[: len(known)]
        )
        source = next(touching, self.origin)  # the last to set the key, a part of it, or what holds it
        return InputError(f"{source}: {'.'.join(path)}{problem}")

    def wrong(self, key: Sequence[object], value: Any, rule: str) -> InputError:
        return self.error(key, f" = {json.dumps(value, default=str, ensure_ascii=False):.200}: {rule}")

    def unknown(self, key: Sequence[object], known: Iterable[str]) -> InputError:
        return self.error(key, f" is not a known key{nearest(str(key[-1]), known)}")

    def overlay(self, changes: Mapping[str, Any], source: str) -> None:
        if any(key in changes for key in OBJECTIVE_KEYS):
            self.content = {key: value for key, value in self.content.items() if key not in OBJECTIVE_KEYS}
        self._merge(self.content, changes, (), source)

    def _merge(self, base: dict[str, Any], changes: Mapping[str, Any], path: Key, source: str) -> None:
        for key, value in changes.items():
            here = (*path, str(key))
            if value is None and len(here) == 1 and key in ("data", "params"):
                continue  # a heading with nothing under it
            if isinstance(value, dict) and isinstance(base.get(key), dict) and not _stands_alone(here, value):
                self._merge(base[key], value, here, source)
            else:
                base[key] = value
                self.sources = {known: origin for known, origin in self.sources.items() if known[: len(here)] != here}
                self.sources[here] = source


def _stands_alone(path: Key, value: dict[str, Any]) -> bool:
    """A whole domain or pruning rule replaces the inherited one; a part of one, such as a new `max`, amends it."""
    if path == ("prune",):
        return any(key in value for key in OBJECTIVE_KEYS)
    return len(path) == 2 and ("values" in value or {"min", "max"} <= value.keys())


def nearest(word: str, known: Iterable[str]) -> str:
    known = sorted(known)
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f"; did you mean {close[0]}?" if close else f"; choose from: {', '.join(known) or '(none)'}"


def built_in_searches() -> dict[str, Path]:
    files = sorted(Path(str(resources.files("search_spaces"))).glob("*.yaml"))
    return {file.stem: file for file in files}


def read_document(search: str | Path | Mapping[str, Any], overrides: Sequence[str] | Mapping[str, Any]) -> Document:
    if isinstance(search, Mapping):
        document = Document("the search")
        _apply(document, _as_json(dict(search), document.origin), document.origin, Path.cwd(), ())
    else:
        file, origin = _locate(str(search), Path.cwd())
        document = Document(origin)
        _apply_file(document, file, origin, ())
    for key, value in overrides.items() if isinstance(overrides, Mapping) else map(_parse_setting, overrides):
        change = _as_json(value, f"--set {key}")
        for part in reversed(key.split(".")):
            change = {part: change}
        document.overlay(change, "--set")
    return document


def dump(content: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(dict(content), text)
    return text.getvalue()


def _locate(search: str, folder: Path) -> tuple[Path, str]:
    built_in = built_in_searches()
    if search in built_in:
        return built_in[search], search
    file = (folder / Path(search).expanduser()).resolve()
    if not file.is_file():
        raise InputError(f"{search} is neither a file nor a built-in search{nearest(search, built_in)}")
    return file, str(file)


def _apply_file(document: Document, file: Path, source: str, parents: tuple[Path, ...]) -> None:
    if file in parents:
        raise InputError(f"{source}: extends leads back to this file")
    try:
        content = _parse(file.read_bytes(), source)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error
    if not isinstance(content, dict):
        raise InputError(f"{source}: a search file is a YAML mapping, with keys such as trainable and params")
    _apply(document, content, source, file.parent, (*parents, file))


def _apply(document: Document, content: dict[str, Any], source: str, folder: Path, parents: tuple[Path, ...]) -> None:
    if (parent := content.pop("extends", None)) is not None:
        try:
            located = _locate(str(parent), folder)
        except InputError as error:
            raise InputError(f"{source}: extends: {error}") from None
        _apply_file(document, *located, parents)
    if "trainable" in content and source not in built_in_searches():
        document.code_folder = str(folder)
    document.overlay(content, source)


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {setting}: write KEY=VALUE, as in --set params.tries=10")
    return key.strip(), _parse(text, f"--set {setting}")


def _parse(text: bytes | str, source: str) -> Any:
    try:
        return _as_json(YAML(typ="safe", pure=True).load(text), source)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line, problem = f", line {mark.line + 1}" if mark else "", getattr(error, "problem", None) or error
        raise InputError(f"{source}{line}: not valid YAML: {problem}") from error


def _as_json(content: Any, source: str) -> Any:
    """The study stores JSON, so values take that shape at once. A date or a path becomes its text."""
    try:
        return json.loads(json.dumps(content, default=str, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: only text, finite numbers, lists and mappings are allowed: {error}") from error
