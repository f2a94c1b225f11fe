"""Reader training on real SQuAD batches, against the same model in plain PyTorch."""

import itertools

import numpy as np
import torch

from benchmarks import plain_reader
from benchmarks.common import compare, load, seconds
from trainables.reader.corpus import length_buckets
from trainables.reader.fields import Params
from trainables.reader.learner import Learner
from trainables.reader.reader import Reader, build_model


def plain(dataset, params, rows, count):
    """Shuffled batches, padded to their longest."""
    reader, train = Reader(dataset.corpus, params, "fp32", {}), dataset.split("train")
    model = build_model(params, reader.vector_width).to(reader.device)
    optimizer, chance = torch.optim.Adam(model.parameters()), np.random.default_rng(0)

    def steps(count):
        for _ in range(count):
            batch = reader.batch(train, chance.choice(rows, params.batch_size, replace=False))
            start, end = plain_reader.read(model, batch)
            nll = torch.nn.functional.nll_loss
            optimizer.zero_grad()
            (nll(start, batch.targets[:, 0]) + nll(end, batch.targets[:, 1])).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()

    steps(1)
    return lambda: seconds(lambda: steps(count)) / (count * params.batch_size)


def ours(dataset, params, rows, count):
    """Fresh batches in every round, from evenly spaced places in the order of length, to stand for an epoch."""
    reader, train = Reader(dataset.corpus, params, dataset.precision, {}), dataset.split("train")
    learner, offsets = Learner(reader, params, seed=0, steps=10_000), itertools.count()
    epoch = sorted(length_buckets(train.lengths, rows, params.batch_size, 0), key=lambda own: train.lengths[own].max())

    def measure():
        offset = next(offsets)
        chosen = [epoch[int((index + 0.5) * len(epoch) / count) + offset] for index in range(count)]
        return seconds(lambda: [learner.learn(reader.batch(train, own)) for own in chosen]) / sum(map(len, chosen))

    for _ in range(2 if reader.device.type == "cuda" else 1):  # a GPU records a shape when it comes again
        measure()
    return measure


def main():
    dataset = load("reader-squad")
    for model, hidden, batch_size in (("mnemonic", 100, 45), ("mnemonic", 48, 32), ("bidaf", 100, 64)):
        params = Params(model=model, hidden_size=hidden, batch_size=batch_size)
        rows = np.flatnonzero(dataset.split("train").lengths <= params.longest_context + 1)
        few, many = (10, 80) if torch.cuda.is_available() else (2, 8)
        contenders = {
            "plain PyTorch": plain(dataset, params, rows, few),
            "raysearch": ours(dataset, params, rows, many),
        }
        compare(f"Training {model}, hidden size {hidden}, batches of {batch_size}", "question", contenders)
