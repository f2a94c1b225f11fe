"""Probe training on real RACE activations, against the paper's loop. Times are for a trial of 10 tries."""

import torch

from benchmarks import plain_ccs
from benchmarks.common import compare, load, seconds, show_share_of_peak
from trainables.ccs.answering import correct
from trainables.ccs.fields import Params
from trainables.ccs.fitting import Fit, fit_together
from trainables.ccs.losses import Multiclass
from trainables.ccs.probe import Probes

LAYER, EPOCHS = 11, 1000


def main():
    activations = load("ccs-race", "data.test=0")
    raw, validation = (
        activations.tensor(split, f"layer_{LAYER}")[:, 0, 0, 0].float() for split in ("train", "validation")
    )
    x, batches = plain_ccs.standardise(raw, raw), activations.batches(LAYER, None)[0]

    def ours(params, trials):
        shape = params.tries, params.hidden_size, x.shape[2]
        fits = [Fit((LAYER, 0), Probes.random(*shape, seed, x.device), params) for seed in range(trials)]
        list(fit_together(fits, {(LAYER, 0): batches}, Multiclass))
        return fits

    for hidden, timed_epochs, cohort in ((0, 100, 16), (64, 10, 2)):
        early = Params(hidden_size=hidden, learning_rate=0.01, epochs=EPOCHS)
        own_epochs = EPOCHS if x.is_cuda else timed_epochs
        papers, short = (
            early.model_copy(update={"epochs": epochs, "tolerance": 0, "halve_tries": False})
            for epochs in (timed_epochs, own_epochs)
        )

        def scaled(work, trials, epochs=own_epochs):
            work()
            return lambda: seconds(work) / trials * EPOCHS / epochs

        contenders = {
            "the paper's loop": scaled(lambda p=papers: plain_ccs.trial(x, p), 1, timed_epochs),
            "tries fused": scaled(lambda p=short: ours(p, 1), 1),
            f"{cohort} trials fused": scaled(lambda p=short, n=cohort: ours(p, n), cohort),
            "the default: also halving tries and stopping on convergence": scaled(
                lambda p=early, n=cohort: ours(p, n), cohort, EPOCHS
            ),
        }
        times = compare(
            f"Probes of hidden size {hidden}; {timed_epochs} epochs plain, {own_epochs} fused, scaled to {EPOCHS}",
            "trial",
            contenders,
        )
        products = 2 * 2 * x.numel() * early.tries * max(hidden, 1) * EPOCHS  # one forwards, and one backwards
        show_share_of_peak(f"{cohort} trials fused", products, times[f"{cohort} trials fused"])

    params, labels = Params(learning_rate=0.01), activations.labels("validation")
    torch.manual_seed(0)
    theirs = plain_ccs.trial(x, params)(plain_ccs.standardise(raw, validation))[..., 0].T
    own = [
        correct(fit.best.logits(activations.vectors("validation", LAYER)[0])[0], labels).mean()
        for fit in ours(params, 5)
    ]
    print(
        f"\nLinear probes' validation accuracy: the paper's loop {correct(theirs, labels).mean():.3f};",
        "the default",
        *(f"{a:.3f}" for a in own),
    )
