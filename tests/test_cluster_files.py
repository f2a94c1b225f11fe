"""Each file in cluster/, checked by its own schema or tool."""

import json
import os
import subprocess
from pathlib import Path

import dockerfile
import jsonschema
import kubernetes_validate
import ray.autoscaler
from ray.runtime_env import RuntimeEnv
from ruamel.yaml import YAML

from tests.support.running import ROOT
from tests.support.servers import program

FOLDER = ROOT / "cluster"


def read(name):
    return YAML(typ="safe").load(FOLDER / name)


def test_the_runtime_environment():
    assert RuntimeEnv(**read("runtime-env.yaml")).env_vars() == {"PYTHONUNBUFFERED": "1"}


def test_the_vm_launcher_file():
    launcher = read("aws.yaml")
    jsonschema.validate(launcher, json.loads(Path(ray.autoscaler.__file__).with_name("ray-schema.json").read_text()))
    starts = [launcher[f"{role}_start_ray_commands"][-1] for role in ("head", "worker")]
    assert all("RAY_AUTH_MODE=token" in start and "dashboard-host" not in start for start in starts)


def test_the_ray_job_keeps_auth_on_and_its_service_inside():
    cluster = read("rayjob.yaml")["spec"]["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
        kubernetes_validate.validate(pod, "1.32", strict=True)
    assert (cluster["authOptions"], cluster["headGroupSpec"]["serviceType"]) == ({"mode": "token"}, "ClusterIP")


def test_compose_needs_secrets_and_publishes_on_loopback_only():
    command = [program("docker-compose"), "-f", FOLDER / "compose.yaml", "config", "--format", "json"]
    secrets = {"RAY_AUTH_TOKEN": "token", "STORE_PASSWORD": "password"}
    assert subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True).returncode
    services = json.loads(subprocess.run(command, env=os.environ | secrets, capture_output=True, check=True).stdout)[
        "services"
    ]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_the_slurm_script():
    checked = subprocess.run([program("shellcheck"), FOLDER / "slurm.sh"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_the_dockerfile_parses_and_copies_every_package():
    steps = dockerfile.parse_file(str(FOLDER / "Dockerfile"))
    assert {step.cmd.lower() for step in steps} <= set(dockerfile.all_cmds())
    copied = {source for step in steps if step.cmd == "COPY" for source in step.value[:-1]}
    assert copied == {"pyproject.toml", "README.md", "raysearch", "trainables", "search_spaces"}
