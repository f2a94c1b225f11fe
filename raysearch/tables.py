"""Results as text. Whatever a user wrote is shown, never interpreted."""

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from raysearch.console import duration, printable
from raysearch.spec.space import as_text

if TYPE_CHECKING:
    from raysearch.result import Result
    from raysearch.search.record import Record


def short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else as_text(value)


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {short(value)}" for name, value in values.items())


def with_interval(score: Mapping[str, Any] | None) -> str:
    if not score:
        return ""
    return f"{short(score['value'])} ({short(score['low']) or '?'} to {short(score['high']) or '?'})"


def table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> Table:
    built = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        built.add_column(_text(heading), overflow="fold")
    for row in rows:
        built.add_row(*(_text(short(cell)) for cell in row))
    return built


def varying(records: Sequence[Record]) -> list[str]:
    """The params worth a column."""
    names = dict.fromkeys(name for record in records for name in record.config)
    return [name for name in names if len({as_text(record.config.get(name)) for record in records}) > 1]


def trial_table(records: Sequence[Record], metrics: Sequence[str], params: Sequence[str]) -> Table:
    rows = ([r.number, r.state, *map(r.metrics.get, metrics), *map(r.config.get, params)] for r in records)
    return table(["trial", "state", *metrics, *(name.replace("_", " ") for name in params)], rows)


def search_table(results: Sequence[Result]) -> Table:
    def row(result: Result) -> list[str]:
        metric, best = result.objectives[0].metric, result.best
        score = describe({metric: best["metrics"][metric]}) if best else ""
        return [result.name, result.state, counts(record.state for record in result.records), score]

    return table(["your search", "state", "trials", "best"], map(row, results))


def counts(states: Iterable[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in sorted(Counter(states).items())) or "no trials yet"


def failures(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Failed trials by cause: the last line of the reason, commonest first."""
    causes: dict[str, list[Record]] = {}
    for record in (record for record in records if record.state == "failed"):
        causes.setdefault((record.reason or "unknown").splitlines()[-1].partition(" at step ")[0], []).append(record)
    return dict(sorted(causes.items(), key=lambda cause: -len(cause[1])))


def overview(result: Result) -> RenderableType:
    summary, metrics = result.summary(), [objective.metric for objective in result.objectives]
    parts: list[RenderableType] = [
        _text(f"{result.name}: {result.state}; {counts(r.state for r in result.records)}", "bold")
    ]
    if best := summary["best"]:
        title, scores = (
            "Winner" if result.finalists else "Best so far",
            {name: best["metrics"][name] for name in metrics},
        )
        parts += [
            _text(f"\n{title}: trial {best['number']}, {describe(scores)}"),
            _text(f"  {describe(best['params'])}"),
        ]
    if summary["finals"]:
        rows = ([f["number"], len(f["runs"]), *map(f["mean"].get, metrics)] for f in summary["finals"])
        parts += ["", table(["finalist", "fresh seeds", *(f"mean {name}" for name in metrics)], rows)]
    if summary["front"]:
        front = [result.records[trial["number"]] for trial in summary["front"]]
        parts += [_text("\nPareto front:"), trial_table(front, metrics, varying(front))]
    if result.test:
        scored = [("winner", result.test), *result.baselines.items()]
        rows = ([name, *(with_interval(scores.get(metric)) for metric in result.test)] for name, scores in scored)
        parts += [_text(f"\nTest, with 95% intervals (n = {max(s['n'] for s in result.test.values())}):")]
        parts += [table(["", *result.test], rows)]
    parts += [_text(f"\n{len(failed)} failed: {cause}") for cause, failed in list(failures(result.records).items())[:5]]
    seconds = ", ".join(f"{stage} {duration(spent)}" for stage, spent in summary["seconds"].items())
    return Group(*parts, "", *map(_text, result.notes), _text(f"Time: {seconds or 'none yet'}"))


def write_csv(rows: Sequence[Mapping[str, Any]], stream: TextIO) -> None:
    flat = [
        {
            **{name: value for name, value in row.items() if not isinstance(value, dict)},
            **{f"{part}.{name}": value for part in ("params", "metrics") for name, value in row[part].items()},
        }
        for row in rows
    ]
    columns = list(dict.fromkeys(name for row in flat for name in row))
    csv.writer(stream).writerows([map(_cell, columns), *([_cell(row.get(name)) for name in columns] for row in flat)])


def _cell(value: Any) -> str:
    """A spreadsheet runs text that starts like a formula, unless it starts with an apostrophe."""
    text = "" if value is None else printable(as_text(value))
    return f"'{text}" if isinstance(value, str) and text.lstrip().startswith(("=", "+", "-", "@")) else text


def _text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)
