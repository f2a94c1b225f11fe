"""Trains the tries of several trials as one computation. No label comes near it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from trainables.ccs.probe import Probes, answers, loss_gradient, loss_terms

FIRST_HALVING = 4  # epochs
LEVEL = 0.25  # the share of all its progress that a loss may make in the latter half of a converged run


class Statements:
    """One batch of vectors, ready for products with weights and with gradients."""

    def __init__(self, vectors: Tensor) -> None:
        self.shape, self.dtype = vectors.shape[:2], vectors.dtype
        flat = vectors.flatten(0, 1)
        # oneDNN repacks a product's second operand at every call, unless it is packed beforehand.
        self._packed = flat.is_cpu and flat.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        pack = torch.ops.mkldnn._reorder_linear_weight if self._packed else lambda matrix, _: matrix
        self._forward, self._backward = pack(flat.contiguous(), 256), pack(flat.T.contiguous(), 256)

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


@dataclass(eq=False)
class Fit:
    """One trial's probes and optimiser."""

    layer: int
    probes: Probes
    learning_rate: float
    consistency_weight: float
    confidence_weight: float
    weight_decay: float
    epochs: int
    tolerance: float
    halve_tries: bool
    done: bool = False  # the caller may set it too, to prune
    best: Probes = field(init=False)  # the try with the lowest loss at the last check
    losses: dict[str, float] = field(default_factory=dict)
    _answers: Tensor | None = None
    _history: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._weights = list(self.probes.tensors.values())
        self._moments = [[torch.zeros_like(weight) for weight in self._weights] for _ in range(2)]
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self.tries = len(self.probes.first if self.probes.second is None else self.probes.second)

    def update(self, gradients: list[Tensor]) -> None:
        options = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
        mean, square = self._moments
        adamw(
            self._weights,
            gradients,
            mean,
            square,
            [],
            self._steps,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            **options,
        )  # type: ignore[arg-type]

    def check(self, logits: Tensor, epoch: int) -> None:
        """Picks the best try, and ends training once its answers and loss have settled, or its loss is no number."""
        consistency, confidence = loss_terms(logits)
        loss = self.consistency_weight * consistency + self.confidence_weight * confidence
        best = int(loss.nan_to_num(torch.inf).argmin())
        self.best = self.probes.one(best)
        terms = {"loss": loss, "consistency": consistency, "confidence": confidence}
        self.losses = {name: float(values[best]) for name, values in terms.items()}
        self._history.append(self.losses["loss"])
        chosen, before = answers(logits[best]), self._answers
        converged = before is not None and self._has_converged(float((chosen != before).float().mean()))
        self._answers, self.done = chosen, converged or epoch >= self.epochs or not math.isfinite(self._history[-1])
        if self.halve_tries and epoch >= FIRST_HALVING and not self.done:
            self._keep(loss.nan_to_num(torch.inf).argsort(stable=True)[: (self.tries + 1) // 2])

    def _has_converged(self, answers_changed: float) -> bool:
        first, before, now = self._history[0], self._history[-2], self._history[-1]
        gain, total = before - now, first - now
        # Answers also stand still under a tiny learning rate, but then the latter half makes half of the progress.
        settled = answers_changed < self.tolerance and gain <= LEVEL * total
        return settled or (self.tolerance > 0 and len(self._history) > 3 and gain <= self.tolerance * abs(total))

    def _keep(self, tries: Tensor) -> None:
        def kept(tensors: list[Tensor]) -> list[Tensor]:
            return [tensor.unflatten(0, (self.tries, -1))[tries].flatten(0, 1) for tensor in tensors]

        self._weights, self._moments = kept(self._weights), [kept(moment) for moment in self._moments]
        self.probes, self.tries = Probes(*self._weights), len(tries)


def batches(vectors: Tensor, batch_size: int | None) -> list[Statements]:
    """Questions are shuffled into batches once; each epoch then takes the batches in a new order."""
    order = torch.randperm(vectors.shape[1], generator=torch.Generator().manual_seed(0)).to(vectors.device)
    return [Statements(vectors[:, chosen]) for chosen in order.split(batch_size or len(order))]


def fit_together(fits: Sequence[Fit], data: Mapping[int, Sequence[Statements]]) -> Iterator[tuple[int, list[Fit]]]:
    """Yields the epoch and the fits just checked: after epochs 1, 2, 4, 8... and after a fit's last.

    `data` holds each layer's batches. The fits' hidden sizes may differ, as may their layers.
    """
    shuffler, epoch = torch.Generator().manual_seed(0), 0
    stack = _Stack(fits)
    while stack.fits:
        epoch += 1
        count = len(data[stack.fits[0].layer])
        for index in torch.randperm(count, generator=shuffler).tolist():
            stack.step({layer: data[layer][index] for layer in stack.by_layer})
        if due := [fit for fit in stack.fits if epoch.bit_count() == 1 or epoch == fit.epochs]:
            for fit in due:
                parts = (fit.probes.head(b.project(fit.probes.first)).unflatten(1, b.shape) for b in data[fit.layer])
                fit.check(torch.cat(list(parts), 2), epoch)
            yield epoch, due
            stack = _Stack([fit for fit in stack.fits if not fit.done])


class _Stack:
    """Fits on one layer share their matrix products, and all share the arithmetic of the loss."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        self.fits = sorted(fits, key=lambda fit: fit.layer)
        self.by_layer = {layer: list(group) for layer, group in groupby(self.fits, lambda fit: fit.layer)}
        weights = [[fit.consistency_weight, fit.confidence_weight] for fit in self.fits for _ in range(fit.tries)]
        device = self.fits[0].probes.first.device if self.fits else None
        self.loss_weights = torch.tensor(weights, device=device).view(-1, 2, 1, 1).unbind(1)

    def step(self, batch: Mapping[int, Statements]) -> None:
        outputs: dict[Fit, Tensor] = {}
        for layer, fits in self.by_layer.items():
            product = batch[layer].project(_join([fit.probes.first.to(batch[layer].dtype) for fit in fits]))
            outputs.update(zip(fits, product.split([len(fit.probes.first) for fit in fits]), strict=True))
        logits = _join([fit.probes.head(outputs[fit]) for fit in self.fits])
        shape = next(iter(batch.values())).shape
        pulls = loss_gradient(logits.unflatten(1, shape), *self.loss_weights).flatten(1)
        pull_of = dict(zip(self.fits, pulls.split([fit.tries for fit in self.fits]), strict=True))
        for layer, fits in self.by_layer.items():
            gathered = batch[layer].gather(_join([_through_relu(fit, outputs[fit], pull_of[fit]) for fit in fits]))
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
