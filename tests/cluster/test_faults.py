"""Whatever dies, the same command finishes with every trial exactly once."""

import json
import os
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest

import raysearch
from raysearch.api import read_search
from raysearch.search.driver import prepare
from raysearch.settings import Settings
from raysearch.storage import Location
from tests.support.running import ROOT, assert_each_trial_once, command, finish, start, wait_for
from tests.support.servers import program


def held_at(lab, stage, driver=None, nodes=1):
    (lab.gates / f"hold-{stage}").touch()
    driver = driver or start(*lab.tune, env=lab.cluster.env)
    wait_for(lambda: len(list(lab.gates.glob(f"in-{stage}-*"))) >= nodes, driver)
    return driver


def release(lab, stage):
    (lab.gates / f"hold-{stage}").unlink()


def test_extraction_on_both_workers_equals_one_process_even_for_two_searches_at_once(lab, tiny, tmp_path):
    changes = [
        f"data.model={tiny['t5']}",
        "data.precision=fp32",
        "params.layer=1",
        "data.train=200",
        "data.validation=64",
        "data.test=64",
    ]
    drivers = [
        start("prepare", "ccs-demo", *(f"--set={change}" for change in changes), env=lab.cluster.env) for _ in range(2)
    ]
    for driver in drivers:
        finish(driver)
    spec, shared = read_search("ccs-demo", changes), Settings.from_environment()
    alone = Settings(tmp_path, Location(str(tmp_path)), None, None, None)
    (prepared,) = prepare(spec, spec.every_data(), alone, None).values()
    for name in (name for split in ("train", "validation", "test") for name in prepared.files[split]):
        ours, theirs = (
            pq.read_table((place.cache / name).open())["layer_3"].combine_chunks().to_numpy_ndarray()
            for place in (shared, alone)
        )
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_the_driver_is_killed_in_each_stage_and_files_are_cut_short(lab):
    storage, logs = Settings.from_environment().storage, ""
    for stage in ("prepare", "search", "finals", "test"):
        driver = held_at(lab, stage, nodes=2 if stage == "prepare" else 1)  # shards land on both workers
        if stage == "search":
            assert "another process" in command(*lab.tune, env=lab.cluster.env, status=1).stderr
        driver.kill()
        logs += finish(driver, -9).stderr
        if stage == "search":
            study = raysearch.load(lab.name).store
            shard = storage / next(name for name in storage.sizes() if name.endswith(".parquet"))
            checkpoints = [
                study.folder_of(record.key) / ".checkpoint" for record in study.records() if record.state == "running"
            ]
            cut = [file for file in (shard, *checkpoints) if file.read()]
            assert len(cut) > 1
            for file in cut:
                file.write(file.read()[:-5])
        release(lab, stage)
    done = command(*lab.tune, env=lab.cluster.env)
    assert_each_trial_once(lab.name, 8)
    assert lab.password not in logs + done.stderr + done.stdout + raysearch.report(lab.name).read_text()


def test_a_worker_node_is_killed_during_extraction_and_during_trials(lab):
    (lab.gates / "hold-search").touch()
    driver = held_at(lab, "prepare", nodes=2)
    lab.cluster.workers[0].kill()
    release(lab, "prepare")
    held_at(lab, "search", driver)
    lab.cluster.restore_workers()
    lab.cluster.workers[0].kill()  # the one that holds the trials; the new node must take over
    release(lab, "search")
    finish(driver)
    assert_each_trial_once(lab.name, 8)


def test_mlflow_is_down_for_a_while(lab):
    (lab.gates / "hold-test").touch()
    driver = held_at(lab, "search")
    lab.mlflow_server.kill()
    release(lab, "search")
    try:
        held_at(lab, "test", driver)
    finally:
        lab.mlflow_server.start()
    release(lab, "test")
    finish(driver)
    assert_each_trial_once(lab.name, 8)


def test_a_job_brings_its_code_and_resumes_after_a_stop(lab, tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    shutil.copy(ROOT / "tests/support/toys.py", folder / "my_toys.py")
    (folder / "mine.yaml").write_text(json.dumps({**json.loads(lab.file.read_text()), "trainable": "my_toys:Staged"}))
    stores = {name: value for name, value in os.environ.items() if name.startswith(("RAYSEARCH_", "MLFLOW_TRACKING"))}
    env = os.environ | lab.cluster.env | {"RAY_ADDRESS": lab.cluster.jobs}

    def job(*arguments):
        return subprocess.Popen(
            [program("ray"), "job", *arguments],
            env=env,
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def submit(job_id, *entry):
        options = [
            "--submission-id",
            job_id,
            "--working-dir",
            ".",
            "--runtime-env-json",
            json.dumps({"env_vars": stores}),
        ]
        return job("submit", *options, "--", *entry, "tune", "mine.yaml", "--name", lab.name)

    (lab.gates / "hold-search").touch()
    first = held_at(lab, "search", submit(f"{lab.name}-1", "raysearch"))
    finish(job("stop", f"{lab.name}-1"))
    first.communicate(timeout=60)
    release(lab, "search")
    log = finish(submit(f"{lab.name}-2", "python", "-m", "raysearch")).stdout
    assert f"{lab.name}: finished" in log and lab.password not in log
    assert_each_trial_once(lab.name, 8)
    assert (
        json.loads(command("show", lab.name, "--json", env={"RAYSEARCH_HOME": str(tmp_path / "laptop")}).stdout)[
            "state"
        ]
        == "finished"
    )


def test_the_disk_fills(lab, tmp_path, monkeypatch):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small tmpfs")
    for variable in ("RAYSEARCH_STORAGE", "RAYSEARCH_STUDY_URL", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(variable)
    monkeypatch.setenv("RAYSEARCH_HOME", str(disk))
    try:
        driver = held_at(lab, "search")
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(16 << 20))
        release(lab, "search")
        said = finish(driver, 1).stderr
        assert ("No space" in said or "disk is full" in said) and "Traceback" not in said
        (disk / "filler").unlink()
        command(*lab.tune, env=lab.cluster.env)
        assert_each_trial_once(lab.name, 8)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_what_cannot_work_is_an_error_not_a_wait(lab):
    said = command(*lab.tune, "--set", "resources.gpus=2", env=lab.cluster.env, status=2).stderr
    assert "no node has" in said and "1 CPUs and 1 GPUs" in said
    wrong = lab.env["RAYSEARCH_STUDY_URL"].replace(lab.password, "wrong-secret")
    said = command("list", env={"RAYSEARCH_STUDY_URL": wrong}, status=1).stderr
    assert "authentication failed" in said and "wrong-secret" not in said


def test_storage_that_a_node_cannot_see_is_named_before_any_work(lab, tmp_path):
    (tmp_path / "link").symlink_to("/proc/self/cwd")  # which is another folder for each process
    code = "import ray; from raysearch.launch import Location, check_storage; ray.init()\n"
    code += f"check_storage(ray, Location('{tmp_path}/link/shared'), ray.nodes())"
    failed = subprocess.run(
        [program("python"), "-c", code], env=os.environ | lab.cluster.env, cwd=tmp_path, capture_output=True, text=True
    )
    assert "does not share" in failed.stderr and "RAYSEARCH_STORAGE" in failed.stderr
