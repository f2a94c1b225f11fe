"""The commands: parse, call, print. Imports wait until a command needs them, so that `--help` is quick."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from raysearch import api
from raysearch.errors import InputError, RaysearchError, Stopped
from raysearch.settings import Settings
from raysearch.storage import Location


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except RaysearchError as error:
            _exit(f"error: {error}", error.exit_status)
        except Stopped as stop:
            _exit("Stopped. Run the same command to resume.", stop.exit_status)


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
Search = Annotated[str, typer.Argument(help="A built-in search (see `raysearch list`) or a YAML file.")]
Name = Annotated[str, typer.Argument(help="A search's name.")]
Home = Annotated[Path | None, typer.Option(help="Where state lives. Default: RAYSEARCH_HOME, or ~/.raysearch.")]
Data = Annotated[Path | None, typer.Option(help="A folder of local data sets, or a file of your own.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=YAML", help="Change a key: params.tries=10.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.callback()
def options(home: Home = None) -> None:
    """Hyperparameter search on Ray that resumes after any kill and ends in a tested winner."""
    if home:
        os.environ["RAYSEARCH_HOME"] = str(home)


@app.command()
def tune(
    search: Search,
    name: Annotated[str | None, typer.Option(help="Default: SEARCH's stem.")] = None,
    trials: Annotated[int | None, typer.Option(help="How many in all; a higher number extends the search.")] = None,
    time: Annotated[str | None, typer.Option(help="Start no trial after this long, such as 30m.")] = None,
    data: Data = None,
    settings: Set = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the search and print it; run nothing.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Run one trial in this process, without Ray.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run the failed trials again.")] = False,
    home: Home = None,
) -> None:
    """Run, resume or extend a search."""
    if dry_run:
        from raysearch.console import printable
        from raysearch.spec.document import dump

        print(printable(dump(api.read_search(search, settings or [], trials, data).document.content)), end="")
    elif debug:
        from raysearch.search.single import run_first

        _print_json(
            run_first(api.read_search(search, settings or [], data=data), Settings.from_environment(home, data))
        )
    else:
        from raysearch.tables import overview

        arguments: dict[str, Any] = {"name": name, "trials": trials, "time": time, "data": data, "home": home}
        _print(overview(api.tune(search, set=settings or [], retry_failed=retry_failed, **arguments)))


@app.command()
def prepare(search: Search, data: Data = None, settings: Set = None, home: Home = None) -> None:
    """Fill the cache that a search's trials read."""
    spec, places = api.read_search(search, settings or [], data=data), Settings.from_environment(home, data)
    from raysearch.search.driver import prepare_only

    prepare_only(spec, places)
    print(places.cache)


@app.command("list")
def list_searches(home: Home = None) -> None:
    """List the built-in searches, and your own with their state."""
    from raysearch.search.database import database_errors, search_names
    from raysearch.spec.document import built_in_searches, read_document
    from raysearch.tables import search_table, table

    built_in = ([name, read_document(name, []).content["description"]] for name in built_in_searches())
    _print(table(["built-in search", "what it does"], built_in))
    with database_errors():
        names = search_names(Settings.from_environment(home))
    if names:
        _print("", search_table([api.load(name, home=home) for name in names]))


@app.command()
def show(name: Name, as_json: AsJson = False, home: Home = None) -> None:
    """Show a search's progress, winner, test result and baselines."""
    from raysearch.tables import overview

    result = api.load(name, home=home)
    _print_json(result.summary()) if as_json else _print(overview(result))


@app.command()
def trials(
    name: Name,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    home: Home = None,
) -> None:
    """List every trial of a search."""
    from raysearch.tables import trial_table, varying, write_csv

    if as_json and as_csv:
        raise InputError("choose one of --json and --csv")
    result = api.load(name, home=home)
    if as_json:
        _print_json(result.trial_rows())
    elif as_csv:
        write_csv(result.trial_rows(), sys.stdout)
    else:
        _print(trial_table(result.records, [o.metric for o in result.objectives], varying(result.records)))


