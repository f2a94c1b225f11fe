"""The command itself, on the Ray that it starts."""

import ipaddress
import json
import os
import signal
import socket
import uuid
from contextlib import suppress

import psutil
import pytest

import raysearch
from tests.support.running import assert_each_trial_once, command, finish, staged, start, toy, wait_for


def marked(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE and mark in process.environ().get("RAY_TMPDIR", "") + " ".join(
                process.cmdline()
            ):
                found.append(process)
    return found


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


def test_every_signal_resumes_and_leaves_nothing_behind(tmp_path):
    file, gates, mark = staged(tmp_path), tmp_path / "gates", f"/tmp/rs-{uuid.uuid4().hex[:8]}"
    for stage, sent, status in (
        ("prepare", signal.SIGINT, 130),
        ("search", signal.SIGKILL, -9),
        ("finals", signal.SIGTERM, 143),
    ):
        (gates / f"hold-{stage}").touch()
        driver = start("tune", file, env={"RAY_TMPDIR": mark})
        wait_for(lambda stage=stage: list(gates.glob(f"in-{stage}-*")), driver)
        if stage == "search":
            sockets = [
                each for process in psutil.Process(driver.pid).children(True) for each in process.net_connections()
            ]
            assert sockets and all(
                is_loopback(each.laddr) and (not each.raddr or is_loopback(each.raddr)) for each in sockets
            )
            assert raysearch.load("staged").state == "running"
            assert "another process" in command("tune", file, status=1).stderr
        os.kill(driver.pid, sent)
        assert "Traceback" not in finish(driver, status).stderr
        wait_for(lambda: not marked(mark), seconds=60)
        assert raysearch.load("staged").state == "stopped"
        (gates / f"hold-{stage}").unlink()
    done = command("tune", file, "--trials", 10, env={"RAY_TMPDIR": mark})
    assert not marked(mark)
    assert "\x1b" not in done.stderr and done.stdout.startswith("staged: finished")
    assert_each_trial_once("staged", 10)


def test_a_crash_fails_that_trial_alone(tmp_path):
    (tmp_path / "s.yaml").write_text(
        json.dumps(toy("moody", params={"mood": {"values": ["dies", "fine"]}}, sampler="grid"))
    )
    command("tune", tmp_path / "s.yaml")
    dies, fine = raysearch.load("s").records
    assert (dies.state, fine.state) == ("failed", "complete") and "worker process died" in dies.reason


def test_python_runs_two_searches_and_one_with_no_result_is_an_error():
    assert len(raysearch.tune(toy("curve"), name="first", trials=20).trials) == 20
    with pytest.raises(raysearch.RaysearchError, match=r"(?s)no trial of second completed.*no good"):
        raysearch.tune(toy("moody", params={"mood": "raises"}), name="second")


def test_the_demo_beats_chance_with_a_real_model(home):
    command(
        "tune", "ccs-demo", "--trials", 12, *(f"--set=data.{split}=100" for split in ("train", "validation", "test"))
    )
    result = raysearch.load("ccs-demo")
    assert result.test["accuracy"]["low"] > 0.4
    assert set(result.baselines) == {"chance", "zero_shot", "supervised"}
    assert any("generated" in note for note in result.notes)

    # With no hub, the model that is here serves without a retry, or any other noise.
    (home / "new.csv").write_text("passage,question,a,b\nThe key is in the attic.,Where is the key?,attic,shed\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        no_hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        said = command("predict", "ccs-demo", home / "new.csv", env=no_hub)
    assert ('"answer": ' in said.stdout, said.stderr) == (True, "")
