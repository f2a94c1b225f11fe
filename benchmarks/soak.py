"""SIGKILLs a driver 100 times at random moments; nothing may be lost or doubled.

The drivers join one Ray, so that the kills fall on raysearch's work and not on Ray's start.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import raysearch
from raysearch import launch
from raysearch.loading import Code
from tests.support.running import assert_each_trial_once, staged, start

TRIALS, LONGEST_LIFE = 40, 11  # seconds: about as long as a whole search


def finished(name):
    try:
        return {record.number: record for record in raysearch.load(name).records if record.state != "running"}
    except raysearch.InputError:
        return {}


def main(kills=100):
    chance, stages, searches = random.Random(0), Counter(), 0
    with launch.connected(Code(None, [])) as ray:
        address = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}
        while stages.total() < kills:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["RAYSEARCH_HOME"], file, before = scratch, staged(Path(scratch)), {}
                while True:
                    for gate in Path(scratch).glob("gates/*"):
                        gate.unlink()
                    driver = start("tune", file, "--trials", TRIALS, env=address, stdout=subprocess.DEVNULL)
                    try:
                        errors = driver.communicate(
                            timeout=chance.uniform(0.5, LONGEST_LIFE) if stages.total() < kills else None
                        )[1]
                        assert driver.returncode == 0, errors
                        break
                    except subprocess.TimeoutExpired:
                        driver.kill()
                        driver.wait()
                    reached = sorted(Path(scratch).glob("gates/in-*"), key=lambda gate: gate.stat().st_mtime)
                    stages[reached[-1].name.split("-")[1] if reached else "start-up or catching up"] += 1
                    now = finished("staged")
                    assert all(now.get(number) == record for number, record in before.items())
                    before = now
                    time.sleep(0.1)
                assert_each_trial_once("staged", TRIALS)
                searches += 1
    print(f"\n{stages.total()} kills over {searches} searches, each whole in the study and in MLflow: {dict(stages)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
