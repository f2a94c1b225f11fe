"""Trains and tests one reader in this process, with no Ray, Optuna or MLflow: for a GPU machine.

python -m benchmarks.reader_quality params.epochs=10 params.hidden_size=128 params.dropout=0.2 data.embeddings=frozen
"""

import sys
import tempfile

from benchmarks.common import load
from raysearch import Trial
from raysearch.api import read_search
from raysearch.intervals import summarise
from raysearch.storage import Location

if __name__ == "__main__":
    spec, dataset = read_search("reader-cpu", sys.argv[1:]), load("reader-cpu", *sys.argv[1:])
    params = spec.trainable.Params(**spec.space.build(lambda dimension: dimension.domain.examples[0]))
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(params, 0, Location(scratch), lambda _, point: print(point.step, point.metrics, flush=True))
        spec.trainable.train(dataset, trial)
        print(summarise(spec.trainable.test(dataset, params, trial.folder.read_all(trial.files)))["test"])
