"""The CCS-MC probe and its label-free loss.

A statement's vector ends in a constant 1, so a probe's bias is one more weight.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

ALIGNMENT = 8  # bf16 matrix kernels want rows of whole 16-byte words
LOWEST_LOGIT = -60.0  # keeps log p finite, where p log p is 0 to fp32 anyway


@dataclass(frozen=True)
class Scaler:
    """Standardises each option position on its own, which removes what the letter alone contributes."""

    mean: Tensor  # [options, width]
    deviation: Tensor

    @classmethod
    def fit(cls, activations: Tensor) -> "Scaler":
        deviation, mean = torch.std_mean(activations.float(), 0, correction=0)
        return cls(mean, torch.where(deviation > 1e-6 * mean.abs(), deviation, 1.0))

    def __call__(self, activations: Tensor, dtype: torch.dtype) -> Tensor:
        """[questions, options, width] to [options, questions, padded width], with the 1 at index `width`."""
        count, options, width = activations.shape
        vectors = activations.new_zeros(options, count, width + ALIGNMENT - width % ALIGNMENT, dtype=dtype)
        vectors[..., :width] = ((activations.float() - self.mean) / self.deviation).transpose(0, 1)
        vectors[..., width] = 1
        return vectors


@dataclass(frozen=True)
class Probes:
    """Several tries of one probe. Each is linear, or has one ReLU layer."""

    first: Tensor  # [tries * max(hidden, 1), padded width]
    second: Tensor | None = None  # [tries, hidden]
    bias: Tensor | None = None  # [tries, 1]

    @classmethod
    def random(cls, tries: int, hidden: int, width: int, seed: int, device: torch.device) -> "Probes":
        """As `torch.nn.Linear` starts."""
        generator = torch.Generator().manual_seed(seed)

        def uniform(rows: int, columns: int, inputs: int) -> Tensor:
            return ((torch.rand(rows, columns, generator=generator) * 2 - 1) * inputs**-0.5).to(device)

        first = uniform(tries * max(hidden, 1), width + 1, width)
        first = torch.nn.functional.pad(first, (0, ALIGNMENT - width % ALIGNMENT - 1))
        return cls(first, uniform(tries, hidden, hidden), uniform(tries, 1, hidden)) if hidden else cls(first)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def one(self, index: int) -> "Probes":
        if self.second is None or self.bias is None:
            return Probes(self.first[index, None].clone())
        first = self.first.unflatten(0, self.second.shape)[index]
        return Probes(first.clone(), self.second[index, None].clone(), self.bias[index, None].clone())

    def logits(self, vectors: Tensor) -> Tensor:
        """[tries, options, questions], in the vectors' precision until the last sum."""
        return self.head(self.first.to(vectors.dtype) @ vectors.flatten(0, 1).T).unflatten(1, vectors.shape[:2])

    def head(self, first_layer: Tensor) -> Tensor:
        """Logits [tries, statements] from the first layer's output, which the ReLU overwrites."""
        if self.second is None or self.bias is None:
            return first_layer.float()
        hidden = first_layer.relu_().unflatten(0, self.second.shape)
        return (self.second.to(hidden.dtype)[:, None] @ hidden)[:, 0].float() + self.bias


def loss_terms(logits: Tensor) -> tuple[Tensor, Tensor]:
    """(1 - sum p)^2 and (sum p log p)^2, each averaged over questions: [tries]."""
    p = logits.sigmoid()
    return (1 - p.sum(1)).square().mean(1), torch.xlogy(p, p).sum(1).square().mean(1)


def loss_gradient(logits: Tensor, consistency: Tensor, confidence: Tensor) -> Tensor:
    """Of the weighted loss, for logits [tries, options, questions] and weights [tries, 1, 1]. Overwrites the logits."""
    p = logits.clamp_min_(LOWEST_LOGIT).sigmoid_()
    log_p = p.log()
    scale = 2 / logits.shape[2]
    entropy_pull = (p * log_p).sum(1, True).mul_(confidence * scale)
    shared_pull = p.sum(1, True).sub_(1).mul_(consistency * scale).add_(entropy_pull)
    return torch.ops.aten.sigmoid_backward(torch.addcmul(shared_pull, entropy_pull, log_p), p)


def answers(scores: Tensor) -> Tensor:
    """The best option per question, from [options, questions]. Ties fall at random, not always on the first."""
    luck = torch.rand(scores.shape, generator=torch.Generator().manual_seed(0)).to(scores.device)
    return torch.where(scores == scores.amax(0), luck, -1).argmax(0)


def has_collapsed(logits: Tensor) -> bool:
    """Whether one try's logits [options, questions] give nearly all options of a question the same probability."""
    p = logits.sigmoid()
    return bool((p.amax(0) - p.amin(0)).median() < 1e-3)
