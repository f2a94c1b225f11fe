"""Runs trials: probes are fitted on unlabelled training vectors, and then scored on validation."""

import math
from collections.abc import Sequence
from statistics import fmean

from raysearch.identity import seed_from
from raysearch.trial import Trial
from trainables.ccs.activations import Activations, layer_number
from trainables.ccs.answering import Answerer, answers, correct, has_collapsed, separation
from trainables.ccs.fitting import Fit, fit_together
from trainables.ccs.losses import Binary, Multiclass
from trainables.ccs.probe import Probes
from trainables.weights import WEIGHTS, pack


def train(activations: Activations, trials: Sequence[Trial]) -> None:
    """The trials share a batch size."""
    batch_size = None if trials[0].params.batch_size == "full" else trials[0].params.batch_size
    runs = [_Run(activations, trial) for trial in trials]
    data = {
        fit.source: activations.batches(run.layer, batch_size)[fold]
        for run in runs
        for fold, fit in enumerate(run.fits)
    }
    loss = Binary if activations.layout("train").signs == 2 else Multiclass
    for epoch, fits in fit_together([fit for run in runs for fit in run.fits], data, loss):
        checked = [run for run in runs if set(run.fits) & set(fits)]
        for run in checked:
            run.report(epoch)
        for run in checked:
            run.go_on_or_end()


class _Run:
    """One trial: a fit for each fold."""

    def __init__(self, activations: Activations, trial: Trial) -> None:
        self.activations, self.trial, params = activations, trial, trial.params
        self.layer, layout = layer_number(params.layer, activations.depth), activations.layout("train")
        shape = params.tries, params.hidden_size, activations.scaler(self.layer).mean.shape[-1]
        self.fits = [
            Fit((self.layer, fold), Probes.random(*shape, seed_from(trial.seed, fold), activations.device), params)
            for fold in range(len(layout.folds(layout.present)))
        ]

    def report(self, epoch: int) -> None:
        activations, labels = self.activations, self.activations.labels("validation")
        train = activations.vectors("train", self.layer), activations.layout("train")
        self.answerer = Answerer.oriented(activations.scaler(self.layer), [fit.best for fit in self.fits], *train)
        scores = self.answerer.scores(activations.vectors("validation", self.layer), activations.layout("validation"))
        metrics = {"val/accuracy": float(correct(scores, labels).nanmean())} if (labels >= 0).any() else {}
        if (own := activations.zero_shot("validation")) is not None:
            metrics["val/zero_shot_agreement"] = float(correct(scores, answers(own)).mean())
        metrics |= {"val/separation": float(separation(scores).mean()), "val/collapsed": has_collapsed(scores)}
        metrics |= {f"train/{name}": fmean(fit.losses[name] for fit in self.fits) for name in self.fits[0].losses}
        self.trial.report(metrics, step=epoch)
        if not math.isfinite(loss := metrics["train/loss"]):
            self.trial.fail(f"train/loss is {loss} at step {epoch}; lower the learning rate or the weight decay")

    def go_on_or_end(self) -> None:
        if all(fit.done for fit in self.fits) and self.trial.state == "running":
            self.trial.save(WEIGHTS, pack(self.answerer.tensors))
            self.trial.finish(self.trial.metrics | (self._supervised() if self.trial.params.supervised else {}))
        if self.trial.should_stop():
            for fit in self.fits:
                fit.done = True

    def _supervised(self) -> dict[str, float]:
        from trainables.ccs.supervised import PAPERS_PENALTY, supervised_scores

        scores = supervised_scores(self.activations, self.layer, "validation", PAPERS_PENALTY)
        return (
            {}
            if scores is None
            else {"val/supervised": float(correct(scores, self.activations.labels("validation")).nanmean())}
        )
