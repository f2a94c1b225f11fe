"""Batches of sequences that waste little on padding."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch


def by_token_count(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches of at most `budget` padded tokens (or of one sequence)."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    while order:
        size = max(1, budget // lengths[order[0]])
        yield order[:size]
        order = order[size:]


def pad(rows: Sequence[Sequence[int]], pad_id: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids padded on the right, and the mask of the real ones; both [rows, longest]."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, pad_id)
    ids[mask] = np.fromiter(chain.from_iterable(rows), np.int64)
    return torch.from_numpy(ids).to(device), torch.from_numpy(mask).long().to(device)
