"""A search of 10,000 empty trials: the time and the driver's memory for each thousand."""

import bisect
import itertools
import time

import psutil

import raysearch
from benchmarks import processes

TRIALS, BLOCK = 10_000, 1000


def main():
    with processes.scratch_search(processes.empty_search(TRIALS)) as file:
        driver, samples, started = processes.start_search(file), [], time.time()
        while driver.poll() is None:
            samples.append((time.time(), psutil.Process(driver.pid).memory_info().rss))
            time.sleep(1)
        total, result = time.time() - started, raysearch.load("search", home=file.parent)
        assert driver.returncode == 0 and all(row["mlflow_run_id"] for row in result.trial_rows())
        peak = max(rss for _, rss in samples) / 1e6
        ends = [result.records[0].started, *sorted(record.ended for record in result.records)[BLOCK - 1 :: BLOCK]]
        print(f"\n{TRIALS} trials in {total:.0f} s, with MLflow caught up; the driver's peak was {peak:.0f} MB")
        for number, (start, end) in enumerate(itertools.pairwise(ends), 1):
            memory = samples[min(bisect.bisect(samples, (end, 0)), len(samples) - 1)][1]
            print(f"  thousand {number:2}: {end - start:5.1f} s, {memory / 1e6:4.0f} MB")
        for name in ("show", "trials"):
            seconds = processes.timed("raysearch", name, "search", "--json", "--home", file.parent)
            print(f"  raysearch {name} --json: {seconds:.1f} s")
