"""Fills the report's template."""

import base64
import shlex
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import stdev
from typing import Any

import jinja2

from raysearch import tables
from raysearch.console import duration, printable
from raysearch.errors import InputError
from raysearch.loading import load_trainable
from raysearch.reporting import analysis, plots
from raysearch.result import Result
from raysearch.search.finals import ranked
from raysearch.spec.document import dump
from raysearch.spec.domains import FieldChecker, read_space
from raysearch.trainable import AnyFields

BEST_LISTED = 10
BEST_FOR_EDGES = 5


def render(result: Result) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
    )
    environment.filters |= {
        "short": tables.short,
        "interval": tables.with_interval,
        "duration": duration,
        "quote": shlex.quote,
    }
    environment.filters["png"] = lambda content: "data:image/png;base64," + base64.b64encode(content).decode()
    with warnings.catch_warnings(action="ignore"):  # such as about glyphs that the font lacks
        return environment.get_template("page.html").render(_content(result))


def _content(result: Result) -> dict[str, Any]:
    objective, document = result.objectives[0], result.document
    try:
        trainable = load_trainable(document.content["trainable"], document.code_folder)
        checkers = FieldChecker(document, trainable.Data), FieldChecker(document, trainable.Params)
        space = read_space(document, *checkers)
    except InputError:  # a laptop may lack the code of a cluster's search
        checkers = FieldChecker(document, AnyFields), FieldChecker(document, AnyFields)
        space = read_space(document, *checkers)
    records, best = analysis.scored(result.records, objective), ranked(result.records, result.objectives)
    winner, varying = result.best and result.best["number"], tables.varying(records)
    shares = analysis.importance(records, objective, varying)

    pictures = {}
    if best:
        pictures["progress"] = plots.progress(records, objective, winner)
        if shares:
            pictures["importance"] = plots.importance(shares)
        if varying:
            pictures["effects"] = plots.effects(records, objective, winner, space, list(shares) or varying)
        if any(len(record.curve) > 1 for record in records):
            pictures["curves"] = plots.curves(records, objective.metric, winner)
        if len(result.objectives) > 1:
            pictures["front"] = plots.front(
                records, result.objectives, [trial["number"] for trial in result.front], winner
            )
    worker_seconds = defaultdict[str, float](float)
    for record in [*result.records, *(run for finalist in result.finalists for run in finalist.runs)]:
        worker_seconds[f"{record.state} trials" if record.stage == "search" else "finals runs"] += record.seconds
    finals = [
        {
            "number": f.trial.number,
            "own": f.trial.metrics[objective.metric],
            "mean": f.mean[objective.metric],
            "runs": runs,
            "spread": stdev(runs) if len(runs) > 1 else None,
        }
        for f in result.finalists
        if (runs := [run.metrics[objective.metric] for run in f.completed])
    ]
    enough = len(best) >= 2 * BEST_FOR_EDGES
    return {
        "summary": result.summary(),
        "definition": result.store.definition,
        "objectives": result.objectives,
        "counts": tables.counts(record.state for record in result.records),
        "finals": finals,
        "verdict": analysis.seed_noise_verdict(result.finalists, objective),
        "edges": analysis.edges(space, best[:BEST_FOR_EDGES], checkers[1], document.content.get("params", {}))
        if enough
        else [],
        "best": best[:BEST_LISTED],
        "varying": varying,
        "pictures": pictures,
        "own_pictures": {Path(n).stem: c for n, c in result.winner_files().items() if n.endswith(".png") and c},
        "failures": tables.failures(result.records),
        "worker_seconds": {part: seconds for part, seconds in worker_seconds.items() if seconds},
        "search_file": dump(document.content),
    }
