"""From fitted probes to answers, and what can be said of those without labels. Scores are [options, questions]."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from trainables.ccs.probe import Probes
from trainables.ccs.views import Layout, Scaler
from trainables.weights import prefixed, unprefixed


@dataclass(frozen=True)
class Answerer:
    scaler: Scaler
    folds: list[Probes]
    signs: Tensor  # per fold, 1 or -1

    @classmethod
    def oriented(cls, scaler: Scaler, folds: list[Probes], vectors: Tensor, layout: Layout) -> Answerer:
        """Binary CCS cannot tell true from false, but most options are false."""
        signs = torch.ones(len(folds), device=vectors.device)
        for index, present in enumerate(layout.folds(layout.present) if layout.signs == 2 else []):
            signs[index] = -1 if _belief(folds[index], vectors[index])[present[0]].sigmoid().mean() > 0.5 else 1
        return cls(scaler, folds, signs)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Answerer:
        folds = [Probes(**unprefixed(f"fold{index}", tensors)) for index in range(len(tensors["signs"]))]
        return cls(Scaler(tensors["mean"], tensors["deviation"]), folds, tensors["signs"])

    @property
    def tensors(self) -> dict[str, Tensor]:
        folds = [prefixed(f"fold{index}", probes.tensors) for index, probes in enumerate(self.folds)]
        return {**vars(self.scaler), "signs": self.signs, **{name: t for fold in folds for name, t in fold.items()}}

    def scores(self, vectors: Tensor, layout: Layout) -> Tensor:
        """Log-odds that each option is right, averaged over tries and views."""
        if layout.signs == 1:
            return layout.by_option(self.folds[0].logits(vectors[0]).mean(0))
        own = [min(position, len(self.folds) - 1) for position in range(layout.positions)]  # transfer may bring more
        return layout.by_option(
            torch.stack([self.signs[f] * _belief(self.folds[f], v) for f, v in zip(own, vectors, strict=True)])
        )


def _belief(probes: Probes, pairs: Tensor) -> Tensor:
    """The log-odds of (p+ + 1 - p-) / 2."""
    claim, denial = probes.logits(pairs).double().sigmoid().mean(0)
    return ((claim + 1 - denial) / 2).logit(1e-12).float()


def answers(scores: Tensor) -> Tensor:
    """Ties fall at random, not always on the first option."""
    luck = torch.rand(scores.shape[::-1], generator=torch.Generator().manual_seed(0)).T.to(scores.device)
    return torch.where(scores == scores.amax(-2, True), luck, -1).argmax(-2)


def correct(scores: Tensor, labels: Tensor) -> Tensor:
    """1 or 0 per question, and NaN where the label is -1."""
    return torch.where(labels >= 0, (answers(scores) == labels).double(), torch.nan)


def has_collapsed(scores: Tensor) -> bool:
    """Whether most questions' options all get one probability."""
    p = scores.sigmoid()
    return bool((p.amax(0) - p.masked_fill(scores.isinf(), 1).amin(0)).median() < 1e-3)


def separation(scores: Tensor) -> Tensor:
    """How far each question's top option stands out from the rest: from 0 (a tie) to 1 (the rest are all alike).

    One option is true, so a probe that has found truth singles one out, and one that has found falsehood leaves the
    others level at the top. The scale of the scores cancels, so loss weights and training time do not favour a probe.
    """
    first, second = scores.topk(2, 0).values
    last = scores.masked_fill(scores.isinf(), torch.inf).amin(0)
    return ((first - second) / (first - last)).nan_to_num(0)
