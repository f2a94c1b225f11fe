"""Runs a trial: its tries one after another, with validation, pruning and checkpoints."""

import math
import time
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from raysearch.errors import InputError
from raysearch.identity import seed_from
from raysearch.trial import Trial
from trainables.reader import metrics
from trainables.reader.corpus import length_buckets
from trainables.reader.dataset import Dataset
from trainables.reader.learner import Learner
from trainables.reader.reader import Reader
from trainables.weights import WEIGHTS, pack, prefixed, unpack, unprefixed

CHECKPOINT_SECONDS = 60
Snapshot = dict[str, Tensor]  # model/..., threshold and metrics/...


class Training:
    def __init__(self, dataset: Dataset, trial: Trial) -> None:
        self.trial, self.params = trial, trial.params
        self.train, self.validation = dataset.split("train"), dataset.split("validation")
        self.word_counts = dataset.word_counts if self.params.term_frequency is True else {}
        self.reader = Reader(dataset.corpus, self.params, dataset.precision, self.word_counts)
        self.rows = np.flatnonzero(self.train.lengths <= self.params.longest_context + 1)
        if not len(self.rows):
            raise InputError(
                f"params.longest_context: every training passage is over {self.params.longest_context} tokens"
            )
        self.per_epoch = math.ceil(len(self.rows) / self.params.batch_size)
        self.steps = math.ceil(self.per_epoch * self.params.epochs)
        self.attempt = 0
        self.best_of_try: Snapshot = {}  # by F1
        self.best_try: Snapshot = {}  # by NLL
        self.losses = torch.zeros(2, device=self.reader.device)  # sum and count since the last evaluation

    def run(self) -> None:
        learner = self._resume()
        while self.attempt < self.params.tries:
            learner = learner or self._new_learner()
            if not self._train(learner):
                return
            if not self.best_try or self.best_of_try["metrics/val/nll"] < self.best_try["metrics/val/nll"]:
                self.best_try = self.best_of_try
            learner, self.best_of_try, self.attempt = None, {}, self.attempt + 1
        self.trial.save(WEIGHTS, pack(self.best_try | prefixed("counts", self.word_counts)))
        self.trial.finish(unprefixed("metrics", self.best_try))

    def _train(self, learner: Learner) -> bool:
        """False if the trial is to stop."""
        count = self.params.evaluations
        due = {math.ceil(self.steps * (index + 1) / count) for index in range(count)}
        epoch_batches = lru_cache(1)(
            lambda epoch: length_buckets(
                self.train.lengths, self.rows, self.params.batch_size, seed_from(learner.seed, epoch)
            )
        )
        saved = time.monotonic()
        while learner.step < self.steps:
            epoch, index = divmod(learner.step, self.per_epoch)
            loss = learner.learn(self.reader.batch(self.train, epoch_batches(epoch)[index]))
            self.losses += torch.stack([loss, torch.ones_like(loss)])
            self.trial.progress((self.attempt + learner.step / self.steps) / self.params.tries)
            if learner.step in due:
                self._evaluate(learner)
                if self.trial.should_stop():
                    return False
            if learner.step in due or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self._checkpoint(learner)
                saved = time.monotonic()
        return True

    def _evaluate(self, learner: Learner) -> None:
        answers = self.validation.table["answers"].to_pylist()
        spans = self.reader.find_spans(learner.average, self.validation)
        threshold = spans.best_threshold(answers)
        scores = metrics.score_all(spans.answers(threshold), answers)
        means = {f"val/{name}": np.nanmean(values) for name, values in scores.items() if not np.isnan(values).all()}
        means |= {"val/nll": spans.nll, "train/loss": float(self.losses[0] / self.losses[1])}
        self.losses.zero_()
        self.trial.report(means, step=self.attempt * self.steps + learner.step)
        if not math.isfinite(spans.nll):
            self.trial.fail(f"val/nll is {spans.nll} at step {learner.step}; lower the learning rate")
        if not self.best_of_try or means["val/f1"] >= self.best_of_try["metrics/val/f1"]:
            numbers = {**prefixed("metrics", means), "threshold": threshold}
            self.best_of_try = {name: torch.tensor(value, dtype=torch.float64) for name, value in numbers.items()}
            self.best_of_try |= prefixed("model", {name: t.clone() for name, t in learner.average.state_dict().items()})

    def _new_learner(self) -> Learner:
        return Learner(self.reader, self.params, seed_from(self.trial.seed, self.attempt), self.steps)

    def _checkpoint(self, learner: Learner) -> None:
        parts = {"learner": learner.state(), "best_of_try": self.best_of_try, "best_try": self.best_try}
        tensors = {name: tensor for prefix, part in parts.items() for name, tensor in prefixed(prefix, part).items()}
        self.trial.checkpoint(pack({**tensors, "attempt": torch.tensor(self.attempt), "losses": self.losses}))

    def _resume(self) -> Learner | None:
        if (content := self.trial.restore()) is None:
            return None
        tensors = unpack(content)
        self.attempt, self.losses = int(tensors["attempt"]), tensors["losses"].to(self.reader.device)
        self.best_of_try, self.best_try = unprefixed("best_of_try", tensors), unprefixed("best_try", tensors)
        learner = self._new_learner()
        learner.restore(unprefixed("learner", tensors))
        return learner
