"""Tensors as the bytes of a safetensors file, with a format version."""

from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from raysearch.errors import RaysearchError

WEIGHTS = "weights.safetensors"
FORMAT = 1


def pack(tensors: Mapping[str, Tensor]) -> bytes:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save({**stored, "format": torch.tensor(FORMAT)})


def unpack(content: bytes, device: Any = "cpu") -> dict[str, Tensor]:
    tensors = safetensors.torch.load(content)
    if tensors.pop("format") > FORMAT:
        raise RaysearchError("these weights were stored by a newer raysearch; upgrade to open them")
    return {name: tensor.to(device) for name, tensor in tensors.items()}


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def unprefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}/"): tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}/")
    }
