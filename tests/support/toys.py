"""Small trainables for the service's tests."""

import os
import random
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from raysearch import Fields, Prepared, Scores, Trainable


def bowl(params):
    return {"loss": (params["x"] - 0.3) ** 2, "size": params["x"], "noise": random.random()}


def curve(params):
    for step in range(1, 17):
        yield {"loss": params["x"] + 1 / step}


def lucky(params):
    """The steady one is better on all seeds but one."""
    wild_score = 10.0 if os.environ["RAYSEARCH_SEED"] == os.environ["LUCKY"] else 0.0
    return {"score": wild_score if params["wild"] else 1.0}


def moody(params):
    if params["mood"] == "raises" and not os.environ.get("CHEERED_UP"):
        raise ValueError(params.get("words", "no good"))
    if params["mood"] == "dies":
        os._exit(1)
    if params["mood"] == "greedy":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
    return {"loss": float("nan") if params["mood"] == "nan" else 1.0}


class Fusing(Trainable):
    cohort_size = 4

    def fuse_key(self, params):
        return "all"

    def train(self, loaded, trial):
        self.train_fused(loaded, [trial])

    def train_fused(self, loaded, trials):
        for trial in trials:
            trial.finish({"loss": 1 / trial.params.x, "company": len(trials)})


class Awkward(Trainable):
    def train(self, loaded, trial):
        trial.save("deep/weights.bin", str(trial.params.x).encode())
        for step in (1, 2, 2, 3):
            trial.report({"loss": trial.params.x / step, "odd name!": float("nan"), "huge": float("-inf")}, step)
        if trial.params.x > 0.5:
            raise ValueError("'); DROP TABLE runs; --")


def gate(folder, stage):
    """Tells a test that a stage is under way, and on which Ray node, and waits there while the test holds it."""
    import ray

    node = ray.get_runtime_context().get_node_id() if ray.is_initialized() else "here"
    Path(folder, f"in-{stage}-{node}").touch()
    while Path(folder, f"hold-{stage}").exists():
        time.sleep(0.05)


class Square:
    def __init__(self, gates):
        self.gates = gates

    def __call__(self, rows):
        if rows[0]["n"] >= 4:
            gate(self.gates, "prepare")
        time.sleep(0.05)
        return pa.table({"square": [row["n"] ** 2 for row in rows]})


class Staged(Trainable):
    """Has every stage, each with a gate, and a result that shows whether anything was lost or done twice."""

    version = 1

    class Data(Fields):
        gates: str
        shards: int = 12

    class Params(Fields):
        x: float

    def prepare(self, data, cache):
        shards = [[{"n": n}] for n in range(data.shards)]
        return Prepared({"squares": cache.map(f"{__name__}:Square", {"gates": data.gates}, shards, "Squaring")})

    def load(self, data, prepared, cache):
        return data.gates, sum(
            pq.read_table((cache / name).open())["square"][0].as_py() for name in prepared.files["squares"]
        )

    def train(self, loaded, trial):
        gates, total = loaded
        stage, number = trial.folder.name.split("-")
        steps = trial.restore() or b""
        while len(steps) < 3:
            steps += b"."
            trial.report({"loss": trial.params.x, "total": total, "steps": len(steps)})
            trial.checkpoint(steps)
            if len(steps) == 2 and (stage == "finals" or int(number) >= 3):
                gate(gates, stage)
        trial.save("weights.safetensors", steps)

    def test(self, loaded, params, files):
        gate(loaded[0], "test")
        return Scores({"steps": [len(files["weights.safetensors"])] * 2})
