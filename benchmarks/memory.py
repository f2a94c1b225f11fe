"""Peak memory of `raysearch prepare` on a tenth and on all of RACE's training questions, with a tiny model."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import models


def main():
    print("\nPeak memory while extracting")
    with tempfile.TemporaryDirectory() as scratch:
        model = models.save_all(Path(scratch))["gpt2"]
        for train in (3500, "all"):
            changes = [f"data.model={model}", "params.layer=1", f"data.train={train}", "data.max_tokens=1024"]
            command = [sys.executable, "-m", "raysearch", "prepare", "ccs-race", "--home", scratch]
            driver = psutil.Popen([*command, *(f"--set={change}" for change in changes)], stdout=subprocess.DEVNULL)
            own = worker = 0
            while driver.poll() is None:
                with suppress(psutil.Error):
                    own = max(own, driver.memory_info().rss)
                    worker = max(worker, 0, *(child.memory_info().rss for child in driver.children(recursive=True)))
                time.sleep(0.5)
            assert driver.returncode == 0
            print(
                f"  train = {train}: the driver {own / 1e6:.0f} MB, the largest worker {worker / 1e6:.0f} MB",
                flush=True,
            )
