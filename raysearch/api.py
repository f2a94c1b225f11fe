"""raysearch from Python. The commands call these too."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raysearch.errors import InputError, RaysearchError
from raysearch.settings import Settings
from raysearch.storage import Location

if TYPE_CHECKING:
    from raysearch.result import Result
    from raysearch.spec.spec import Spec

Search = str | Path | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def tune(
    search: Search,
    *,
    name: str | None = None,
    trials: int | None = None,
    time: str | float | None = None,
    data: str | Path | None = None,
    set: Overrides = (),
    retry_failed: bool = False,
    home: str | Path | None = None,
) -> Result:
    """Runs, resumes or extends a search: a built-in name, a file, or a file's content as a dict.

    `set` changes keys of the file, as in `{"params.tries": 10}` or `["params.tries=10"]`.
    """
    spec, seconds = read_search(search, set, trials, data), None if time is None else read_seconds(time)
    if name is None and isinstance(search, Mapping):
        raise InputError("a search that is given as a dict needs a name")
    name = name or Path(str(search)).stem
    from raysearch.search.driver import run_search

    run_search(spec, name, Settings.from_environment(home, data), retry_failed, seconds)
    result = load(name, home=home)
    if result.best is None:
        reasons = [record.reason for record in result.records if record.reason]
        raise RaysearchError(
            f"no trial of {name} completed" + (f". The first failed with:\n{reasons[0]}" if reasons else "")
        )
    return result


def load(name: str, *, home: str | Path | None = None) -> Result:
    """What a search has found, whether it has finished or not."""
    from raysearch.result import Result
    from raysearch.search.database import database_errors
    from raysearch.search.study import Study

    with database_errors():
        return Result(Study.open(Settings.from_environment(home), name))


def report(name: str, *, output: str | Path | None = None, home: str | Path | None = None) -> Path:
    """Writes a search's HTML report, and attaches it to its parent run in MLflow."""
    result = load(name, home=home)
    from raysearch.console import say
    from raysearch.reporting.page import render
    from raysearch.tracking.runs import attach

    file = Path(output).absolute() if output else result.store.settings.home / "searches" / name / "report.html"
    Location(str(file)).write(render(result).encode())
    try:
        attach(result.store, file)
    except Exception as error:  # the report is what was asked for
        say(f"The report could not be attached in MLflow: {error!s:.300}")
    return file


def read_search(
    search: Search, overrides: Overrides, trials: int | None = None, data: str | Path | None = None
) -> Spec:
    from raysearch.spec.document import read_document
    from raysearch.spec.spec import check_document

    document = read_document(search, [overrides] if isinstance(overrides, str) else overrides)
    if trials is not None:
        document.overlay({"trials": trials}, "--trials")
    if data is not None and Path(data).is_file():
        document.overlay({"data": {"dataset": str(Path(data).resolve())}}, "--data")
    return check_document(document)


def read_seconds(time: str | float) -> float:
    text, part = str(time).lower().replace(" ", ""), r"(\d+(?:\.\d+)?)([smhd]|$)"
    seconds = sum(float(number) * UNIT_SECONDS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or not seconds:
        raise InputError(f"--time {time}: write a duration above zero, such as 90s, 30m or 1h30m")
    return seconds
