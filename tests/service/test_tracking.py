"""The embedded store's bulk writer against MLflow's own client."""

from dataclasses import replace
from pathlib import Path

from raysearch.tracking.runs import Runs
from tests.support.running import search_here, toy


def everything_in(runs):
    found = {}
    for run in runs.client.search_runs([runs.experiment], "tags.state != ''"):
        run_id, info = run.info.run_id, run.info
        tags = {name: value for name, value in run.data.tags.items() if value != runs.parent}
        history = {
            name: sorted((m.step, m.timestamp, repr(m.value)) for m in runs.client.get_metric_history(run_id, name))
            for name in run.data.metrics
        }
        folder = Path(info.artifact_uri.removeprefix("file://"))
        files = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.bin")}
        latest = {name: repr(value) for name, value in run.data.metrics.items()}
        about = info.status, info.start_time, info.end_time, info.user_id, info.lifecycle_stage
        found[info.run_name] = about, tags, run.data.params, latest, history, files
    return found


def test_runs_written_in_bulk_equal_the_clients(tmp_path):
    result = search_here(toy("Awkward", sampler="random", prune=False))
    assert {"complete", "failed"} <= {record.state for record in result.records}
    study, written = result.store, []
    for uri in (None, f"sqlite:///{tmp_path}/plain.db"):
        study.settings = replace(study.settings, tracking_uri=uri)
        runs = Runs(study)
        runs.write_trials(result.records)
        written.append(everything_in(runs))
    assert len(written[0]) == 12 and written[0] == written[1]
    assert all(files and history for *_, history, files in written[0].values())
