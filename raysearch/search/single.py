"""One trial in this process, without Ray and without a record, so that breakpoints work."""

import tempfile

from raysearch.console import say
from raysearch.errors import InputError, RaysearchError
from raysearch.identity import seed_from
from raysearch.loading import fingerprint
from raysearch.result import Result
from raysearch.search.cohort import Aborted, Cohort, Ended, Event, Member, Reported
from raysearch.search.driver import prepare
from raysearch.search.proposer import Proposer
from raysearch.search.runner import Runner
from raysearch.settings import Settings
from raysearch.spec.space import Config
from raysearch.spec.spec import Spec, check_document
from raysearch.storage import Location
from raysearch.tables import describe
from raysearch.trial import Metrics


def run_first(spec: Spec, settings: Settings) -> Metrics:
    proposer = Proposer(spec, [])
    config = proposer.complete(spec.points[0]) if spec.points else proposer.propose()
    return run_here(spec, config or {}, seed_from(spec.file.seed, 0), settings)


def run_again(result: Result, number: int, settings: Settings) -> Metrics:
    if not 0 <= number < len(result.records):
        raise InputError(f"{result.name} has no trial {number}; it has {len(result.records)}, counted from 0")
    record, spec = result.records[number], check_document(result.document)
    if fingerprint(spec.file.trainable, spec.trainable) != result.store.definition["fingerprint"]:
        say(f"{spec.file.trainable} has been edited since the search, so the result may differ.")
    say(f"In the search, trial {number} was {record.state}: {describe(record.metrics)}")
    return run_here(spec, record.config, record.seed, settings)


def run_here(spec: Spec, config: Config, seed: int, settings: Settings) -> Metrics:
    say(f"One trial, with seed {seed}: {describe(config)}")
    prepared = prepare(spec, [spec.data_of(config)], settings, None)
    results = []

    def on_event(event: Event) -> None:
        if isinstance(event, Aborted):
            raise event.error
        if isinstance(event, Reported):
            say(f"step {event.point.step}: {describe(event.point.metrics)}")
        if isinstance(event, Ended):
            results.append(event)

    with tempfile.TemporaryDirectory() as scratch:
        member = Member(("search", 0), spec.params_of(config), next(iter(prepared)), seed, Location(scratch))
        objectives = [objective.metric for objective in spec.objectives]
        cohort = Cohort(spec.file.trainable, spec.document.code_folder, settings.cache, prepared, objectives, [member])
        Runner(debug=True).run(cohort, on_event)
    if results[0].state == "failed":
        raise RaysearchError(f"the trial failed: {results[0].reason}")
    return results[0].metrics
