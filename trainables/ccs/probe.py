"""The probe. A statement's vector ends in a constant 1, so the first layer's bias is one more weight."""

from dataclasses import dataclass

import torch
from torch import Tensor

ALIGNMENT = 8  # bf16 matrix kernels want rows of whole 16-byte words


def with_bias(vectors: Tensor, dtype: torch.dtype) -> Tensor:
    width = vectors.shape[-1]
    padded = vectors.new_zeros(*vectors.shape[:-1], width + ALIGNMENT - width % ALIGNMENT, dtype=dtype)
    padded[..., :width], padded[..., width] = vectors, 1
    return padded


@dataclass(frozen=True)
class Probes:
    """Several tries of one probe. Each is linear, or has one ReLU layer."""

    first: Tensor  # [tries * max(hidden, 1), padded width]
    second: Tensor | None = None  # [tries, hidden]
    bias: Tensor | None = None  # [tries, 1]

    @classmethod
    def random(cls, tries: int, hidden: int, width: int, seed: int, device: torch.device) -> Probes:
        """As `torch.nn.Linear` starts."""
        generator = torch.Generator().manual_seed(seed)

        def uniform(rows: int, columns: int, inputs: int) -> Tensor:
            return ((torch.rand(rows, columns, generator=generator) * 2 - 1) * inputs**-0.5).to(device)

        first = uniform(tries * max(hidden, 1), width + 1, width)
        first = torch.nn.functional.pad(first, (0, ALIGNMENT - width % ALIGNMENT - 1))
        return cls(first, uniform(tries, hidden, hidden), uniform(tries, 1, hidden)) if hidden else cls(first)

    @property
    def tries(self) -> int:
        return len(self.first if self.second is None else self.second)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def select(self, tries: Tensor) -> Probes:
        return Probes(*(each.unflatten(0, (self.tries, -1))[tries].flatten(0, 1) for each in self.tensors.values()))

    def logits(self, vectors: Tensor) -> Tensor:
        """From [rivals, rows, padded width] to [tries, rivals, rows]. fp32, since bf16 logits would often tie."""
        return self.head(self.first @ vectors.flatten(0, 1).float().T).unflatten(1, vectors.shape[:2])

    def head(self, first_layer: Tensor) -> Tensor:
        """Logits [tries, statements] from the first layer's output, which the ReLU overwrites."""
        if self.second is None or self.bias is None:
            return first_layer.float()
        hidden = first_layer.relu_().unflatten(0, self.second.shape)
        return (self.second.to(hidden.dtype)[:, None] @ hidden)[:, 0].float() + self.bias
