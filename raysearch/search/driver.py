"""One way through: prepare, search, finals, test, with MLflow alongside."""

from collections.abc import Iterable
from dataclasses import asdict

from raysearch.cache import Cache
from raysearch.live import watching
from raysearch.runtime import Runtime
from raysearch.search.agenda import Agenda
from raysearch.search.coordinator import Coordinator
from raysearch.search.database import Database, database_errors
from raysearch.search.definition import has_results, open_study, refusal
from raysearch.search.study import Study
from raysearch.settings import Settings
from raysearch.signals import stopping_on_signals
from raysearch.spec.spec import Spec
from raysearch.tracking.mirror import Mirror
from raysearch.trainable import Fields, Prepared

LOCK_WAIT_SECONDS = 2  # `show` takes the lock for an instant


def prepare(spec: Spec, variants: Iterable[Fields], settings: Settings, runtime: Runtime | None) -> dict[str, Prepared]:
    cache = Cache(settings.cache, settings.data, runtime, spec.document.folder)
    return {data.model_dump_json(): spec.trainable.prepare(data, cache) for data in variants}


def prepare_only(spec: Spec, settings: Settings) -> None:
    with stopping_on_signals(), Runtime(settings, spec.code) as runtime:
        prepare(spec, spec.every_data(), settings, runtime)


def run_search(spec: Spec, name: str, settings: Settings, retry_failed: bool, seconds: float | None) -> None:
    with stopping_on_signals(), database_errors(), Database(settings, name).locked(LOCK_WAIT_SECONDS):
        study = open_study(settings, name, spec)
        agenda = Agenda(spec, study, retry_failed, seconds)
        with Mirror(study) as mirror, Runtime(settings, spec.code) as runtime:
            coordinator = Coordinator(spec, study, agenda, mirror.notice)
            if coordinator.is_done():
                return
            study.set("outcome", None)
            mirror.start()
            if not runtime.is_local:
                runtime.start()  # which checks the storage, before any work
            prepare_for(coordinator, runtime)
            coordinator.code_folder = runtime.workers_code_folder
            runtime.start()  # before Tune is imported, which reads the settings that this makes
            from raysearch.search.searcher import run_on_tune

            try:
                with watching(coordinator) as refresh:
                    run_on_tune(coordinator, runtime, refresh)
            finally:
                if coordinator.stage != "done":
                    coordinator.book_time()


def prepare_for(coordinator: Coordinator, runtime: Runtime | None) -> None:
    spec, study = coordinator.spec, coordinator.study
    records = [*coordinator.agenda.finished, *study.running.values()]
    variants = {
        data.model_dump_json(): data for data in [*spec.every_data(), *(spec.data_of(r.config) for r in records)]
    }
    try:
        coordinator.prepared = prepare(spec, variants.values(), study.settings, runtime)
    finally:
        coordinator.book_time("prepare")
    _store_prepared(study, coordinator.prepared, has_results(study, records))


def _store_prepared(study: Study, prepared: dict[str, Prepared], must_match: bool) -> None:
    stored = study.attributes.get("prepared", {})
    for data in stored.keys() & prepared.keys():
        if must_match and stored[data]["fingerprint"] != prepared[data].fingerprint:
            raise refusal(study, "its data or model is not what its trials ran on")
    study.set("prepared", stored | {data: asdict(value) for data, value in prepared.items()})
