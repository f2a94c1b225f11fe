"""Opens a search's study, making sure that its old trials mean what new ones will."""

import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from typing import Any

from raysearch.console import say
from raysearch.errors import InputError
from raysearch.loading import fingerprint
from raysearch.search.record import Record
from raysearch.search.study import Study
from raysearch.settings import Settings
from raysearch.spec.space import DATA_PREFIX, as_text, same
from raysearch.spec.spec import Spec

LIBRARIES = ("raysearch", "ray", "optuna", "mlflow", "torch", "transformers", "datasets", "numpy", "pyarrow")


def open_study(settings: Settings, name: str, spec: Spec) -> Study:
    definition = {
        "id": uuid.uuid4().hex,
        "created": time.time(),
        "origin": spec.document.origin,
        "code_folder": spec.document.code_folder,
        "fingerprint": fingerprint(spec.file.trainable, spec.trainable),
        "file": spec.document.content,
        "versions": _versions(),
    }
    study = Study.find(settings, name)
    if study is None:
        return Study.create(settings, name, definition, spec.objectives)
    records = list(study.records())
    changes = list(_changes(study, records, spec, definition))
    if not has_results(study, records) and (changes or (records and all(r.state == "failed" for r in records))):
        if records:
            say(f"No trial of {name} gave a result, so it starts afresh.")
        study.folder.remove()
        return Study.create(settings, name, definition, spec.objectives)
    if changes:
        raise refusal(study, changes[0])
    if study.definition["origin"] != definition["origin"]:
        say(f"{name} was last run from {study.definition['origin']}; nothing that matters differs, so it goes on.")
    study.definition.update({key: definition[key] for key in ("origin", "code_folder", "file")})
    study.set("search", study.definition)
    return study


def has_results(study: Study, records: list[Record]) -> bool:
    """Whether starting afresh would lose anything. A trial's files may be hours of training."""
    return any(record.state in ("complete", "pruned") for record in records) or bool(
        any(record.state == "running" for record in records) and study.folder.sizes()
    )


def refusal(study: Study, change: str) -> InputError:
    return InputError(
        f"cannot resume {study.name} (from {study.definition['origin']}): {change}.\n"
        f"Undo the change, or start anew with --name; `--set warm_start={study.name}` tries this one's best first."
    )


def _changes(study: Study, records: list[Record], spec: Spec, new: dict[str, Any]) -> Iterator[str]:
    """Wider ranges, more choices, and other trials, samplers, pruning or finals leave old trials valid."""
    old = study.definition
    if old["file"]["trainable"] != new["file"]["trainable"]:
        yield f"the trainable was {old['file']['trainable']} and is now {new['file']['trainable']}"
    if old["fingerprint"] != new["fingerprint"]:
        yield f"the trainable has been edited ({old['fingerprint']}, now {new['fingerprint']})"
    if study.objectives != spec.objectives:
        was = ", ".join(f"{objective.direction} {objective.metric}" for objective in study.objectives)
        yield f"the objective was to {was}"
    if old["file"].get("seed", 0) != spec.file.seed:
        yield f"the seed was {old['file'].get('seed', 0)} and is now {spec.file.seed}"
    defaults = {name: field.default for name, field in spec.trainable.Params.model_fields.items()}
    data_defaults = {name: field.default for name, field in spec.trainable.Data.model_fields.items()}
    searched = {dimension.name for dimension in spec.space.dimensions}
    for name, default in data_defaults.items():
        was, now = (file.get("data", {}).get(name, default) for file in (old["file"], new["file"]))
        # A fixed value that is now searched is not in the old trials' configurations, so it counts as a change.
        if was != now and not (isinstance(was, dict) and DATA_PREFIX + name in searched):
            yield f"data.{name} was {as_text(was)} and is now {as_text(now)}"
    for record in (record for record in records if "point" not in record.origin):
        values = defaults | record.config
        governing = {dimension.name: dimension.domain for dimension in spec.space.active(values)}
        for name in [*governing, *record.config]:
            value = values.get(name)
            if not (value in governing[name] if name in governing else same(value, defaults.get(name))):
                yield f"trial {record.number} has {name} = {as_text(value)}, which the search file no longer allows"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
