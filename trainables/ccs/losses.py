"""The label-free losses, on logits [tries, rivals, rows], with their gradients written out."""

import torch
from torch import Tensor

CERTAIN = 60.0  # a logit whose p is 0 or 1 to fp32, and whose log p is still finite


class Multiclass:
    """consistency * (1 - sum p)^2 + confidence * (sum p log p)^2, over a question's options."""

    @staticmethod
    def fill(logits: Tensor, present: Tensor) -> Tensor:
        """Gives absent statements logits that add nothing to the loss or its gradient."""
        return logits.masked_fill(~present, -CERTAIN)

    @staticmethod
    def terms(logits: Tensor) -> tuple[Tensor, Tensor]:
        """Consistency and confidence, each averaged over the rows: [tries]."""
        p = logits.sigmoid()
        return (1 - p.sum(1)).square().mean(1), torch.xlogy(p, p).sum(1).square().mean(1)

    @staticmethod
    def gradient(logits: Tensor, consistency: Tensor, confidence: Tensor) -> Tensor:
        """For weights [tries, 1, 1]. Overwrites the logits."""
        p = logits.clamp_min_(-CERTAIN).sigmoid_()
        log_p, scale = p.log(), 2 / logits.shape[2]
        entropy_pull = (p * log_p).sum(1, True).mul_(confidence * scale)
        shared_pull = p.sum(1, True).sub_(1).mul_(consistency * scale).add_(entropy_pull)
        return torch.ops.aten.sigmoid_backward(torch.addcmul(shared_pull, entropy_pull, log_p), p)


class Binary(Multiclass):
    """consistency * (1 - p+ - p-)^2 + confidence * min(p+, p-)^2, over a claim and its denial."""

    @staticmethod
    def fill(logits: Tensor, present: Tensor) -> Tensor:
        return torch.where(present, logits, logits.new_tensor([[-CERTAIN], [CERTAIN]]))

    @staticmethod
    def terms(logits: Tensor) -> tuple[Tensor, Tensor]:
        p = logits.sigmoid()
        return (1 - p.sum(1)).square().mean(1), p.amin(1).square().mean(1)

    @staticmethod
    def gradient(logits: Tensor, consistency: Tensor, confidence: Tensor) -> Tensor:
        p = logits.sigmoid_()
        is_lower = ((p.flip(1) - p).sign() + 1) / 2  # a tie is shared
        pull = consistency * (p.sum(1, True) - 1) + confidence * p * is_lower
        return torch.ops.aten.sigmoid_backward(pull * (2 / logits.shape[2]), p)
