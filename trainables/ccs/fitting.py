"""Trains the tries of several trials as one computation. No label comes near it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from trainables.ccs.answering import answers
from trainables.ccs.losses import Multiclass
from trainables.ccs.probe import Probes
from trainables.replay import Replays

Source = tuple[int, int]  # a layer and a fold
Loss = type[Multiclass]
ADAMW: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
FIRST_HALVING = 4  # epochs
PLAIN_EPOCHS = 2  # after each check, before a GPU records its steps: the first checks come too soon for that to pay
LEVEL = 0.25  # the share of all its progress that a loss may make in the latter half of a converged run


class Batch:
    """Vectors [rivals, rows, width], ready for products with weights and with gradients."""

    def __init__(self, vectors: Tensor, present: Tensor) -> None:
        self.shape, self.dtype, self.present = vectors.shape[:2], vectors.dtype, None if present.all() else present
        flat = vectors.flatten(0, 1)
        # oneDNN repacks a product's second operand at every call, unless it is packed beforehand.
        self._packed = flat.is_cpu and flat.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        pack = torch.ops.mkldnn._reorder_linear_weight if self._packed else lambda matrix, _: matrix
        self._forward, self._backward = pack(flat.contiguous(), 256), pack(flat.T.contiguous(), 256)

    def logits(self, probes: Probes, first_layer: Tensor, loss: Loss) -> Tensor:
        logits = probes.head(first_layer).unflatten(1, self.shape)
        return logits if self.present is None else loss.fill(logits, self.present)

    def project(self, weights: Tensor) -> Tensor:
        """[rows, width] to [rows, statements]."""
        return self._times(weights, self._forward)

    def gather(self, gradients: Tensor) -> Tensor:
        """[rows, statements] to [rows, width]."""
        return self._times(gradients, self._backward)

    def _times(self, rows: Tensor, matrix: Tensor) -> Tensor:
        if self._packed:
            return torch.ops.mkldnn._linear_pointwise(rows.to(self.dtype), matrix, None, "none", [], "")
        return rows.to(self.dtype) @ matrix.T


class Fit:
    """One trial's tries on one source, and their optimiser. `params` has the fields of the search file's."""

    def __init__(self, source: Source, probes: Probes, params: Any) -> None:
        self.source, self.probes, self.params = source, probes, params
        self.done = False  # the caller may set it too, to prune
        self.best = probes  # the tries that answer, as of the last check
        self.losses: dict[str, float] = {}
        self._moments = [Probes(*map(torch.zeros_like, probes.tensors.values())) for _ in range(2)]
        self._steps = [weight.new_zeros(()) for weight in probes.tensors.values()]
        self._history: list[float] = []
        self._answers: Tensor | None = None

    def update(self, gradients: list[Tensor]) -> None:
        weights, mean, square = (list(each.tensors.values()) for each in (self.probes, *self._moments))
        rates = {"lr": self.params.learning_rate, "weight_decay": self.params.weight_decay}
        adamw(weights, gradients, mean, square, [], self._steps, **rates, **ADAMW)

    def check(self, logits: Tensor, loss: Loss, epoch: int) -> None:
        """Ranks the tries, and ends training once it has converged or its loss is no number."""
        consistency, confidence = loss.terms(logits)
        total = self.params.consistency_weight * consistency + self.params.confidence_weight * confidence
        ranking = total.nan_to_num(torch.inf).argsort(stable=True)
        terms = {"loss": total, "consistency": consistency, "confidence": confidence}
        self.losses = {name: float(values[ranking[0]]) for name, values in terms.items()}
        self._history.append(self.losses["loss"])

        leaders = ranking[: self.params.average]
        chosen, before = torch.stack([answers(logits[index]) for index in leaders]), self._answers
        # A try that has found the opposite direction would cancel the best one.
        self.best = self.probes.select(leaders[(chosen == chosen[0]).float().mean(1) > 0.5])
        self._answers = chosen[0]
        converged = before is not None and self._has_converged(float((chosen[0] != before).float().mean()))
        self.done = converged or epoch >= self.params.epochs or not math.isfinite(self._history[-1])
        if self.params.halve_tries and epoch >= FIRST_HALVING and not self.done:
            kept = ranking[: max((len(ranking) + 1) // 2, self.params.average)]
            self.probes, *self._moments = (each.select(kept) for each in (self.probes, *self._moments))

    def _has_converged(self, answers_changed: float) -> bool:
        first, before, now = self._history[0], self._history[-2], self._history[-1]
        gain, total, tolerance = before - now, first - now, self.params.tolerance
        # Answers also stand still under a tiny learning rate, but then the latter half makes half of the progress.
        settled = answers_changed < tolerance and gain <= LEVEL * total
        return bool(settled or (tolerance > 0 and len(self._history) > 3 and gain <= tolerance * abs(total)))


def batches(vectors: Tensor, present: Tensor, batch_size: int | None) -> list[Batch]:
    """Rows are shuffled into batches once; each epoch then takes the batches in a new order."""
    order = torch.randperm(vectors.shape[1], generator=torch.Generator().manual_seed(0)).to(vectors.device)
    return [Batch(vectors[:, rows], present[:, rows]) for rows in order.split(batch_size or len(order))]


def fit_together(
    fits: Sequence[Fit], data: Mapping[Source, Sequence[Batch]], loss: Loss
) -> Iterator[tuple[int, list[Fit]]]:
    """Yields the epoch and the fits just checked: after epochs 1, 2, 4, 8... and after a fit's last.

    The fits may differ in everything but their batch size.
    """
    shuffler, epoch = torch.Generator().manual_seed(0), 0
    stack = _Stack(fits, loss)
    device = fits[0].probes.first.device
    replays = Replays(device, PLAIN_EPOCHS)
    while stack.fits:
        epoch += 1
        for index in torch.randperm(len(data[stack.fits[0].source]), generator=shuffler).tolist():
            replays.run(stack.step, {source: data[source][index] for source in stack.by_source})
        if due := [fit for fit in stack.fits if epoch.bit_count() == 1 or epoch == fit.params.epochs]:
            for fit in due:
                logits = [batch.logits(fit.probes, batch.project(fit.probes.first), loss) for batch in data[fit.source]]
                fit.check(torch.cat(logits, 2), loss, epoch)
            yield epoch, due
            stack, replays = _Stack([fit for fit in stack.fits if not fit.done], loss), Replays(device, PLAIN_EPOCHS)


class _Stack:
    """Fits on one source share their matrix products, and all share the arithmetic of the loss."""

    def __init__(self, fits: Sequence[Fit], loss: Loss) -> None:
        self.fits, self.loss = sorted(fits, key=lambda fit: fit.source), loss
        self.by_source = {source: list(group) for source, group in groupby(self.fits, lambda fit: fit.source)}
        weights = [
            [f.params.consistency_weight, f.params.confidence_weight] for f in self.fits for _ in range(f.probes.tries)
        ]
        device = self.fits[0].probes.first.device if self.fits else None
        self.loss_weights = torch.tensor(weights, dtype=torch.float32, device=device).view(-1, 2, 1, 1).unbind(1)

    def step(self, batch: Mapping[Source, Batch]) -> None:
        outputs: dict[Fit, Tensor] = {}
        for source, fits in self.by_source.items():
            product = batch[source].project(_join([fit.probes.first.to(batch[source].dtype) for fit in fits]))
            outputs.update(zip(fits, product.split([len(fit.probes.first) for fit in fits]), strict=True))
        logits = _join([batch[fit.source].logits(fit.probes, outputs[fit], self.loss) for fit in self.fits])
        pulls = self.loss.gradient(logits, *self.loss_weights).flatten(1)
        pull_of = dict(zip(self.fits, pulls.split([fit.probes.tries for fit in self.fits]), strict=True))
        for source, fits in self.by_source.items():
            gathered = batch[source].gather(_join([_through_relu(fit, outputs[fit], pull_of[fit]) for fit in fits]))
            for fit, own in zip(fits, gathered.float().split([len(fit.probes.first) for fit in fits]), strict=True):
                fit.update(_gradients(fit.probes, own, pull_of[fit]))


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _through_relu(fit: Fit, hidden: Tensor, pull: Tensor) -> Tensor:
    """The logits' gradient at each open hidden unit, not yet scaled by the unit's second-layer weight."""
    pull = pull.to(hidden.dtype)
    if fit.probes.second is None:
        return pull
    return hidden.unflatten(0, fit.probes.second.shape).sign_().mul_(pull[:, None]).flatten(0, 1)


def _gradients(probes: Probes, gathered: Tensor, pull: Tensor) -> list[Tensor]:
    if probes.second is None:
        return [gathered]
    # An open unit's output is first . x, so the second layer's gradient is first . gathered: no second pass is needed.
    second = torch.linalg.vecdot(probes.first, gathered).view_as(probes.second)
    return [gathered.mul_(probes.second.view(-1, 1)), second, pull.sum(1, True)]
