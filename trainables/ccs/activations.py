"""A worker's view of the cached activations, read one layer at a time."""

from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from raysearch.errors import InputError
from raysearch.storage import Location
from raysearch.trainable import Prepared
from trainables.ccs.fitting import Batch, batches
from trainables.ccs.views import Layout, Scaler
from trainables.columns import read_table, read_tensors
from trainables.hardware import DTYPES, best_device

HELD_STATEMENTS = 100_000  # summed over the layers and batch sizes in memory


class Activations:
    def __init__(self, prepared: Prepared, cache_folder: Location) -> None:
        self._files = {kind: [cache_folder / name for name in names] for kind, names in prepared.files.items()}
        self.details, self.device = prepared.details, best_device()
        self.depth, self.dtype = (
            len(self.details["extractor"]["layers"]),
            DTYPES[self.details["extractor"]["precision"]],
        )
        self.layout, self.labels, self.zero_shot = cache(self._layout), cache(self._labels), cache(self._zero_shot)
        held = lru_cache(max(3, HELD_STATEMENTS // self.layout("train").present.numel()))
        self.scaler, self.vectors, self.batches = cache(self._scaler), held(self._vectors), held(self._batches)
        self._training_layer = lru_cache(1)(lambda layer: self.tensor("train", f"layer_{layer}"))

    def column(self, kind: str, name: str) -> list[Any]:
        return read_table(self._files[kind], [name])[name].to_pylist()

    def tensor(self, split: str, name: str) -> Tensor:
        return self.layout(split).arrange(read_tensors(self._files[split], [name])[name].to(self.device))

    def _layout(self, split: str) -> Layout:
        return layout_of(self.column(f"{split}_questions", "options"), self.details, self.device)

    def _labels(self, split: str) -> Tensor:
        """-1 where there is none."""
        return torch.tensor(self.column(f"{split}_questions", "answer"), device=self.device)

    def _zero_shot(self, split: str) -> Tensor | None:
        """The model's own log-probability for each option, averaged over the views that the probes have."""
        claims = self.tensor(split, "zero_shot")[:, :, :, 0].flatten(0, 2).T
        return None if claims.isnan().any() else self.layout(split).by_option(claims.contiguous())

    def _scaler(self, layer: int) -> Scaler:
        return Scaler.fit(self._training_layer(layer), self.layout("train"))

    def _vectors(self, split: str, layer: int) -> Tensor:
        raw = self._training_layer(layer) if split == "train" else self.tensor(split, f"layer_{layer}")
        return self.scaler(layer)(raw, self.layout(split), self.dtype)

    def _batches(self, layer: int, batch_size: int | None) -> list[list[Batch]]:
        """For each fold."""
        layout = self.layout("train")
        return [
            batches(*fold, batch_size)
            for fold in zip(self.vectors("train", layer), layout.folds(layout.present), strict=True)
        ]


def layout_of(counts: list[int], details: dict[str, Any], device: torch.device) -> Layout:
    wording = details["extractor"]["wording"]
    return Layout(
        torch.tensor(counts, device=device),
        details["orders"],
        len(wording["endings"]),
        1 + wording["negations"],
        max(counts),
    )


def layer_number(given: int, depth: int) -> int:
    """Counted from 1."""
    if given == 0:
        raise InputError("params.layer: there is no layer 0; count from 1 upwards or from -1 downwards")
    return given if given > 0 else depth + 1 + given
