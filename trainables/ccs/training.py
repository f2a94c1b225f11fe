"""Runs trials: probes are fitted on unlabelled training vectors, and then scored on validation labels."""

import math
from collections.abc import Sequence

from torch import Tensor

from raysearch.trial import Trial
from trainables.ccs.activations import Activations
from trainables.ccs.fitting import Fit, fit_together
from trainables.ccs.probe import Probes, Scaler, answers, has_collapsed
from trainables.weights import WEIGHTS, pack, unpack

FIT_SETTINGS = {
    "halve_tries",
    "learning_rate",
    "consistency_weight",
    "confidence_weight",
    "weight_decay",
    "epochs",
    "tolerance",
}


def train(activations: Activations, trials: Sequence[Trial]) -> None:
    """The trials share a batch size."""
    trial_of = {_start(activations, trial): trial for trial in trials}
    batch_size, labels = trials[0].params.batch_size, activations.labels("validation")
    data = {fit.layer: activations.batches(fit.layer, None if batch_size == "full" else batch_size) for fit in trial_of}
    for epoch, checked in fit_together(list(trial_of), data):
        for fit in checked:
            _report(trial_of[fit], fit, epoch, activations.vectors("validation", fit.layer), labels)
        for fit, trial in ((fit, trial_of[fit]) for fit in checked):
            if fit.done and trial.state == "running":
                trial.save(WEIGHTS, pack({**fit.best.tensors, **vars(activations.scaler(fit.layer))}))
                trial.finish(trial.metrics)
            fit.done = trial.should_stop()


def read_weights(content: bytes, device: object) -> tuple[Probes, Scaler]:
    tensors = unpack(content, device)
    scaler = Scaler(tensors.pop("mean"), tensors.pop("deviation"))
    return Probes(**tensors), scaler


def _start(activations: Activations, trial: Trial) -> Fit:
    params = trial.params
    layer = activations.layer(params.layer)
    width = activations.scaler(layer).mean.shape[1]
    probes = Probes.random(params.tries, params.hidden_size, width, trial.seed, activations.device)
    return Fit(layer, probes, **params.model_dump(include=FIT_SETTINGS))


def _report(trial: Trial, fit: Fit, epoch: int, vectors: Tensor, labels: Tensor) -> None:
    logits = fit.best.logits(vectors)[0]
    metrics = {
        "val/accuracy": int((answers(logits) == labels).sum()) / len(labels),
        "val/collapsed": has_collapsed(logits),
    }
    trial.report(metrics | {f"train/{name}": value for name, value in fit.losses.items()}, step=epoch)
    if not math.isfinite(fit.losses["loss"]):
        trial.fail(f"train/loss is {fit.losses['loss']} at step {epoch}; lower the learning rate or the weight decay")
