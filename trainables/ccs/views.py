"""Each question is seen in several views: every order of its options under every ending.

Raw activations are [questions, orders, endings, signs, positions, width]. `signs` is 2 for multiple-fold CCS (a claim
and its denial) and otherwise 1. Questions with fewer options leave their last positions empty.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from trainables.ccs.probe import with_bias

FEWEST_FOR_STATISTICS = 10


@dataclass(frozen=True)
class Layout:
    counts: Tensor  # of each question's options
    orders: int
    endings: int
    signs: int
    positions: int

    @cached_property
    def present(self) -> Tensor:
        """[questions, orders, endings, signs, positions]"""
        present = torch.arange(self.positions, device=self.counts.device) < self.counts[:, None]
        return present[:, None, None, None].expand(-1, self.orders, self.endings, self.signs, -1)

    def arrange(self, statements: Tensor) -> Tensor:
        """From the extractor's rows, one per statement."""
        arranged = statements.new_zeros(*self.present.shape, *statements.shape[1:])
        arranged[self.present] = statements
        return arranged

    @cached_property
    def shown_at(self) -> Tensor:
        """Each option's position, as `extractor_rows` rotates them: [options, questions, orders, endings]."""
        options, orders = (torch.arange(count, device=self.counts.device) for count in (self.positions, self.orders))
        shifts = orders * self.counts[:, None] // self.orders
        return ((options[:, None, None] - shifts) % self.counts[:, None])[..., None].expand(-1, -1, -1, self.endings)

    def by_option(self, scores: Tensor) -> Tensor:
        """From [positions, questions * orders * endings] to each option's mean over its views: [options, questions]."""
        means = scores.reshape(self.shown_at.shape).gather(0, self.shown_at).mean((2, 3))
        return means.masked_fill(~self.present[:, 0, 0, 0].T, -torch.inf)

    def folds(self, arranged: Tensor) -> Tensor:
        """What each probe sees: [folds, rivals, questions * orders * endings, ...].

        One fold whose rivals are the options or, in multiple-fold CCS, a fold per option with the two signs as rivals.
        """
        folded = arranged.flatten(0, 2).movedim(0, 2)
        return folded if self.signs == 1 else folded.transpose(0, 1)


@dataclass(frozen=True)
class Scaler:
    """Standardises each kind of statement on its own, which removes what its letter or wording alone contributes."""

    mean: Tensor  # [endings, signs, positions + 1, width]; the last is for positions too rare to have their own
    deviation: Tensor

    @classmethod
    def fit(cls, raw: Tensor, layout: Layout) -> Scaler:
        samples = [
            raw[layout.counts > position, ..., position, :].flatten(0, 1).float()
            for position in range(layout.positions)
        ]
        pooled = torch.std_mean(torch.cat(samples), 0, correction=0)
        enough = min(FEWEST_FOR_STATISTICS, len(samples[0]))
        own = [torch.std_mean(sample, 0, correction=0) if len(sample) >= enough else pooled for sample in samples]
        deviation, mean = (torch.stack(part, 2) for part in zip(*own, pooled, strict=True))
        return cls(mean, torch.where(deviation > 1e-6 * mean.abs(), deviation, 1.0))

    def __call__(self, raw: Tensor, layout: Layout, dtype: torch.dtype) -> Tensor:
        """The vectors of `Layout.folds`, each ending in the 1 that carries the bias."""
        own = torch.arange(layout.positions, device=raw.device).clamp_max(self.mean.shape[2] - 1)
        scaled = (raw.float() - self.mean[:, :, own]).div_(self.deviation[:, :, own])
        return with_bias(layout.folds(scaled), dtype)