@app.command()
def report(
    name: Name,
    output: Annotated[Path | None, typer.Option(help="Default: report.html, beside the search's study.")] = None,
    home: Home = None,
) -> None:
    """Write one self-contained HTML file, attach it to the MLflow run, and print its path."""
    print(api.report(name, output=output, home=home))


@app.command()
def predict(name: Name, file: Annotated[Path, typer.Argument(help="New questions.")], home: Home = None) -> None:
    """Print the winner's answers as JSON Lines, in input order."""
    for answer in api.load(name, home=home).winner.stream(file):
        print(json.dumps(answer), flush=True)


@app.command()
def rerun(
    name: Name, trial: Annotated[int, typer.Argument(help="Its number.")], data: Data = None, home: Home = None
) -> None:
    """Run one trial again in this process, with its params and seed. Nothing is recorded."""
    from raysearch.search.single import run_again

    _print_json(run_again(api.load(name, home=home), trial, Settings.from_environment(home, data)))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write working examples of a trainable of your own, with their search files."""
    import shlex

    files = [file for file in Path(__file__).with_name("starter").iterdir() if file.is_file()]
    for taken in (path for path in (folder / file.name for file in files) if path.exists()):
        raise InputError(f"{taken} already exists; choose another folder")
    for file in files:
        Location(str(folder.absolute() / file.name)).write(file.read_bytes())
    search, name = shlex.quote(str(folder / "search.yaml")), shlex.quote(folder.resolve().name)
    print(f"Wrote {', '.join(sorted(file.name for file in files))} in {folder}. Next:")
    print(f"  raysearch tune {search} --name {name}\n  raysearch report {name}")


@app.command()
def delete(name: Name, yes: Yes = False, home: Home = None) -> None:
    """Delete a search: its trials, weights and MLflow runs. The cache stays."""
    from raysearch.housekeeping import delete_search

    trial_count = len(api.load(name, home=home).records)
    _confirm(f"Delete {name}, with its {trial_count} trials, their weights and their MLflow runs?", yes)
    delete_search(Settings.from_environment(home), name)


@app.command()
def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument()] = "show", yes: Yes = False, home: Home = None
) -> None:
    """Show the cache of prepared data, or clear it. Searches and winners stay."""
    from rich.filesize import decimal

    from raysearch.housekeeping import cache_entries, clear_cache
    from raysearch.tables import table

    settings = Settings.from_environment(home)
    entries = cache_entries(settings)
    total = decimal(sum(size for _, _, size in entries))
    if action == "show":
        _print(
            table(
                [f"{settings.cache}: {total}", "files", "size"], ([what, n, decimal(size)] for what, n, size in entries)
            )
        )
    else:
        _confirm(f"Remove {total} from {settings.cache}? Searches will prepare their data again.", yes)
        clear_cache(settings)


@app.command()
def ui(
    name: Annotated[str | None, typer.Argument(help="The search to open. Default: the latest.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: 5000, or the next free one.")] = None,
    home: Home = None,
) -> None:
    """Serve the MLflow UI, on this machine only."""
    from raysearch.tracking.ui import serve

    try:
        serve(Settings.from_environment(home), name, port)
    except Stopped as stop:  # there is nothing to resume
        sys.exit(stop.exit_status)


def main() -> None:
    gc.set_threshold(50_000)  # the default spends a fifth of the start-up collecting during imports
    try:
        app(prog_name="raysearch")
    finally:
        if "triton" not in sys.modules:  # it would print what is left uncollected as leaks
            gc.freeze()  # collecting at the exit takes seconds


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        typer.confirm(question, abort=True, err=True)


def _exit(message: str, status: int) -> None:
    from raysearch.console import say

    say(message)
    sys.exit(status)


def _print(*parts: Any) -> None:
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else 200)
    for part in parts:
        console.print(part)


def _print_json(content: Any) -> None:
    from raysearch.console import redact

    print(redact(json.dumps(content, indent=2)))
